/* 8-bit convolution of each channel alone. Weights are [tap][channel], and need no offsets. */
#include "quantized_filter.h"

INLINED void quantized_depthwise_strip(int count, size_t first, const struct quantized_filter *layer,
                                       const struct quantized_data *data, const struct patch *patch,
                                       uint8_t *restrict output) {
    const size_t channels = layer->window.groups;
    const struct decoder decoder = layer->input;
    const struct encoder encoder = layer->output;
    int32_t sums[STRIP] = {0};
    FOR_EACH_TAP(patch) {
        const uint8_t *values = data->input + PATCH_OFFSET(patch) + first;
        const int8_t *weights = data->weights + PATCH_TAP(patch) * channels + first;
        LANES for (int c = 0; c < count; c++) sums[c] += decode(decoder, values[c]) * weights[c];
    }
    LANES for (int c = 0; c < count; c++) {
        output[first + c] = requantize(encoder, sums[c], data->bias[first + c], data->multipliers[first + c]);
    }
}

static int quantized_depthwise(const struct quantized_filter *layer, const struct region *memory,
                               const address *operands) {
    const struct window *w = &layer->window;
    const struct quantized_data data = quantized_data(layer, memory, operands);
    struct position p = {0, 0, 0, 0};
    for (size_t pixel = 0, pixels = out_pixels(w); pixel < pixels; pixel++, next_position(w, &p)) {
        uint8_t *output = data.output + pixel * w->out_pitch;
        const struct patch patch = patch_at(w, &p);
        if (is_square(&patch, 3)) {
            const struct patch square = as_square(patch, 3);
            FOR_EACH_STRIP(w->groups, quantized_depthwise_strip, layer, &data, &square, output);
        } else {
            FOR_EACH_STRIP(w->groups, quantized_depthwise_strip, layer, &data, &patch, output);
        }
    }
    return 0;
}
