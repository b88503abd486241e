/* The power of a frame of samples in bands of frequencies, without floating point.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_FFT_H
#define ET_FFT_H

#include "et.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Band n is a triangle, which rises from edge n to the next and falls to the one after. */
typedef struct {
    et_address sine;  /* int16: 32767 sin(2 pi n / frame), for n up to frame / 4 */
    et_address edges; /* count + 2 uint16, in 16ths of a bin, with a bin between any two, below frame / 2 */
    int16_t *work;    /* room for a frame */
    uint16_t frame;   /* samples: a power of two from 16 to 1024 */
    uint8_t count;
} et_bands;

/* How far the bands of one transform have been read. */
typedef struct {
    uint32_t rising;      /* the next band's power so far */
    uint16_t bin, mirror; /* the last bin read, and its number with the bits reversed */
    uint8_t edge;
} et_band_reader;

/* The bits that `value` takes. */
uint8_t et_bit_length(uint16_t value);

/* Transforms a frame into `work`, where `samples` may also lie. The frame loses its mean, gets a
 * Hann window, and is scaled from the bits that it takes, or `least_bits` if more, to 14.
 * Returns those bits. */
uint8_t et_fft(const et_bands *bands, const int16_t *samples, uint8_t least_bits);

/* The bands' powers in turn, from the lowest. Together they stay below 2^30. */
void et_start_bands(const et_bands *bands, et_band_reader *reader);
uint32_t et_next_band(const et_bands *bands, et_band_reader *reader);

/* 256 for each doubling of the power, and never below 0. With twice et_fft's bits as `exponent`,
 * a sine wave of amplitude 1 has about 1024. */
int16_t et_level(uint32_t power, uint8_t exponent);

#ifdef __cplusplus
}
#endif

#endif
