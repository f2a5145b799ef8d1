/* Loops over the elements of up to four operands at once, each with its own strides. */
#pragma once
#include "runtime.h"

#define WALK_OPERANDS 4

struct walk_axis {
    int32_t length, strides[WALK_OPERANDS];
};

/* There is at least one axis. The first is the innermost: a row. */
struct walk {
    int32_t rank;
    struct walk_axis axes[WALK_RANK];
};

struct cursor {
    bool is_done;
    int32_t index[WALK_RANK];
    /* Where the row starts in each operand. */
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
    cursor->is_done = true;
}

#define FOR_EACH_ROW(row, walk) for (struct cursor row = {0}; !row.is_done; next_row(walk, &row))

/* Where element `i` of a row is in operand `n`. */
static inline ptrdiff_t place_in(const struct walk *walk, const struct cursor *row, int n, ptrdiff_t i) {
    return row->offsets[n] + i * walk->axes[0].strides[n];
}
