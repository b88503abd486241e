#include "et_spectrum.h"

void et_float_spectrum_features(const et_window *window, const et_bands *bands,
                                const et_inputs *inputs, uint32_t *levels, float *values)
{
    uint16_t end = 0;
    for (size_t n = 0; n < inputs->reads; n++) {
        const uint16_t number = ET_U16(inputs->column + 2 * n);
        const float feature = (float)et_spectrum_feature(window, bands, number, levels, &end);
        values[n] = (feature - ET_F32(inputs->offset + 4 * n)) * ET_F32(inputs->scale + 4 * n);
    }
}
