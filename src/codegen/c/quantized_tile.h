/* The register tile of 8-bit products: the widened inputs of a few pixels times a panel of filters. */
#pragma once
#include "pairs.h"

/* A word holds a quad of one filter's weights: those for inputs 0, 2, 1 and 3, from its lowest byte on. Words are
 * packed in panels of this many filters, [quad][filter]. The last panel is as narrow as it needs to be; what is
 * read past it reaches no output. */
#define WORD_PANEL 16

/* The pixels and the filters whose sums stay in registers. */
#define PIXELS (HAS_VECTORS ? 4 : 2)
#define FILTERS (HAS_VECTORS ? STRIP : 2)

/* The inputs of each pixel, and the filters, that are on the stack at once. */
#define CHUNK 96
#define BLOCK (HAS_VECTORS ? 96 : 48)

/* A vector unit spreads a whole word over its lanes for free. */
#if HAS_VECTORS
typedef int32_t widened;
#else
typedef int16_t widened;
#endif

struct quantized_tile {
    uint32_t sums[PIXELS][BLOCK];
    widened inputs[PIXELS][CHUNK];
    /* How many of each pixel's inputs are in use, and whether they are its first, so that its sums start anew. */
    size_t length;
    bool is_first;
};

INLINED int32_t weight_in(int32_t word, int byte) { return (int32_t)((uint32_t)word << (24 - 8 * byte)) >> 24; }

INLINED uint32_t add_quad(uint32_t sum, const widened *x, int32_t word) {
#if HAS_PAIRS
    const struct pairs weights = signed_pairs(word);
    return add_both_products(add_both_products(sum, word_from(x), weights.even), word_from(x + 2), weights.odd);
#else
    return sum + (uint32_t)(x[0] * weight_in(word, 0) + x[1] * weight_in(word, 2) + x[2] * weight_in(word, 1) +
                            x[3] * weight_in(word, 3));
#endif
}

/* Adds the products of the first `pixels` pixels with a panel, which has the filters from `filter` on. */
INLINED void add_panel(int pixels, struct quantized_tile *restrict tile, size_t filter,
                       const int32_t *restrict panel, size_t width) {
    for (size_t first = 0; first < width; first += FILTERS) {
        const int32_t *words = panel + first;
        uint32_t sums[PIXELS][FILTERS] = {{0}};
        UNROLLED for (int p = 0; p < pixels; p++) {
            if (tile->is_first) break;
            UNROLLED for (int f = 0; f < FILTERS; f++) sums[p][f] = tile->sums[p][filter + first + f];
        }
        for (size_t k = 0; k < tile->length; k += 4, words += width) {
            UNROLLED for (int p = 0; p < pixels; p++) {
                const widened *quad = tile->inputs[p] + k;
                LANES for (int f = 0; f < FILTERS; f++) sums[p][f] = add_quad(sums[p][f], quad, words[f]);
            }
        }
        UNROLLED for (int p = 0; p < pixels; p++) {
            UNROLLED for (int f = 0; f < FILTERS; f++) tile->sums[p][filter + first + f] = sums[p][f];
        }
    }
}

SEPARATE void add_panel_to_all(struct quantized_tile *restrict tile, size_t filter, const int32_t *restrict panel,
                               size_t width) {
    add_panel(PIXELS, tile, filter, panel, width);
}

SEPARATE void add_panel_to_one(struct quantized_tile *restrict tile, size_t filter, const int32_t *restrict panel,
                               size_t width) {
    add_panel(1, tile, filter, panel, width);
}
