/* Words as two signed halves, on which a Cortex-M4 or later computes with one instruction. */
#pragma once
#include "bytes.h"

#if defined(__ARM_FEATURE_SIMD32) && defined(__ARMEL__) && defined(__GNUC__) && !HAS_VECTORS
#define HAS_PAIRS 1

/* Bytes 0 and 2 of a word, and bytes 1 and 3. */
struct pairs {
    int32_t even, odd;
};

INLINED int32_t word_from(const void *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* These are in assembly because the intrinsics have no rotation. */
INLINED struct pairs signed_pairs(int32_t word) {
    struct pairs pairs;
    __asm__("sxtb16 %0, %1" : "=r"(pairs.even) : "r"(word));
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(pairs.odd) : "r"(word));
    return pairs;
}

INLINED struct pairs decoded_pairs(struct decoder decoder, int32_t word) {
    const uint32_t bytes = (uint32_t)word ^ decoder.flip * 0x01010101u, offsets = (uint16_t)-decoder.zero * 0x10001u;
    struct pairs pairs;
    __asm__("uxtab16 %0, %1, %2" : "=r"(pairs.even) : "r"(offsets), "r"(bytes));
    __asm__("uxtab16 %0, %1, %2, ror #8" : "=r"(pairs.odd) : "r"(offsets), "r"(bytes));
    return pairs;
}

/* It is volatile so that gcc does not load all operands first, and run out of registers. */
INLINED uint32_t add_both_products(uint32_t sum, int32_t a, int32_t b) {
    __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

INLINED int32_t low_product(int32_t a, int32_t b) { return (int16_t)a * (int16_t)b; }
INLINED int32_t high_product(int32_t a, int32_t b) { return (a >> 16) * (b >> 16); }
#else
#define HAS_PAIRS 0
#endif
