/* The inner loops for a Cortex-M3: two pixels by two filters, so that each byte that is loaded serves two products.
 * The weights of a convolution are [two filters][depth][filter]. */
#pragma once
#include "cortex_two_pixels.h"

INLINED void start_tile(struct cortex_tile *tile) { (void)tile; }

/* It is volatile so that gcc does not load all operands first, and run out of registers. */
INLINED uint32_t add_product(uint32_t sum, int32_t a, int32_t b) {
    __asm__ volatile("mla %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

INLINED void multiply_pixels(int pixels, uint32_t *sums, const struct cortex_tile *tile, const void *all_weights,
                             const uint32_t *bias, size_t filters) {
    const int8_t *w = all_weights;
    const uint32_t *bias_end = bias + filters;
    do {
        const int8_t *x[2] = {tile->windows[0], tile->windows[pixels - 1]}, *end = x[0] + tile->depth;
        uint32_t totals[2][2] = {{bias[0], bias[1]}, {bias[0], bias[1]}};
        do {
            UNROLLED for (int k = 0; k < CORTEX_STEP; k++) {
                UNROLLED for (int p = 0; p < pixels; p++) {
                    UNROLLED for (int f = 0; f < 2; f++) totals[p][f] = add_product(totals[p][f], x[p][k], w[2 * k + f]);
                }
            }
            UNROLLED for (int p = 0; p < pixels; p++) x[p] += CORTEX_STEP;
            w += 2 * CORTEX_STEP;
        } while (x[0] != end);
        store_totals(pixels, sums, totals);
        sums += 2;
        bias += 2;
    } while (bias < bias_end);
}

INLINED void sum_these_taps(size_t tap_count, uint32_t *sums, const int8_t *const *taps, size_t first, size_t count,
                            const int8_t *weights, const uint32_t *bias) {
    for (size_t c = first; c < first + count; c += 4, sums += 4, bias += 4) {
        uint32_t totals[4] = {bias[0], bias[1], bias[2], bias[3]};
        _Pragma("GCC unroll 9") for (size_t tap = 0; tap < tap_count; tap++, weights += 4) {
            const int8_t *x = taps[tap] + c;
            UNROLLED for (int k = 0; k < 4; k++) totals[k] = add_product(totals[k], x[k], weights[k]);
        }
        UNROLLED for (int k = 0; k < 4; k++) sums[k] = totals[k];
    }
}
