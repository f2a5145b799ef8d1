/* Float convolution of each channel alone. Weights are [tap][channel]. */
#include "filter.h"
#include "vectors.h"

/* The sums of this many vectors of channels do not wait for each other. */
#define DEPTHWISE_VECTORS 4

/* Computes `vectors` vectors of one pixel's channels, from `first` on. */
INLINED void depthwise_vectors(int vectors, size_t first, const struct filter *settings, const struct filter_data *data,
                               const struct patch *patch, const float *residual, float *restrict output) {
    const size_t channels = settings->window.groups;
    floats sums[DEPTHWISE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) sums[v] = load_floats(data->bias + first + v * VECTOR);
    FOR_EACH_TAP(patch) {
        const float *values = data->input + PATCH_OFFSET(patch) + first;
        const float *weights = data->weights + PATCH_TAP(patch) * channels + first;
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] = multiply_add_floats(load_floats(values + v * VECTOR), load_floats(weights + v * VECTOR), sums[v]);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        if (residual) sums[v] += load_floats(residual + first + v * VECTOR);
        store_floats(output + first + v * VECTOR, clamp_floats(sums[v], settings->low, settings->high));
    }
}

/* For fewer channels than a vector has lanes. */
INLINED void depthwise_lanes(const struct filter *settings, const struct filter_data *data, const struct patch *patch,
                             const float *residual, float *restrict output) {
    const size_t channels = settings->window.groups;
    floats sum = load_lanes(data->bias, channels);
    FOR_EACH_TAP(patch) {
        const floats values = load_lanes(data->input + PATCH_OFFSET(patch), channels);
        sum = multiply_add_floats(values, load_lanes(data->weights + PATCH_TAP(patch) * channels, channels), sum);
    }
    if (residual) sum += load_lanes(residual, channels);
    store_lanes(output, clamp_floats(sum, settings->low, settings->high), channels);
}

INLINED void depthwise_pixel(const struct filter *settings, const struct filter_data *data, const struct patch *patch,
                             const float *residual, float *restrict output) {
    const size_t channels = settings->window.groups;
    if (VECTOR > 1 && channels < VECTOR) {
        depthwise_lanes(settings, data, patch, residual, output);
        return;
    }
    size_t first = 0;
    for (; first + DEPTHWISE_VECTORS * VECTOR <= channels; first += DEPTHWISE_VECTORS * VECTOR) {
        depthwise_vectors(DEPTHWISE_VECTORS, first, settings, data, patch, residual, output);
    }
    /* What is left may overlap what is done, which is quicker than a remainder. */
    if (VECTOR > 1 && first > 0 && first + 2 * VECTOR < channels) {
        depthwise_vectors(DEPTHWISE_VECTORS, channels - DEPTHWISE_VECTORS * VECTOR, settings, data, patch, residual, output);
        return;
    }
    for (; VECTOR > 1 && first + VECTOR < channels && channels >= 2 * VECTOR; first += 2 * VECTOR) {
        depthwise_vectors(2, least(first, channels - 2 * VECTOR), settings, data, patch, residual, output);
    }
    for (; first < channels; first += VECTOR) {
        depthwise_vectors(1, least(first, channels - VECTOR), settings, data, patch, residual, output);
    }
}

static int depthwise(const struct filter *settings, const struct segment *memory, const address *operands) {
    const struct window *w = &settings->window;
    const struct filter_data data = filter_data(settings, memory, operands);
    struct position p = {0, 0, 0, 0};
    for (size_t pixel = 0, pixels = out_pixels(w); pixel < pixels; pixel++, next_position(w, &p)) {
        const float *residual = residual_at(settings, &data, pixel, 0);
        float *output = data.output + pixel * w->out_pitch;
        const struct patch patch = patch_at(w, &p);
        if (is_square(&patch, 3)) {
            const struct patch square = as_square(patch, 3);
            depthwise_pixel(settings, &data, &square, residual, output);
        } else {
            depthwise_pixel(settings, &data, &patch, residual, output);
        }
    }
    return 0;
}
