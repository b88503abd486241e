#if defined(__AVR__) && !defined(__clang__)
#pragma GCC optimize("Os") /* an Uno's flash is short */
#endif

#include "et_window.h"

#ifdef __AVR__
#define AT_ONCE 4
#else
#define AT_ONCE 18 /* whole samples of the usual 3, 6 or 9 channels */
#endif

#ifdef ET_HAS_ARM_FPU
/* Towards zero, and held to int16. */
static inline int16_t to_sample(float value)
{
    int32_t code;
    __asm__("vcvt.s32.f32 %1, %1\n\tvmov %0, %1\n\tssat %0, #16, %0" : "=r"(code), "+t"(value));
    return (int16_t)code;
}
#else
/* Towards zero, and held to 32,767 either way. Comparing the bits spares two calls without an FPU. */
static inline int16_t to_sample(float value)
{
    const union {
        float value;
        uint32_t bits;
    } given = {value};
    const uint32_t size = given.bits & UINT32_C(0x7FFFFFFF);
    if (size >= UINT32_C(0x47000000)) { /* from 32,768 */
        return size == given.bits ? 32767 : -32767;
    }
    return (int16_t)value;
}
#endif

int et_window_put_floats(const et_window *window, et_address offset, et_address scale,
                         size_t channel, size_t count, const float *values)
{
    int status = ET_WAITING;
    while (count) {
        int16_t codes[AT_ONCE];
        const size_t first = channel, taken = count < AT_ONCE ? count : AT_ONCE;
        for (size_t n = 0; n < taken; n++) {
            const union {
                float value;
                uint32_t bits;
            } given = {*values++};
            if (!(~given.bits & UINT32_C(0x7F800000))) {
                et_window_reset(window);
                return ET_ERROR_NOT_FINITE;
            }
            codes[n] = to_sample((given.value - ET_F32(offset + 4 * channel)) * ET_F32(scale + 4 * channel));
            channel = channel + 1 < window->channels ? channel + 1 : 0;
        }
        status = et_window_put_block(window, first, taken, codes);
        count -= taken;
    }
    return status;
}

int et_window_put_float(const et_window *window, et_address offset, et_address scale,
                        size_t channel, float value)
{
    return et_window_put_floats(window, offset, scale, channel, 1, &value);
}

void et_float_features(const et_window *window, const et_inputs *inputs, float *values)
{
    et_feature_group group;
    group.first = ET_NO_GROUP;
    for (size_t n = 0; n < inputs->reads; n++) {
        const float feature = (float)et_grouped_feature(window, ET_U16(inputs->column + 2 * n), &group);
        values[n] = (feature - ET_F32(inputs->offset + 4 * n)) * ET_F32(inputs->scale + 4 * n);
    }
}
