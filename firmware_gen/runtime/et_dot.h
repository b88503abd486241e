/* The inner loops of an int8 layer. Every version gives the same sums; define ET_REFERENCE for
 * the plain ones, which are also the smallest. */
#ifndef ET_DOT_H
#define ET_DOT_H

#include "et.h"

/* A product fits in 16 bits, so an int of that size is enough. */
#define ET_DENSE_TERM(n) sum += ET_I8(weight + (n)) * input[n]
#define ET_SPARSE_TERM(n) sum += ET_I8(weight + (n)) * input[ET_U8(index + (n))]

#if defined(ET_REFERENCE) || defined(__AVR__)

static inline int32_t et_dot_dense(et_address weight, const uint8_t *input, size_t count)
{
    int32_t sum = 0;
    for (; count; count--, weight++, input++) {
        ET_DENSE_TERM(0);
    }
    return sum;
}

static inline int32_t et_dot_sparse(int32_t sum, et_address weight, et_address index,
                                    const uint8_t *input, uint_fast8_t count)
{
    for (; count; count--, weight++, index++) {
        ET_SPARSE_TERM(0);
    }
    return sum;
}

#else

#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && defined(__thumb2__) &&     \
    defined(__GNUC__)
/* Widens the even bytes of a word, then the odd ones, and multiplies two pairs at a time. */
static inline int32_t et_dot4(int32_t sum, et_address weight, const uint8_t *input)
{
    uint32_t weights, inputs, even_weights, even_inputs;
    __builtin_memcpy(&weights, weight, 4);
    __builtin_memcpy(&inputs, input, 4);
    __asm__("sxtb16 %3, %1\n\tuxtb16 %4, %2\n\tsmlad %0, %3, %4, %0\n\t"
            "sxtb16 %1, %1, ror #8\n\tuxtb16 %2, %2, ror #8\n\tsmlad %0, %1, %2, %0"
            : "+r"(sum), "+r"(weights), "+r"(inputs), "=&r"(even_weights), "=&r"(even_inputs));
    return sum;
}
#else
static inline int32_t et_dot4(int32_t sum, et_address weight, const uint8_t *input)
{
    ET_DENSE_TERM(0);
    ET_DENSE_TERM(1);
    ET_DENSE_TERM(2);
    ET_DENSE_TERM(3);
    return sum;
}
#endif

static inline int32_t et_dot_dense(et_address weight, const uint8_t *input, size_t count)
{
    int32_t sum = 0;
    for (; count >= 16; count -= 16, weight += 16, input += 16) {
        sum = et_dot4(sum, weight, input);
        sum = et_dot4(sum, weight + 4, input + 4);
        sum = et_dot4(sum, weight + 8, input + 8);
        sum = et_dot4(sum, weight + 12, input + 12);
    }
    for (; count; count--, weight++, input++) {
        ET_DENSE_TERM(0);
    }
    return sum;
}

/* A tile holds few weights, so loop overhead would dominate: jump into straight code instead. */
static inline int32_t et_dot_sparse(int32_t sum, et_address weight, et_address index,
                                    const uint8_t *input, uint_fast8_t count)
{
    for (;; count = (uint_fast8_t)(count - 24), weight += 24, index += 24) {
        switch (count) {
        default: ET_SPARSE_TERM(23); /* fall through */
        case 23: ET_SPARSE_TERM(22); /* fall through */
        case 22: ET_SPARSE_TERM(21); /* fall through */
        case 21: ET_SPARSE_TERM(20); /* fall through */
        case 20: ET_SPARSE_TERM(19); /* fall through */
        case 19: ET_SPARSE_TERM(18); /* fall through */
        case 18: ET_SPARSE_TERM(17); /* fall through */
        case 17: ET_SPARSE_TERM(16); /* fall through */
        case 16: ET_SPARSE_TERM(15); /* fall through */
        case 15: ET_SPARSE_TERM(14); /* fall through */
        case 14: ET_SPARSE_TERM(13); /* fall through */
        case 13: ET_SPARSE_TERM(12); /* fall through */
        case 12: ET_SPARSE_TERM(11); /* fall through */
        case 11: ET_SPARSE_TERM(10); /* fall through */
        case 10: ET_SPARSE_TERM(9); /* fall through */
        case 9: ET_SPARSE_TERM(8); /* fall through */
        case 8: ET_SPARSE_TERM(7); /* fall through */
        case 7: ET_SPARSE_TERM(6); /* fall through */
        case 6: ET_SPARSE_TERM(5); /* fall through */
        case 5: ET_SPARSE_TERM(4); /* fall through */
        case 4: ET_SPARSE_TERM(3); /* fall through */
        case 3: ET_SPARSE_TERM(2); /* fall through */
        case 2: ET_SPARSE_TERM(1); /* fall through */
        case 1: ET_SPARSE_TERM(0); /* fall through */
        case 0: break;
        }
        if (count <= 24) {
            return sum;
        }
    }
}

#endif

#endif
