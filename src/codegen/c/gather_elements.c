/* Picks single elements along one axis. The operands of a step are output, data and indices. */
#include "indices.h"
#include "walk.h"

struct gather_elements {
    /* It stays at the start of the data's indexed axis, which has this length and stride. */
    struct walk walk;
    int32_t length, stride, element_bytes, has_wide_indices;
};

static int gather_elements(const struct gather_elements *layer, const struct region *memory,
                           const address *operands) {
    const struct walk *walk = &layer->walk;
    unsigned char *output = at(memory, operands[0]);
    const unsigned char *data = at(memory, operands[1]);
    const void *indices = at(memory, operands[2]);
    FOR_EACH_ROW(row, walk) {
        for (ptrdiff_t i = 0; i < walk->axes[0].length; i++) {
            const ptrdiff_t target = place_in(walk, &row, 0, i);
            const ptrdiff_t position = position_at(indices, layer->has_wide_indices, target, layer->length);
            if (position < 0) return BAD_INDEX;
            const ptrdiff_t source = place_in(walk, &row, 1, i) + position * layer->stride;
            memcpy(output + target * layer->element_bytes, data + source * layer->element_bytes,
                   (size_t)layer->element_bytes);
        }
    }
    return 0;
}
