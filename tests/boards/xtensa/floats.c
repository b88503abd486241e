/* The float routines that the compiler expects in an ESP8266's ROM, since Renode's core has no FPU.
 * They round to nearest even, and know only zero and normal numbers. A float travels as its bits. */
#include <stdint.h>

#define SIGN 0x80000000u

static uint64_t digits(uint32_t bits)
{
    return bits << 1 ? (bits & 0x7FFFFF) | 0x800000 : 0;
}

static int exponent(uint32_t bits)
{
    return (int)(bits >> 23 & 255) - 150;
}

/* value * 2^power */
static uint32_t rounded(uint32_t sign, uint64_t value, int power)
{
    if (!value) {
        return sign;
    }
    for (; !(value >> 62); value <<= 1) {
        power--;
    }
    value += (UINT64_C(1) << 38) - 1 + (value >> 39 & 1);
    return power + 189 < 1 ? sign : sign + ((uint32_t)(power + 188) << 23) + (uint32_t)(value >> 39);
}

uint32_t __mulsf3(uint32_t a, uint32_t b)
{
    return rounded((a ^ b) & SIGN, digits(a) * digits(b), exponent(a) + exponent(b));
}

uint32_t __addsf3(uint32_t a, uint32_t b)
{
    const uint32_t large = a << 1 > b << 1 ? a : b, small = a ^ b ^ large;
    const int gap = exponent(large) - exponent(small);
    const uint64_t one = digits(large) << 32, other = gap > 32 ? 0 : digits(small) << (32 - gap);
    const uint64_t sum = (a ^ b) & SIGN ? one - other : one + other;
    return rounded((sum ? large : a & b) & SIGN, sum, exponent(large) - 32);
}

uint32_t __subsf3(uint32_t a, uint32_t b)
{
    return __addsf3(a, b ^ SIGN);
}

uint32_t __floatsisf(int32_t value)
{
    return rounded((uint32_t)value & SIGN, value < 0 ? 0u - (uint32_t)value : (uint32_t)value, 0);
}

uint32_t __floatunsisf(uint32_t value)
{
    return rounded(0, value, 0);
}
