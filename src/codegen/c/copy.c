/* Copies runs of bytes. The operands of a step are the output and the input. */
#include "walk.h"

struct copy {
    struct walk starts;
    int32_t run;
};

static int copy(const struct copy *layer, const struct region *memory, const address *operands) {
    unsigned char *output = at(memory, operands[0]);
    const unsigned char *input = at(memory, operands[1]);
    FOR_EACH(it, &layer->starts) memmove(output + OFFSET(it, 0), input + OFFSET(it, 1), (size_t)layer->run);
    return 0;
}
