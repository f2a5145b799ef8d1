/* A layer of an 8-bit convolution. Its steps have two operands: output and input. */
#pragma once
#include "bytes.h"
#include "window.h"

struct quantized_filter {
    struct window window;
    /* Weights are int8_t, plus an int32_t for each output channel in `offsets` if they need one to fit. */
    address weights, offsets, bias, multipliers;
    struct decoder input;
    struct encoder output;
};

struct quantized_data {
    uint8_t *output;
    const uint8_t *input;
    const int8_t *weights;
    const int32_t *offsets, *bias;
    const float *multipliers;
};

static inline struct quantized_data quantized_data(const struct quantized_filter *layer,
                                                   const struct region *memory, const address *operands) {
    return (struct quantized_data){at(memory, operands[0]),    at(memory, operands[1]), at(memory, layer->weights),
                                   at(memory, layer->offsets), at(memory, layer->bias), at(memory, layer->multipliers)};
}

/* The only float arithmetic of a convolution: one product for each output. A huge bias wraps around. */
static inline uint8_t requantize(struct encoder encoder, int32_t sum, int32_t bias, float multiplier) {
    return encode(encoder, (float)(int32_t)((uint32_t)sum + (uint32_t)bias) * multiplier);
}
