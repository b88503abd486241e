/* Reads samples of floats, and for each finished window writes the result and the outputs. */
#include <stdio.h>

#include "model.h"

int main(void)
{
    float sample[MODEL_CHANNELS], row[1 + MODEL_OUTPUTS];
    while (fread(sample, sizeof sample, 1, stdin) == 1) {
        const int result = model_push(sample, row + 1);
        if (result != ET_WAITING) {
            row[0] = (float)result;
            fwrite(row, sizeof row, 1, stdout);
        }
    }
    return 0;
}
