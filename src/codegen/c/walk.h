/* Loops over the elements of up to four operands at once, each with its own strides. */
#pragma once
#include "runtime.h"

#define WALK_OPERANDS 4

/* There is at least one axis. The first is the innermost: a row. */
struct walk {
    int32_t rank;
    struct {
        int32_t length, strides[WALK_OPERANDS];
    } axes[WALK_RANK];
};

struct cursor {
    int is_done;
    int32_t index[WALK_RANK];
    ptrdiff_t offsets[WALK_OPERANDS];
};

static inline void next_row(const struct walk *walk, struct cursor *cursor) {
    for (int32_t axis = 1; axis < WALK_RANK && axis < walk->rank; axis++) {
        int wraps = ++cursor->index[axis] == walk->axes[axis].length;
        ptrdiff_t move = wraps ? 1 - walk->axes[axis].length : 1;
        for (int n = 0; n < WALK_OPERANDS; n++) cursor->offsets[n] += move * walk->axes[axis].strides[n];
        if (!wraps) return;
        cursor->index[axis] = 0;
    }
    cursor->is_done = 1;
}

/* Runs a statement for each element, in which OFFSET(it, n) is its place in operand n. The row is copied so
 * that the compiler need not fear that the statement changes it. */
#define FOR_EACH(it, walk)                                                                                   \
    for (struct cursor it = {0}; !it.is_done; next_row(walk, &it))                                           \
        for (ptrdiff_t it##_i = 0, it##_length = (walk)->axes[0].length,                                     \
                       it##_row[2][WALK_OPERANDS] = {FOUR(it.offsets), FOUR((walk)->axes[0].strides)};       \
             (void)it##_row, it##_i < it##_length; it##_i++)
#define FOUR(array) {array[0], array[1], array[2], array[3]}
#define OFFSET(it, n) (it##_row[0][n] + it##_i * it##_row[1][n])
