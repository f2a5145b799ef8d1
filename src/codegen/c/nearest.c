/* Resampling by the nearest neighbour, of any type: `inner` counts bytes. */
#include "resample.h"

static int nearest(const struct resample *layer, const struct region *memory, const address *operands) {
    unsigned char *output = at(memory, operands[0]);
    const unsigned char *input = at(memory, operands[1]);
    const int32_t *rows = at(memory, operands[2]), *columns = at(memory, operands[3]);
    FOR_EACH_SAMPLE(layer) {
        memcpy(output, input + sample_offset(layer, image, rows[y], columns[x]), (size_t)layer->inner);
        output += layer->inner;
    }
    return 0;
}
