/* Picks rows of [outer, length, row_bytes] by index. The operands of a step are output, data and indices. */
#include "indices.h"

struct gather {
    int32_t outer, length, row_bytes, count, has_wide_indices;
};

static int gather(const struct gather *layer, const struct region *memory, const address *operands) {
    unsigned char *output = at(memory, operands[0]);
    const unsigned char *data = at(memory, operands[1]);
    const void *indices = at(memory, operands[2]);
    const size_t bytes = layer->row_bytes;
    for (int32_t block = 0; block < layer->outer; block++) {
        for (int32_t i = 0; i < layer->count; i++, output += bytes) {
            const int32_t position = position_at(indices, layer->has_wide_indices, i, layer->length);
            if (position < 0) return BAD_INDEX;
            memcpy(output, data + ((size_t)block * layer->length + (size_t)position) * bytes, bytes);
        }
    }
    return 0;
}
