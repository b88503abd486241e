/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

#include "et_window.h"

int et_window_put_float(const et_window *window, et_address offset, et_address scale,
                        size_t channel, float value)
{
    if (!et_is_finite(value)) {
        et_window_reset(window);
        return ET_ERROR_NOT_FINITE;
    }
    value = (value - ET_F32(offset + 4 * channel)) * ET_F32(scale + 4 * channel);
    value = value < 32767.0f ? value : 32767.0f;
    return et_window_put(window, channel, value > -32767.0f ? (int16_t)value : -32767);
}

void et_float_features(const et_window *window, const et_inputs *inputs, float *values)
{
    for (size_t n = 0; n < inputs->reads; n++) {
        const float feature = (float)et_feature(window, ET_U16(inputs->column + 2 * n));
        values[n] = (feature - ET_F32(inputs->offset + 4 * n)) * ET_F32(inputs->scale + 4 * n);
    }
}
