/* Streams a picture through the model, and never holds it. */
#include "app.h"
#include "model.h"

static int read_row(void *context, size_t y, float *row)
{
    (void)context;
    (void)y;
    app_charge(APP_NETWORK);
    for (size_t n = 0; n < MODEL_WIDTH * MODEL_INPUT_CHANNELS; n++) {
        row[n] = app_next_value();
    }
    app_start();
    return link_is_abandoned() ? ET_ERROR_INDEX : ET_OK;
}

static int write_row(void *context, size_t y, const float *row)
{
    (void)context;
    (void)y;
    app_charge(APP_NETWORK);
    link_write(row, sizeof *row * MODEL_WIDTH * MODEL_OUTPUT_CHANNELS);
    app_start();
    return ET_OK;
}

int app_serve(uint8_t kind)
{
    const et_onn_rows rows = {read_row, write_row, 0};
    if (kind != APP_PREDICT) {
        return 0;
    }
    app_begin_sample();
    app_start();
    const int status = model_predict_rows(&rows);
    app_charge(APP_NETWORK);
    app_write_result(status);
    return 1;
}
