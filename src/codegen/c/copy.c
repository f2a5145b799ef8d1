/* Copies rows of bytes. The operands of a step are the output and the input. */
#include "walk.h"

static int copy(const struct walk *layer, const struct region *memory, const address *operands) {
    unsigned char *output = at(memory, operands[0]);
    const unsigned char *input = at(memory, operands[1]);
    FOR_EACH_ROW(row, layer) memmove(output + row.offsets[0], input + row.offsets[1], (size_t)layer->axes[0].length);
    return 0;
}
