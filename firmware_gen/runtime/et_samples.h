/* The last window of samples, a byte each, as a map for convolutions.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_SAMPLES_H
#define ET_SAMPLES_H

#include "et_window.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    uint8_t *frames; /* length / merge rows, oldest first, each with a byte per channel */
    int32_t *state;  /* the samples seen so far, then each channel's sum; zeros are an empty window */
    uint16_t channels;
    uint16_t length; /* samples in a window */
    uint16_t hop;    /* samples from one window to the next */
    uint8_t merge;   /* samples averaged into one row; it divides the hop */
} et_samples;

/* et_samples.c. Put a sample's channels in order; the last gives ET_OK if it completes a window,
 * which lasts until the next put. A byte is 128 + code / 32. */
void et_samples_reset(const et_samples *samples);
int et_samples_put(const et_samples *samples, size_t channel, int16_t code);

/* et_samples_float.c. A sample's code is (value - offset) * scale, per channel. A value that is
 * not finite empties the window. */
int et_samples_put_float(const et_samples *samples, et_address offset, et_address scale,
                         size_t channel, float value);
void et_frames_to_float(const uint8_t *frames, size_t count, float *values);

#ifdef __cplusplus
}
#endif

#endif
