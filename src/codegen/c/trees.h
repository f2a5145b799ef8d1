/* What the kernels of tree ensembles share. Their reals are doubles if `is_double`, else floats. */
#pragma once
#include "runtime.h"

/* A weight or tally that stands for no vote. Adding it changes nothing, and no sum of votes gives it. */
#define NO_VOTE (-0.0)

static inline bool is_vote(double weight) { return weight != 0 || !signbit(weight); }

static inline double real_at(const void *reals, size_t place, bool is_double) {
    return is_double ? ((const double *)reals)[place] : ((const float *)reals)[place];
}

static inline void set_real(void *reals, size_t place, bool is_double, double value) {
    if (is_double) ((double *)reals)[place] = value;
    else ((float *)reals)[place] = (float)value;
}
