#include "et.h"

float et_anomaly_score(const et_outputs *outputs, const void *sums, const void *values)
{
    const float scale = ET_F32(outputs->scale), threshold = ET_F32(outputs->scale + 4);
    float total = 0.0f;
    for (size_t n = 0; n < outputs->count; n++) {
        float input, copy;
        if (outputs->is_int8) { /* the codes span eight deviations either side of the mean */
            input = (float)((const uint8_t *)values)[n] * (16.0f / 255.0f) - 8.0f;
            copy = (float)((const int16_t *)sums)[n];
        } else {
            input = ((const float *)values)[n];
            copy = ((const float *)sums)[n];
        }
        const float residual = copy * scale - input;
        total += residual * residual;
    }
    return total / threshold;
}
