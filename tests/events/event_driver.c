/* Reads samples of floats, and writes an int16 for each window: its event, or -1. */
#include <stdio.h>

#include "model.h"

int main(void)
{
    float sample[MODEL_CHANNELS];
    while (fread(sample, sizeof sample, 1, stdin) == 1) {
#ifdef WHOLE_NUMBERS
        int16_t codes[2] = {(int16_t)(sample[0] * 100), (int16_t)(sample[1] * 100)}, sums[3];
        const int result = model_push_int8(codes, sums);
#else
        float output[MODEL_OUTPUTS];
        const int result = model_push(sample, output);
#endif
        const int event = model_event();
        const int16_t written = (int16_t)(event == ET_WAITING ? -1 : event);
        if (model_event() != ET_WAITING || (result < 0 && event != ET_WAITING)) {
            return 1;
        }
        fwrite(&written, sizeof written, result >= 0, stdout);
    }
    return 0;
}
