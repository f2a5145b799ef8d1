/* 8-bit tensors. Kernels see them as unsigned bytes, whatever their sign. */
#pragma once
#include "runtime.h"

/* A byte stands for (byte ^ flip) - zero. Flipping the top bit maps int8_t to uint8_t in the same order. */
struct decoder {
    uint8_t flip, zero;
};

/* A float is stored as round(clamp(x, low, high)) + zero_point. */
struct encoder {
    float low, high;
    int32_t zero_point;
};

static inline int16_t decode(struct decoder decoder, uint8_t byte) {
    return (int16_t)((byte ^ decoder.flip) - decoder.zero);
}

/* NaN gives `low`. Adding 1.5 * 2^23 rounds to an integer, ties to even, which the low bits then hold. */
static inline uint8_t encode(struct encoder encoder, float x) {
    uint32_t bits;
    x = x > encoder.low ? x : encoder.low;
    x = x < encoder.high ? x : encoder.high;
    x += 12582912.0f;
    memcpy(&bits, &x, sizeof bits);
    return (uint8_t)(bits + (uint32_t)encoder.zero_point);
}
