/* Element-wise functions of integers, with a result wherever C's own operators have none. */
#pragma once
#include "map.h"

/* A division by zero gives zero. */
static inline int64_t quotient(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static inline int64_t truncated_remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

static inline int64_t floored_remainder(int64_t a, int64_t b) {
    const int64_t rest = truncated_remainder(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline uint64_t magnitude(int64_t a) { return a < 0 ? 0 - (uint64_t)a : (uint64_t)a; }

/* Rounds toward zero, and stops at the limits. NaN gives zero. */
static inline int64_t to_integer(double x, int64_t low, int64_t high) {
    return x >= (double)high ? high : x <= (double)low ? low : x == x ? (int64_t)x : 0;
}
