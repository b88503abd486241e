#include "et_samples.h"

enum { FINE_CODES = 32, MIDDLE_CODE = 128 };

void et_samples_reset(const et_samples *samples)
{
    samples->state[0] = 0;
}

/* Moves the rows that the next window shares with the last one to its start. */
static void move_on(const et_samples *samples)
{
    const size_t rows = samples->length / samples->merge, gone = samples->hop / samples->merge;
    if (gone < rows) {
        uint8_t *to = samples->frames;
        const uint8_t *from = to + gone * samples->channels;
        for (const uint8_t *const end = to + rows * samples->channels; from != end;) {
            *to++ = *from++;
        }
    }
    samples->state[0] -= samples->hop;
}

static uint8_t to_byte(int32_t sum, uint8_t merge)
{
    const int32_t raised = sum + (int32_t)merge * (MIDDLE_CODE * FINE_CODES + FINE_CODES / 2);
    if (raised < 0 || raised >= (int32_t)merge * (256 * FINE_CODES)) {
        return raised < 0 ? 0 : 255;
    }
    const uint16_t steps = (uint16_t)((uint32_t)raised / FINE_CODES);
    return (uint8_t)(merge == 1 ? steps : steps / merge);
}

int et_samples_put(const et_samples *samples, size_t channel, int16_t code)
{
    int32_t *const seen = samples->state, *const sum = seen + 1 + channel;
    const uint8_t merge = samples->merge;
    if (*seen == samples->length) {
        move_on(samples);
    }
    /* Rows line up with the window's end, so its first few samples may go unused. */
    const int32_t used = merge == 1 ? *seen : *seen - samples->length % merge;
    if (used >= 0) {
        const size_t row = merge == 1 ? (size_t)used : (size_t)used / merge;
        const size_t phase = (size_t)used - row * merge;
        *sum = phase ? *sum + code : code;
        if (phase + 1 == merge) {
            samples->frames[row * samples->channels + channel] = to_byte(*sum, merge);
        }
    }
    return channel + 1 == samples->channels && ++*seen == samples->length ? ET_OK : ET_WAITING;
}
