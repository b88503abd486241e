/* Streams a picture through the model, and never holds it. The board sets the pace: it sends 'R'
 * for the next input row, 'W' and an output row, or 'E' and the status (int16) at the end. */
#include "app.h"
#include "model.h"

static int read_row(void *context, size_t y, float *row)
{
    (void)context;
    (void)y;
    app_charge(APP_NETWORK);
    port_write('R');
    for (size_t n = 0; n < MODEL_WIDTH * MODEL_INPUT_CHANNELS; n++) {
        row[n] = app_receive();
    }
    app_start();
    return ET_OK;
}

static int write_row(void *context, size_t y, const float *row)
{
    (void)context;
    (void)y;
    app_charge(APP_NETWORK);
    port_write('W');
    app_send(row, sizeof *row * MODEL_WIDTH * MODEL_OUTPUT_CHANNELS);
    app_start();
    return ET_OK;
}

void app_predict(void)
{
    const et_onn_rows rows = {read_row, write_row, 0};
    app_start();
    const int16_t status = (int16_t)model_predict_rows(&rows);
    app_charge(APP_NETWORK);
    port_write('E');
    app_send(&status, sizeof status);
}
