/* What every kernel shares: the address space of the tables, and a few arithmetic helpers. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Tables hold addresses in a space of their own: the arena from 0, then the inputs and outputs, and the
 * weights from 0x80000000. So they need no relocation, and any arena will do. */
typedef uint32_t address;
#define NOWHERE UINT32_MAX

struct segment {
    address start, size;
    const void *data;
};

static inline void *at(const struct segment *segment, address where) {
    if (where == NOWHERE) return NULL;
    while (where - segment->start >= segment->size) segment++;
    return (unsigned char *)(uintptr_t)segment->data + (where - segment->start);
}

/* The first word of a step. The addresses of its `count` operands follow. */
#define STEP(kernel, count, settings) ((uint32_t)(kernel) << 23 | (uint32_t)(count) << 18 | (settings))
#define KERNEL(step) ((step) >> 23)
#define COUNT(step) ((step) >> 18 & 0x1f)
#define SETTINGS(step) ((step) & 0x3ffff)

/* In place of an address that differs from round to round: where among the cycles its own starts. */
#define CYCLE(word) ((address)0xff000000 + (word))

/* A kernel returns 0, or this. */
#define BAD_INDEX 1

/* Vector units want wide register tiles; a microcontroller would spill them to its stack. */
#ifndef HAS_VECTORS
#if defined(__SSE2__) || defined(_M_X64) || defined(__ARM_NEON) || defined(__riscv_vector) || defined(__wasm_simd128__)
#define HAS_VECTORS 1
#else
#define HAS_VECTORS 0
#endif
#endif

/* How many neighbouring channels an inner loop works on: two vectors. */
#if HAS_VECTORS && defined(__AVX__)
#define STRIP 16
#elif HAS_VECTORS
#define STRIP 8
#else
#define STRIP 4
#endif

/* An inner loop keeps its tile in registers only if it is compiled SEPARATE. Kernels stay APART from the loop over
 * the steps, so that their stack frames do not add up. */
#if defined(__GNUC__)
#define APART __attribute__((noinline))
#define SEPARATE static __attribute__((noinline, unused))
#define INLINED static inline __attribute__((always_inline))
#else
#define APART
#define SEPARATE static inline
#define INLINED static inline
#endif

/* The loops over a tile are UNROLLED, but the one over its LANES is to become vector instructions, as is a loop with
 * INDEPENDENT rounds. THRICE unrolls the taps of the commonest window, which gcc -O2 would not. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
/* A plain "unroll" would unroll a loop in part before inlining tells its count, and leave its sums in memory. */
#define UNROLLED _Pragma("clang loop unroll(full)")
#define VECTORISED _Pragma("clang loop vectorize(assume_safety) vectorize_width(STRIP) interleave_count(1)")
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define THRICE
#elif defined(__GNUC__) && __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 16")
#define VECTORISED _Pragma("GCC unroll 1")
#define INDEPENDENT _Pragma("GCC ivdep")
#define THRICE _Pragma("GCC unroll 3")
#else
#define UNROLLED
#define VECTORISED
#define INDEPENDENT
#define THRICE
#endif
#if HAS_VECTORS
#define LANES VECTORISED
#else
#define LANES UNROLLED
#endif

/* Fused where the hardware has that, which no compiler does by itself under -std=c11. */
static inline float multiply_add(float a, float b, float c) {
#if defined(FP_FAST_FMAF) || defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__aarch64__)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* These three keep NaN. */
static inline float maximum(float a, float b) { return ((a > b) | (a != a)) ? a : b; }
static inline float minimum(float a, float b) { return ((a < b) | (a != a)) ? a : b; }
static inline float clamp(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

static inline size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Calls `block(count, first, ...)` over all channels, with a constant count. The last strip overlaps the one
 * before it, which is quicker than a remainder. */
#define FOR_EACH_STRIP(channels, block, ...)                                                        \
    do {                                                                                            \
        size_t all = (size_t)(channels);                                                            \
        if (all < STRIP) {                                                                          \
            for (size_t first = 0; first < all; first++) block(1, first, __VA_ARGS__);              \
        } else {                                                                                    \
            for (size_t first = 0; first < all; first += STRIP) {                                   \
                block(STRIP, least(first, all - STRIP), __VA_ARGS__);                               \
            }                                                                                       \
        }                                                                                           \
    } while (0)
