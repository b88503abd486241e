/* The spectrum of a window's channels. Only et_spectrum_float.c uses floating point.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_SPECTRUM_H
#define ET_SPECTRUM_H

#include "et_fft.h"
#include "et_window.h"

#ifdef __cplusplus
extern "C" {
#endif

/* et_spectrum.c. Each band's et_level, for a channel of the window that was just completed. */
void et_spectrum(const et_window *window, const et_bands *bands, size_t channel, uint32_t *levels);

/* As et_feature, and from number channels * 32 on, each channel's bands. Ask in rising order:
 * `levels` keeps the bands of one channel, and `end`, which starts at 0, tells which. */
int32_t et_spectrum_feature(const et_window *window, const et_bands *bands, uint16_t number,
                            uint32_t *levels, uint16_t *end);

/* As et_int8_features and et_float_features. `levels` is room for a channel's bands. */
void et_int8_spectrum_features(const et_window *window, const et_bands *bands,
                               const et_inputs *inputs, uint32_t *levels, uint8_t *values);
void et_float_spectrum_features(const et_window *window, const et_bands *bands,
                                const et_inputs *inputs, uint32_t *levels, float *values);

#ifdef __cplusplus
}
#endif

#endif
