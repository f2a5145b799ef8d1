/* Functions of a float that compilers vectorise, unlike those of the C library. */
#pragma once
#include "runtime.h"

/* e^x to a few units in the last place. */
static inline float exponential(float x) {
    const float rounder = 12582912.0f;
    uint32_t bits, halves[2];
    float scales[2];
    x = clamp(x, -104.0f, 89.0f);
    /* x = n * ln(2) + r, with ln(2) in two parts, of which the first has an exact product with n. */
    float rounded = multiply_add(x, 1.44269504f, rounder);
    memcpy(&bits, &rounded, sizeof bits);
    int32_t n = (int32_t)(bits & 0x7fffff) - 0x400000;
    float r = multiply_add((float)n, 2.12194440e-4f, multiply_add((float)n, -0.693359375f, x));
    float sum = multiply_add(r, 1.0f / 720, 1.0f / 120);
    sum = multiply_add(multiply_add(sum, r, 1.0f / 24), r, 1.0f / 6);
    sum = multiply_add(multiply_add(multiply_add(sum, r, 0.5f), r, 1.0f), r, 1.0f);
    /* 2^n need not be a normal float, but its two halves are. */
    halves[0] = (uint32_t)(n / 2 + 127) << 23;
    halves[1] = (uint32_t)(n - n / 2 + 127) << 23;
    memcpy(&scales[0], &halves[0], sizeof(float));
    memcpy(&scales[1], &halves[1], sizeof(float));
    return sum * scales[0] * scales[1];
}

/* `x < 0 ? negative : x`, in a form that leaves the compiler no branch to move arithmetic into. */
static inline float if_negative(float x, float negative) {
    uint32_t bits, other;
    memcpy(&bits, &x, sizeof bits);
    memcpy(&other, &negative, sizeof other);
    bits ^= (bits ^ other) & (0 - (bits >> 31));
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float sigmoid(float x) { return 1.0f / (1.0f + exponential(-x)); }

static inline float softplus(float x) { return maximum(x, 0) + log1pf(exponential(-fabsf(x))); }

/* The tail of the normal distribution comes from formula 7.1.26 of Abramowitz and Stegun. */
static inline float gelu(float x) {
    float t = 1.0f / multiply_add(fabsf(x), 0.231641889f, 1.0f);
    float sum = multiply_add(multiply_add(t, 1.06140543f, -1.45315203f), t, 1.42141374f);
    sum = multiply_add(multiply_add(sum, t, -0.284496736f), t, 0.254829592f);
    float tail = 0.5f * t * sum * exponential(-0.5f * x * x);
    return x * (0.5f + copysignf(0.5f - tail, x));
}

/* Long sums are more exact in double, where the hardware has it. */
#if HAS_VECTORS || (defined(__ARM_FP) && __ARM_FP & 8)
typedef double wide_float;
#else
typedef float wide_float;
#endif
