/* Functions that work element by element. The operands of a step are the output, then the inputs. */
#pragma once
#include "bytes.h"
#include "functions.h"
#include "walk.h"

struct map {
    struct walk walk;
    float parameters[6];
};

/* Defines the kernel of a formula in the parameters `p` and in `inputs`, which is a list of INPUT. */
#define DEFINE_MAP(name, count, Output, inputs, formula)                                              \
    static int name(const struct map *layer, const struct region *memory, const address *operands) {  \
        void *data[count];                                                                            \
        float p[6];                                                                                   \
        memcpy(p, layer->parameters, sizeof p);                                                       \
        for (int n = 0; n < count; n++) data[n] = at(memory, operands[n]);                            \
        Output *const output = data[0];                                                               \
        FOR_EACH(it, &layer->walk) {                                                                  \
            inputs output[OFFSET(it, 0)] = (Output)(formula);                                         \
        }                                                                                             \
        return 0;                                                                                     \
    }
#define INPUT(Type, name, n) const Type name = ((const Type *)data[n])[OFFSET(it, n)];
#define TABLE(name, n) const uint8_t *const name = data[n];

/* `lowest` is -128 or 0. */
static inline uint8_t quantize(float x, float scale, float zero_point, float lowest) {
    return encode((struct encoder){lowest - zero_point, lowest + 255 - zero_point, (int32_t)zero_point}, x / scale);
}
