/* A layer of pooling, of each channel alone. Its steps have two operands: output and input. */
#pragma once
#include "window.h"

struct pool {
    struct window window;
    /* An average counts the taps from `start` to `end` of each axis: the input, with or without padding. */
    struct range counted[3];
};

static inline int32_t counted_along(const struct window_axis *axis, struct range counted, int32_t output) {
    return taps_below(axis, output, counted.end) - taps_below(axis, output, counted.start);
}

static inline float pool_divisor(const struct pool *layer, const struct position *p) {
    const struct window *w = &layer->window;
    int32_t count = counted_along(&w->depth, layer->counted[0], p->z) *
                    counted_along(&w->height, layer->counted[1], p->y) *
                    counted_along(&w->width, layer->counted[2], p->x);
    return count > 0 ? (float)count : 1;
}
