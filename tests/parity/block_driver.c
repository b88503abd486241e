/* Pushes int16 samples in blocks of the sizes that its arguments give, in turn. Size 0 is one
 * sample through model_push. For each result it writes the samples so far and the outputs. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

int main(int count, char **sizes)
{
    static int16_t block[20000];
    float row[1 + MODEL_OUTPUTS] = {0};
    for (int turn = 0;; turn++) {
        const size_t size = (size_t)atoi(sizes[1 + turn % (count - 1)]);
        const size_t got = fread(block, sizeof *block, size ? size : 1, stdin);
        const float sample = block[0];
        if (!got) {
            return 0;
        }
        row[0] += (float)got;
        if ((size ? model_push_block(block, got, row + 1) : model_push(&sample, row + 1)) >= 0) {
            fwrite(row, sizeof row, 1, stdout);
        }
    }
}
