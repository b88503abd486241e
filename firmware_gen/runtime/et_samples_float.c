#include "et_samples.h"

int et_samples_put_float(const et_samples *samples, et_address offset, et_address scale,
                         size_t channel, float value)
{
    if (!et_is_finite(value)) {
        et_samples_reset(samples);
        return ET_ERROR_NOT_FINITE;
    }
    value = (value - ET_F32(offset + 4 * channel)) * ET_F32(scale + 4 * channel);
    value = value < 32767.0f ? value : 32767.0f;
    return et_samples_put(samples, channel, value > -32767.0f ? (int16_t)value : -32767);
}

void et_frames_to_float(const uint8_t *frames, size_t count, float *values)
{
    for (size_t n = 0; n < count; n++) {
        values[n] = (float)(frames[n] - 128) * (1.0f / 32);
    }
}
