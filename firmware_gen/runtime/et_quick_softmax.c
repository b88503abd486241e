/* A softmax in whole numbers. Without an FPU the exact one can take longer than the network. */
#include "et.h"

static inline uint16_t times(uint16_t a, uint16_t b) /* of fractions in 65,536ths */
{
    return (uint16_t)((uint32_t)a * b >> 16);
}

/* 32,768 / 2^x, for x in units of 2^-20. A cubic gives the part between two whole powers. */
static uint16_t halved(uint32_t x)
{
    if (x >> 24) {
        return 0;
    }
    const uint16_t part = (uint16_t)(x >> 4);
    const uint16_t fall = times(part, (uint16_t)(45323u - times(part, (uint16_t)(15145u - times(part, 2590)))));
    return (uint16_t)((32768u - (fall >> 1)) >> ((uint8_t)(x >> 16) >> 4));
}

void et_quick_softmax(const et_outputs *outputs, const int16_t *sums, float *output)
{
    const float rate = ET_F32(outputs->scale) * 1512775.0f; /* 2^20 log2(e) */
    if (!(rate >= 256.0f && rate < 65536.0f)) {
        et_get_outputs(outputs, sums, output);
        return;
    }
    const size_t count = outputs->count;
    const uint16_t largest = (uint16_t)sums[et_int8_class(sums, count)], whole_rate = (uint16_t)rate;
    uint32_t total = 0;
    for (size_t n = 0; n < count; n++) {
        const uint16_t power = halved((uint32_t)(uint16_t)(largest - (uint16_t)sums[n]) * whole_rate);
        total += power;
        output[n] = (float)power;
    }
    const float share = 1.0f / (float)total;
    for (size_t n = 0; n < count; n++) {
        output[n] *= share;
    }
}
