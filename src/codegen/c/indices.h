/* Indices that come from the data. */
#pragma once
#include "runtime.h"

/* The position on an axis of `length` that index `i` stands for, or -1 if it is out of range. */
static inline int32_t position_at(const void *indices, int are_wide, ptrdiff_t i, int32_t length) {
    const int64_t index = are_wide ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
    if (index < -length || index >= length) return -1;
    return (int32_t)(index < 0 ? index + length : index);
}
