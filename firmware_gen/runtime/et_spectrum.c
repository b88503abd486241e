#include "et_spectrum.h"

enum { ROW = 1, KINDS_PER_CHANNEL = 32 };

static uint8_t bits_of_range(const et_window *window, size_t channel, size_t rows)
{
    const int16_t *const samples = window->samples + channel;
    int16_t low = samples[0], high = low;
    for (size_t row = 1; row < rows; row++) {
        const int16_t value = samples[row * window->channels];
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    return et_bit_length((uint16_t)((int32_t)high - low));
}

/* Welch's method: the powers of frames that overlap by half or more are added up. */
void et_spectrum(const et_window *window, const et_bands *bands, size_t channel, uint32_t *levels)
{
    const size_t rows = window->length / window->merge, spare = rows - bands->frame;
    const size_t half = bands->frame / 2, steps = (spare + half - 1) / half;
    const uint8_t bits = bits_of_range(window, channel, rows);
    const uint8_t dropped = et_bit_length((uint16_t)(steps / 4)); /* four frames fit in 32 bits */
    for (size_t step = 0; step <= steps; step++) {
        const uint32_t start = step ? (uint32_t)step * (uint32_t)spare / (uint32_t)steps : 0;
        size_t row = (size_t)((start + (uint32_t)window->state[ROW]) % rows);
        for (size_t n = 0; n < bands->frame; n++) {
            bands->work[n] = window->samples[row * window->channels + channel];
            row = row + 1 < rows ? row + 1 : 0;
        }
        et_band_reader reader;
        (void)et_fft(bands, bands->work, bits);
        et_start_bands(bands, &reader);
        for (size_t n = 0; n < bands->count; n++) {
            const uint32_t power = et_next_band(bands, &reader) + (UINT32_C(1) << dropped >> 1);
            levels[n] = (step ? levels[n] : 0) + (power >> dropped);
        }
    }
    for (size_t n = 0; n < bands->count; n++) {
        levels[n] = (uint32_t)et_level(levels[n], (uint8_t)(2 * bits + dropped));
    }
}

int32_t et_spectrum_feature(const et_window *window, const et_bands *bands, uint16_t number,
                            uint32_t *levels, uint16_t *end)
{
    const size_t first = (size_t)window->channels * KINDS_PER_CHANNEL;
    if (number < first) {
        return et_feature(window, number);
    }
    if (number >= *end) {
        const size_t channel = (number - first) / bands->count;
        et_spectrum(window, bands, channel, levels);
        *end = (uint16_t)(first + (channel + 1) * bands->count);
    }
    return (int32_t)levels[bands->count - (*end - number)];
}

void et_int8_spectrum_features(const et_window *window, const et_bands *bands,
                               const et_inputs *inputs, uint32_t *levels, uint8_t *values)
{
    uint16_t end = 0;
    for (size_t n = 0; n < inputs->reads; n++) {
        const uint16_t number = ET_U16(inputs->column + 2 * n);
        values[n] = et_feature_code(inputs, n, et_spectrum_feature(window, bands, number, levels, &end));
    }
}
