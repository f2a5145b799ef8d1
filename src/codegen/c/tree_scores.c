/* Turns margins into scores by onnxruntime's rules. The operands are scores and margins. */
#include "trees.h"

enum transform { UNCHANGED, LOGISTIC, SOFTMAX_OF_ALL, SOFTMAX_OF_NONZERO, PROBIT };

struct tree_scores {
    uint32_t rows, targets;
    uint8_t is_double, gives_double, transform;
    /* Where the second of two classes has no margin, it may take the first's, which then gets the negative
     * or one minus that; and another transform applies. */
    uint8_t has_lone_margin, complements, lone_transform;
};

/* Winitzki's approximation. */
static inline float probit(float probability) {
    const float a = 0.147f, centred = 2 * probability - 1, logarithm = logf((1 - centred) * (1 + centred));
    const float shifted = 2 / (3.14159265f * a) + logarithm / 2;
    return 1.41421356f * copysignf(sqrtf(sqrtf(shifted * shifted - 1 / a * logarithm) - shifted), centred);
}

static inline void transform_row(void *scores, size_t count, int is_double, enum transform transform) {
    const int is_softmax = transform == SOFTMAX_OF_ALL || transform == SOFTMAX_OF_NONZERO;
    float peak = -INFINITY, sum = 0;
    for (size_t i = 0; is_softmax && i < count; i++) peak = maximum(peak, (float)real_at(scores, i, is_double));
    for (size_t i = 0; transform != UNCHANGED && i < count; i++) {
        float score = (float)real_at(scores, i, is_double);
        if (transform == LOGISTIC) score = 1 / (1 + expf(-score));
        else if (transform == PROBIT) score = probit(score);
        else score = transform == SOFTMAX_OF_NONZERO && fabsf(score) <= 1e-7f ? 0 : expf(score - peak);
        set_real(scores, i, is_double, score);
        sum += score;
    }
    for (size_t i = 0; is_softmax && i < count; i++) set_real(scores, i, is_double, (float)real_at(scores, i, is_double) / sum);
}

static int tree_scores(const struct tree_scores *layer, const struct region *memory, const address *operands) {
    unsigned char *scores = at(memory, operands[0]);
    const void *margins = at(memory, operands[1]);
    const struct tree_scores shape = *layer;
    for (size_t first = 0; first < (size_t)shape.rows * shape.targets; first += shape.targets) {
        void *row = scores + first * (shape.gives_double ? sizeof(double) : sizeof(float));
        for (size_t i = 0; i < shape.targets; i++) {
            set_real(row, i, shape.gives_double, real_at(margins, first + i, shape.is_double) + 0.0);
        }
        const int is_lone = shape.has_lone_margin && !is_vote(real_at(margins, first + 1, shape.is_double));
        if (is_lone) {
            const double margin = real_at(row, 0, shape.gives_double);
            set_real(row, 0, shape.gives_double, shape.complements - margin);
            set_real(row, 1, shape.gives_double, margin);
        }
        transform_row(row, shape.targets, shape.gives_double, is_lone ? shape.lone_transform : shape.transform);
    }
    return 0;
}
