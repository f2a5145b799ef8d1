/* Normalises [batch, pixels, groups, channels] over the pixels and channels of each group. The operands of a
 * step are output, input, and a scale and a bias for each channel. */
#include "functions.h"

struct normalize {
    int32_t batch, pixels, groups, channels;
    bool is_centered;
    float epsilon;
};

#define FOR_EACH_IN_GROUP(layer)                                                      \
    for (size_t pixel = 0; pixel < (size_t)(layer)->pixels; pixel++)                  \
        for (size_t c = 0, i = pixel * (layer)->groups * (layer)->channels; c < (size_t)(layer)->channels; c++, i++)

static void normalize_group(const struct normalize *layer, float *restrict output, const float *input,
                            const float *scale, const float *bias) {
    const wide_float count = (wide_float)layer->pixels * (wide_float)layer->channels;
    wide_float sum = 0, energy = 0;
    if (layer->is_centered) {
        FOR_EACH_IN_GROUP(layer) sum += input[i];
    }
    const float centre = (float)(sum / count);
    FOR_EACH_IN_GROUP(layer) energy += (input[i] - centre) * (input[i] - centre);
    const float factor = 1 / sqrtf((float)(energy / count) + layer->epsilon);
    FOR_EACH_IN_GROUP(layer) output[i] = multiply_add((input[i] - centre) * factor, scale[c], bias[c]);
}

static int normalize(const struct normalize *layer, const struct region *memory, const address *operands) {
    float *output = at(memory, operands[0]);
    const float *input = at(memory, operands[1]), *scale = at(memory, operands[2]), *bias = at(memory, operands[3]);
    const size_t channels = (size_t)layer->groups * layer->channels;
    for (size_t image = 0; image < (size_t)layer->batch; image++) {
        for (size_t c = 0; c < channels; c += layer->channels) {
            const size_t start = image * layer->pixels * channels + c;
            normalize_group(layer, output + start, input + start, scale + c, bias + c);
        }
    }
    return 0;
}
