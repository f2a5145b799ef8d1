/* 8-bit convolution, with groups, and products by a constant matrix. Weights are [output channel][tap][input
 * channel]. A window is widened to 16 bits, a chunk at a time, and many filters then share that work. */
#include "quantized_filter.h"

#if defined(__ARM_FEATURE_SIMD32) && !HAS_VECTORS && (defined(__clang__) || __GNUC__ >= 10)
#include <arm_acle.h>
#define HAS_DUAL_MULTIPLY 1
#else
#define HAS_DUAL_MULTIPLY 0
#endif

/* A chunk of inputs and a block of sums are on the stack. */
#define CHUNK (HAS_VECTORS ? 512 : 128)
#define BLOCK (HAS_VECTORS ? 256 : 64)

/* The inner loop takes this many filters and inputs at once. Inputs past the window are zero, and the weights
 * end in enough padding to be read that far. */
#define FILTERS 4
#define STRIDE (HAS_VECTORS ? 16 : 4)

/* Adds the dot products of `length` inputs with `count` filters, `pitch` apart. */
INLINED void add_dots(int count, int32_t *restrict totals, const int16_t *inputs, const int8_t *weights, size_t pitch,
                      size_t length) {
    int32_t sums[FILTERS] = {0};
#if HAS_DUAL_MULTIPLY
    /* Cortex-M4 and up multiply two halfwords at a time: the even weights of four, and then the odd ones. */
    for (const int16_t *end = inputs + length; inputs != end; inputs += 4, weights += 4) {
        int32_t even, odd, word;
        memcpy(&even, inputs, 4);
        memcpy(&odd, inputs + 2, 4);
        UNROLLED for (int f = 0; f < count; f++) {
            memcpy(&word, weights + f * pitch, 4);
            sums[f] = __smlad(odd, __sxtb16(word >> 8), __smlad(even, __sxtb16(word), sums[f]));
        }
    }
#else
    for (size_t k = 0; k < length / STRIDE * STRIDE; k++) {
        UNROLLED for (int f = 0; f < count; f++) sums[f] += inputs[k] * (int16_t)weights[f * pitch + k];
    }
#endif
    UNROLLED for (int f = 0; f < count; f++) totals[f] += sums[f];
}

SEPARATE void add_block(int32_t *restrict sums, size_t count, const int16_t *inputs, const int8_t *weights,
                        size_t pitch, size_t length) {
    size_t f = 0;
    for (; f + FILTERS <= count; f += FILTERS) add_dots(FILTERS, sums + f, inputs, weights + f * pitch, pitch, length);
    for (; f < count; f++) add_dots(1, sums + f, inputs, weights + f * pitch, pitch, length);
}

/* Widens the inputs from `first` on of a window, of which each tap has `channels`, in runs of `run`. */
static void widen(int16_t *restrict chunk, size_t first, size_t length, const struct patch *patch,
                  const uint8_t *input, struct decoder decoder, size_t channels, size_t run) {
    memset(chunk, 0, length * sizeof *chunk);
    FOR_EACH_TAP(patch) {
        const uint8_t *values = input + PATCH_OFFSET(patch);
        const size_t start = PATCH_TAP(patch) * channels, end = least(start + run, first + length);
        for (size_t k = start > first ? start : first; k < end; k++) chunk[k - first] = decode(decoder, values[k - start]);
    }
    for (size_t k = 0; HAS_DUAL_MULTIPLY && k < length; k += 4) {
        const int16_t second = chunk[k + 1];
        chunk[k + 1] = chunk[k + 2];
        chunk[k + 2] = second;
    }
}

/* Computes `count` channels of one pixel, from `channel` on, all in the group whose inputs are at `input`. */
static void quantized_block(const struct quantized_filter *layer, const struct quantized_data *data,
                            const struct patch *patch, size_t run, const uint8_t *input, size_t channel, size_t count,
                            uint8_t *restrict output) {
    const size_t channels = layer->window.group_inputs, depth = window_taps(&layer->window) * channels;
    const struct encoder encoder = layer->output;
    _Alignas(4) int16_t chunk[CHUNK];
    int32_t sums[BLOCK], input_sum = 0;
    memset(sums, 0, count * sizeof *sums);
    for (size_t first = 0; first < depth; first += CHUNK) {
        const size_t length = least(CHUNK, (depth - first + STRIDE - 1) / STRIDE * STRIDE);
        widen(chunk, first, length, patch, input, layer->input, channels, run);
        add_block(sums, count, chunk, data->weights + channel * depth + first, depth, length);
        for (size_t k = 0; data->offsets && k < length; k++) input_sum += chunk[k];
    }
    for (size_t f = 0; data->offsets && f < count; f++) sums[f] += input_sum * data->offsets[channel + f];
    const int32_t *bias = data->bias + channel;
    const float *multipliers = data->multipliers + channel;
    for (size_t f = 0; f < count; f++) output[f] = requantize(encoder, sums[f], bias[f], multipliers[f]);
}

static int quantized_conv(const struct quantized_filter *layer, const struct region *memory,
                          const address *operands) {
    const struct window *w = &layer->window;
    const struct quantized_data data = quantized_data(layer, memory, operands);
    const size_t outputs = w->group_outputs;
    struct position p = {0, 0, 0, 0};
    for (size_t pixel = 0, pixels = out_pixels(w); pixel < pixels; pixel++, next_position(w, &p)) {
        struct patch patch = patch_at(w, &p);
        size_t run = w->group_inputs;
        if (has_dense_rows(w) && patch.width > 1) {
            run *= patch.width;
            patch.width = 1;
        }
        for (size_t group = 0; group < (size_t)w->groups; group++) {
            for (size_t c = 0, channel = group * outputs; c < outputs; c += BLOCK, channel += BLOCK) {
                quantized_block(layer, &data, &patch, run, data.input + group * w->group_inputs, channel,
                                least(BLOCK, outputs - c), data.output + pixel * w->out_pitch + channel);
            }
        }
    }
    return 0;
}
