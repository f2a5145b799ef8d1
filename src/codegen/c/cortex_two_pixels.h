/* The Cortex-M3 and the cores with DSP instructions both take two pixels by two filters at a time. Each has its own
 * inner loops, which are specialised here for the usual cases. */
#pragma once
#include "cortex_scalar.h"

#define CORTEX_PIXELS 2
#define CORTEX_STEP 8

INLINED void multiply_pixels(int pixels, uint32_t *sums, const struct cortex_tile *tile, const void *weights,
                             const uint32_t *bias, size_t filters);
INLINED void sum_these_taps(size_t tap_count, uint32_t *sums, const int8_t *const *taps, size_t first, size_t count,
                            const int8_t *weights, const uint32_t *bias);

INLINED void store_totals(int pixels, uint32_t *sums, uint32_t totals[2][2]) {
    UNROLLED for (int p = 0; p < pixels; p++) {
        UNROLLED for (int f = 0; f < 2; f++) sums[p * CORTEX_BLOCK + f] = totals[p][f];
    }
}

SEPARATE void multiply_tile(uint32_t *sums, const struct cortex_tile *tile, const void *weights, const uint32_t *bias,
                            size_t filters) {
    if (tile->pixels == 2) {
        multiply_pixels(2, sums, tile, weights, bias, filters);
    } else {
        multiply_pixels(1, sums, tile, weights, bias, filters);
    }
}

SEPARATE void sum_taps(uint32_t *sums, const int8_t *const *taps, size_t tap_count, size_t first, size_t count,
                       const int8_t *weights, const uint32_t *bias) {
    if (tap_count == 9) {
        sum_these_taps(9, sums, taps, first, count, weights, bias);
    } else {
        sum_these_taps(tap_count, sums, taps, first, count, weights, bias);
    }
}
