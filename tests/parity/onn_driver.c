/* Reads pictures from standard input, and writes each one's status (int) and output. */
#include <stdio.h>
#include <string.h>

#include "model.h"

static float input[MODEL_INPUTS], output[MODEL_OUTPUTS];

static int read_two_rows(void *context, size_t y, float *row)
{
    (void)context;
    memset(row, 0, sizeof *row * MODEL_WIDTH * MODEL_INPUT_CHANNELS);
    return y < 2 && MODEL_HEIGHT > 1 ? ET_OK : -77;
}

static int ignore_row(void *context, size_t y, const float *row)
{
    (void)context;
    (void)y;
    (void)row;
    return ET_OK;
}

int main(void)
{
    const et_onn_rows broken_camera = {read_two_rows, ignore_row, NULL};
    if (model_predict_rows(&broken_camera) != -77 || *model_label(0)) {
        return 1;
    }
    while (fread(input, sizeof input, 1, stdin)) {
        const int status = model_predict(input, output);
        fwrite(&status, sizeof status, 1, stdout);
        fwrite(output, sizeof output, 1, stdout);
#if MODEL_OUTPUTS <= MODEL_INPUTS
        if (!status && (model_predict(input, input) || memcmp(input, output, sizeof output))) {
            return 2;
        }
#endif
    }
    return 0;
}
