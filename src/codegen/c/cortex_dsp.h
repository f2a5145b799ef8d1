/* The inner loops for a Cortex-M4, M7 or M33, whose DSP instructions multiply two pairs of 16-bit numbers at once.
 * A tile's windows are widened once for all filters. The weights of a convolution are [two filters][quad][filter]
 * [four weights], and are widened as they are loaded. */
#pragma once
#include "cortex_two_pixels.h"
#include "pairs.h"

INLINED void widen_pixels(int pixels, const struct cortex_tile *tile) {
    const int8_t *x[2] = {tile->windows[0], tile->windows[pixels - 1]}, *end = x[0] + tile->depth;
    uint32_t *to = tile->widened;
    do {
        UNROLLED for (int quad = 0; quad < CORTEX_STEP / 4; quad++) {
            UNROLLED for (int p = 0; p < pixels; p++, to += 2) {
                const struct pairs pairs = signed_pairs(word_from(x[p]));
                to[0] = (uint32_t)pairs.even;
                to[1] = (uint32_t)pairs.odd;
                x[p] += 4;
            }
        }
    } while (x[0] != end);
}

/* Widens the windows to [quad][pixel][even pair, odd pair]. */
SEPARATE void start_tile(struct cortex_tile *tile) {
    if (tile->pixels == 2) {
        widen_pixels(2, tile);
    } else {
        widen_pixels(1, tile);
    }
}

/* Loads two aligned words, and moves on. */
INLINED struct pairs next_words(const uint32_t **from) {
    struct pairs words;
    __asm__ volatile("ldrd %0, %1, [%2], #8" : "=&r"(words.even), "=&r"(words.odd), "+r"(*from) : : "memory");
    return words;
}

INLINED void multiply_pixels(int pixels, uint32_t *sums, const struct cortex_tile *tile, const void *all_weights,
                             const uint32_t *bias, size_t filters) {
    const uint32_t *w = all_weights;
    const uint32_t *bias_end = bias + filters, *end = tile->widened + (size_t)pixels * tile->depth / 2;
    do {
        const uint32_t *x = tile->widened;
        uint32_t totals[2][2] = {{bias[0], bias[1]}, {bias[0], bias[1]}};
        do {
            UNROLLED for (int quad = 0; quad < CORTEX_STEP / 4; quad++) {
                const struct pairs words = next_words(&w);
                const struct pairs weights[2] = {signed_pairs(words.even), signed_pairs(words.odd)};
                UNROLLED for (int p = 0; p < pixels; p++) {
                    const struct pairs values = next_words(&x);
                    UNROLLED for (int f = 0; f < 2; f++) {
                        totals[p][f] = add_both_products(totals[p][f], values.even, weights[f].even);
                        totals[p][f] = add_both_products(totals[p][f], values.odd, weights[f].odd);
                    }
                }
            }
        } while (x != end);
        store_totals(pixels, sums, totals);
        sums += 2;
        bias += 2;
    } while (bias < bias_end);
}

/* Adds the products of the lower halves to one sum, and of the upper halves to another. */
INLINED void add_each_product(uint32_t *low, uint32_t *high, int32_t a, int32_t b) {
    __asm__ volatile("smlabb %0, %1, %2, %0" : "+r"(*low) : "r"(a), "r"(b));
    __asm__ volatile("smlatt %0, %1, %2, %0" : "+r"(*high) : "r"(a), "r"(b));
}

INLINED void sum_these_taps(size_t tap_count, uint32_t *sums, const int8_t *const *taps, size_t first, size_t count,
                            const int8_t *weights, const uint32_t *bias) {
    for (size_t c = first; c < first + count; c += 4, sums += 4, bias += 4) {
        uint32_t totals[4] = {bias[0], bias[1], bias[2], bias[3]};
        _Pragma("GCC unroll 9") for (size_t tap = 0; tap < tap_count; tap++, weights += 4) {
            const struct pairs x = signed_pairs(word_from(taps[tap] + c)), w = signed_pairs(word_from(weights));
            add_each_product(&totals[0], &totals[2], x.even, w.even);
            add_each_product(&totals[1], &totals[3], x.odd, w.odd);
        }
        UNROLLED for (int k = 0; k < 4; k++) sums[k] = totals[k];
    }
}
