/* Turns features into unsigned keys of the same order. The operands are keys, features, slots and thresholds.
 * A slot is twice its feature, plus one if NaN is to have the highest key and not the lowest. */
#include "trees.h"

struct tree_keys {
    uint32_t rows, features, slots, is_double, thresholds;
};

static inline uint32_t key_of_float(const float *feature, uint32_t missing) {
    const uint32_t zero = UINT32_C(1) << 31, infinity = UINT32_C(0xff) << 23;
    uint32_t bits;
    memcpy(&bits, feature, sizeof bits);
    const uint32_t size = bits & ~zero, sign = 0 - (bits >> 31), is_nan = 0 - (uint32_t)(size > infinity);
    return ((zero + (size ^ sign) - sign) & ~is_nan) | (missing & is_nan);
}

/* A double has too many bits, so its key is its place among the thresholds. */
static inline uint32_t key_of_double(double feature, uint32_t missing, const double *thresholds, uint32_t count) {
    uint32_t below = 0;
    for (uint32_t end = count; below < end;) {
        const uint32_t middle = below + (end - below) / 2;
        if (thresholds[middle] < feature) below = middle + 1;
        else end = middle;
    }
    return feature != feature ? missing : 2 * below + 1 + (below < count && thresholds[below] == feature);
}

static int tree_keys(const struct tree_keys *layer, const struct region *memory, const address *operands) {
    uint32_t *key = at(memory, operands[0]);
    const void *features = at(memory, operands[1]);
    const uint32_t *slots = at(memory, operands[2]);
    const double *thresholds = at(memory, operands[3]);
    const struct tree_keys shape = *layer;
    for (size_t row = 0; row < shape.rows; row++) {
        *key++ = 0;
        for (size_t slot = 0; slot < shape.slots; slot++) {
            const size_t place = row * shape.features + slots[slot] / 2;
            const uint32_t missing = 0 - slots[slot] % 2;
            *key++ = shape.is_double
                         ? key_of_double(((const double *)features)[place], missing, thresholds, shape.thresholds)
                         : key_of_float((const float *)features + place, missing);
        }
    }
    return 0;
}
