/* Uses the whole interface of the sample's boosted trees. Exits with the line of the first check that fails. */
#include <math.h>
#include <string.h>

#include "model.h"

#define CHECK(condition) \
    if (!(condition)) return __LINE__

/* Two blocks and some rows. */
enum { ROWS = 131 };

static float rows[ROWS][MODEL_FEATURES], scores[ROWS][MODEL_CLASSES], margins[ROWS][MODEL_MARGINS_LENGTH];
static int64_t labels[ROWS];

int main(void) {
    CHECK(model_features() == 8 && model_classes() == 3 && model_margins_length() == 3);
    CHECK(MODEL_LABELS == 3 && strcmp(model_labels[0], "low") == 0 && strcmp(model_labels[2], "high") == 0);
    for (int i = 0; i < ROWS * MODEL_FEATURES; i++) rows[i % ROWS][i / ROWS] = i % 11 ? 2 * sinf(i * i) : NAN;
    CHECK(model_run_batch(ROWS, *rows, labels, *scores) == 0 && model_margins_batch(ROWS, *rows, *margins) == 0);
    for (int row = 0; row < ROWS; row++) {
        float alone[MODEL_CLASSES], total = 0;
        int64_t label;
        CHECK(model_run(rows[row], &label, alone) == 0);
        CHECK(label == labels[row] && memcmp(alone, scores[row], sizeof alone) == 0);
        CHECK(model_margins(rows[row], alone) == 0 && memcmp(alone, margins[row], sizeof alone) == 0);
        for (int i = 0; i < MODEL_CLASSES; i++) total += expf(alone[i]);
        for (int i = 0; i < MODEL_CLASSES; i++) {
            CHECK(fabsf(expf(alone[i]) / total - scores[row][i]) < 1e-5f && alone[i] <= alone[label]);
        }
    }
    return 0;
}
