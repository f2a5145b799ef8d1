/* 8-bit convolution, with groups, and products by a constant matrix. Weights are [output channel][tap][input
 * channel], so that a sum is a few dot products of unbroken runs. */
#include "quantized_filter.h"

#if defined(__ARM_FEATURE_SIMD32) && !HAS_VECTORS && (defined(__clang__) || __GNUC__ >= 10)
#define HAS_DUAL_MULTIPLY 1
#include <arm_acle.h>
#endif

/* How many output channels share each load of the input. */
#define FILTERS 4

/* Adds the dot products of `length` inputs with `count` runs of weights, `pitch` apart. */
INLINED void add_dots(int count, int32_t *restrict totals, const uint8_t *input, struct decoder decoder,
                      const int8_t *weights, size_t pitch, size_t length) {
    int32_t sums[FILTERS];
    const uint8_t *end = input + length;
    UNROLLED for (int f = 0; f < count; f++) sums[f] = totals[f];
#ifdef HAS_DUAL_MULTIPLY
    /* Cortex-M4 and up: split four bytes into two pairs of halfwords, and multiply a pair at a time. */
    const uint32_t flips = decoder.flip * 0x01010101u, zeros = (uint16_t)-decoder.zero * 0x00010001u;
    for (const uint8_t *last = end - length % 4; input != last; input += 4, weights += 4) {
        uint32_t word;
        memcpy(&word, input, 4);
        word ^= flips;
        int32_t even = (int32_t)__uxtab16(zeros, word), odd = (int32_t)__uxtab16(zeros, word >> 8);
        UNROLLED for (int f = 0; f < count; f++) {
            memcpy(&word, weights + f * pitch, 4);
            sums[f] = __smlad(even, __sxtb16((int32_t)word), sums[f]);
            sums[f] = __smlad(odd, __sxtb16((int32_t)(word >> 8)), sums[f]);
        }
    }
#endif
    for (; input != end; input++, weights++) {
        int16_t x = decode(decoder, *input);
        UNROLLED for (int f = 0; f < count; f++) sums[f] += x * (int16_t)weights[f * pitch];
    }
    UNROLLED for (int f = 0; f < count; f++) totals[f] = sums[f];
}

/* The sum of the inputs of a patch, each of whose taps is a run of `length`. */
static int32_t sum_inputs(const struct patch *patch, const uint8_t *input, struct decoder decoder, size_t length) {
    int32_t sum = 0;
    FOR_EACH_TAP(patch) {
        for (size_t k = 0; k < length; k++) sum += decode(decoder, input[PATCH_OFFSET(patch) + (ptrdiff_t)k]);
    }
    return sum;
}

INLINED void quantized_filters(int count, size_t channel, const struct quantized_filter *layer,
                               const struct quantized_data *data, const struct patch *patch, const uint8_t *input,
                               size_t length, int32_t input_sum, uint8_t *restrict output) {
    const size_t inputs = layer->window.group_inputs, pitch = window_taps(&layer->window) * inputs;
    int32_t sums[FILTERS];
    UNROLLED for (int f = 0; f < count; f++) sums[f] = input_sum ? input_sum * data->offsets[channel + f] : 0;
    FOR_EACH_TAP(patch) {
        const int8_t *weights = data->weights + channel * pitch + PATCH_TAP(patch) * inputs;
        add_dots(count, sums, input + PATCH_OFFSET(patch), layer->input, weights, pitch, length);
    }
    LANES for (int f = 0; f < count; f++) {
        output[channel + f] =
            requantize(layer->output, sums[f], data->bias[channel + f], data->multipliers[channel + f]);
    }
}

static int quantized_conv(const struct quantized_filter *layer, const struct region *memory,
                          const address *operands) {
    const struct window *w = &layer->window;
    const struct quantized_data data = quantized_data(layer, memory, operands);
    struct position p = {0, 0, 0, 0};
    for (size_t pixel = 0, pixels = out_pixels(w); pixel < pixels; pixel++, next_position(w, &p)) {
        uint8_t *output = data.output + pixel * w->out_pitch;
        struct patch patch = patch_at(w, &p);
        size_t length = w->group_inputs;
        if (has_dense_rows(w) && patch.width > 1) {
            length *= patch.width;
            patch.width = 1;
        }
        for (size_t group = 0, channel = 0; group < (size_t)w->groups; group++) {
            const uint8_t *input = data.input + group * w->group_inputs;
            const int32_t sum = data.offsets ? sum_inputs(&patch, input, layer->input, length) : 0;
            const size_t end = channel + w->group_outputs;
            for (; channel + FILTERS <= end; channel += FILTERS) {
                quantized_filters(FILTERS, channel, layer, &data, &patch, input, length, sum, output);
            }
            for (; channel < end; channel++) {
                quantized_filters(1, channel, layer, &data, &patch, input, length, sum, output);
            }
        }
    }
    return 0;
}
