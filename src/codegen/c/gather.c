/* Picks rows of [outer, length, row_bytes] by index. The operands of a step are output, data and indices. */
#include "runtime.h"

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
            int64_t index = layer->has_wide_indices ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
            if (index < -layer->length || index >= layer->length) return BAD_INDEX;
            if (index < 0) index += layer->length;
            memcpy(output, data + ((size_t)block * layer->length + (size_t)index) * bytes, bytes);
        }
    }
    return 0;
}
