/* The inner loops of a convolution that works on four positions at once, for the DSP instructions
 * of a Cortex-M4, M7 or M33. The four patches lie interleaved in `lanes`, which is word-aligned. */
#ifndef ET_DOT_FOUR_H
#define ET_DOT_FOUR_H

#include "et_dot.h"

#ifdef ET_DOT_PAIRS

/* For dense weights. Each four values become two words of 16-bit pairs, even values then odd ones,
 * as the weights will. Any values that are too few for a group come first, padded with zeros. */
static inline void et_widen(const uint8_t *values, size_t count, size_t lane, uint8_t *lanes)
{
    const uint8_t *const end = values + count;
    uint32_t word = 0, even;
    lanes += 8 * lane;
#define ET_STORE_WIDE                                                                            \
    "uxtb16 %[even], %[word]\n\tuxtb16 %[word], %[word], ror #8\n\t"                             \
    "strd %[even], %[word], [%[lanes]], #32"
    if (count % 4) {
        for (size_t n = 0; n < count % 4; n++) {
            word |= (uint32_t)*values++ << 8 * n;
        }
        __asm__ volatile(ET_STORE_WIDE
                         : [word] "+&r"(word), [even] "=&r"(even), [lanes] "+&r"(lanes)
                         :
                         : "memory");
    }
    while (values != end) {
        __asm__ volatile("ldr %[word], [%[values]], #4\n\t" ET_STORE_WIDE
                         : [word] "=&r"(word), [even] "=&r"(even), [lanes] "+&r"(lanes), [values] "+&r"(values)
                         :
                         : "memory");
    }
}

/* ldm needs its registers in rising order, so those four are named. */
#define ET_TWO_LANES(one, other)                                                                 \
    "ldmia %[lanes]!, {r2, r3, r4, r5}\n\t"                                                      \
    "smlad " one ", r2, %[even], " one "\n\tsmlad " one ", r3, %[odd], " one "\n\t"              \
    "smlad " other ", r4, %[even], " other "\n\tsmlad " other ", r5, %[odd], " other "\n\t"
#define ET_SIXTEEN_PRODUCTS                                                                      \
    "ldr %[odd], [%[weight]], #4\n\tsxtb16 %[even], %[odd]\n\tsxtb16 %[odd], %[odd], ror #8\n\t" \
    ET_TWO_LANES("%[a]", "%[b]") ET_TWO_LANES("%[c]", "%[d]")
#define ET_GROUPS(instructions)                                                                  \
    __asm__(instructions                                                                         \
            : [a] "+r"(sums[0]), [b] "+r"(sums[1]), [c] "+r"(sums[2]), [d] "+r"(sums[3]),        \
              [weight] "+r"(weight), [lanes] "+r"(lanes), [even] "=&r"(even), [odd] "=&r"(odd)   \
            :                                                                                    \
            : "r2", "r3", "r4", "r5", "memory")

/* `count` is at least 4. Returns the end of the weights. */
static inline et_address et_dot_dense_four(int32_t sums[4], et_address weight, const uint8_t *lanes,
                                           size_t count)
{
    const et_address end = weight + count;
    uint32_t even, odd;
    if (count % 16) {
        if (count % 4) {
            ET_GROUPS(ET_SIXTEEN_PRODUCTS);
            weight -= 4 - count % 4;
        }
        while ((size_t)(end - weight) % 16) {
            ET_GROUPS(ET_SIXTEEN_PRODUCTS);
        }
    }
    while (weight != end) {
        ET_GROUPS(ET_SIXTEEN_PRODUCTS ET_SIXTEEN_PRODUCTS ET_SIXTEEN_PRODUCTS ET_SIXTEEN_PRODUCTS);
    }
    return end;
}

/* For sparse weights: a word for each value, with a byte for each position. */
static inline void et_interleave(const uint8_t *values, size_t count, size_t lane, uint8_t *lanes)
{
    lanes += lane;
    for (; count >= 4; count -= 4, values += 4, lanes += 16) {
        lanes[0] = values[0], lanes[4] = values[1], lanes[8] = values[2], lanes[12] = values[3];
    }
    for (; count; count--, lanes += 4) {
        *lanes = *values++;
    }
}

#define ET_FOUR_SPARSE_PRODUCTS                                                                  \
    "ldrb %[odd], [%[index]], #1\n\tldrsb %[own], [%[weight]], #1\n\t"                           \
    "ldr %[odd], [%[lanes], %[odd], lsl #2]\n\t"                                                 \
    "uxtb16 %[even], %[odd]\n\tuxtb16 %[odd], %[odd], ror #8\n\t"                                \
    "smlabb %[a], %[even], %[own], %[a]\n\tsmlabb %[b], %[odd], %[own], %[b]\n\t"                \
    "smlatb %[c], %[even], %[own], %[c]\n\tsmlatb %[d], %[odd], %[own], %[d]\n\t"
#define ET_LINKS(instructions)                                                                   \
    __asm__(instructions                                                                         \
            : [a] "+&r"(sums[0]), [b] "+&r"(sums[1]), [c] "+&r"(sums[2]), [d] "+&r"(sums[3]),    \
              [weight] "+&r"(*weight), [index] "+&r"(*index), [even] "=&r"(even),                \
              [odd] "=&r"(odd), [own] "=&r"(own)                                                 \
            : [lanes] "r"(lanes)                                                                 \
            : "memory")

static inline void et_dot_sparse_four(int32_t sums[4], et_address *weight, et_address *index,
                                      const uint8_t *lanes, size_t count)
{
    const et_address end = *weight + count;
    uint32_t even, odd, own;
    if (count & 1) {
        ET_LINKS(ET_FOUR_SPARSE_PRODUCTS);
    }
    if (count & 2) {
        ET_LINKS(ET_FOUR_SPARSE_PRODUCTS ET_FOUR_SPARSE_PRODUCTS);
    }
    while (*weight != end) {
        ET_LINKS(ET_FOUR_SPARSE_PRODUCTS ET_FOUR_SPARSE_PRODUCTS ET_FOUR_SPARSE_PRODUCTS ET_FOUR_SPARSE_PRODUCTS);
    }
}

#endif

#endif
