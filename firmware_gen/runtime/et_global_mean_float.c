#include "et_maps.h"

void et_float_global_mean(size_t rows, size_t columns, size_t channels, const float *input,
                          size_t rows_held, float *output, size_t first, size_t end)
{
    for (size_t n = 0; first == 0 && n < channels; n++) {
        output[n] = 0.0f;
    }
    for (size_t row = first; row < end; row++) {
        const float *from = input + row % rows_held * columns * channels;
        for (size_t column = 0; column < columns; column++) {
            for (size_t n = 0; n < channels; n++) {
                output[n] += *from++;
            }
        }
    }
    for (size_t n = 0; end == rows && n < channels; n++) {
        output[n] /= (float)rows * (float)columns;
    }
}
