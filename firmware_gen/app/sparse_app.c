/* Answers a row with the class or status (int16), the outputs, and the label with its NUL.
 * Values go in as they arrive, since a row of floats may be larger than the chip's RAM. */
#include "app.h"
#include "model.h"

static float output[MODEL_OUTPUTS];

void app_predict(void)
{
    int16_t result = ET_OK;
    for (size_t n = 0; n < MODEL_INPUTS; n++) {
        const float value = app_receive();
        app_start();
        const int status = model_set_input(n, value);
        app_charge(APP_CONVERSION);
        if (status != ET_OK) {
            result = (int16_t)status;
        }
    }
    if (result == ET_OK) {
        app_start();
        result = (int16_t)model_run();
        app_charge(APP_NETWORK);
        app_start();
        model_get_outputs(output);
        app_charge(APP_CONVERSION);
    }
    app_send(&result, sizeof result);
    app_send(output, sizeof output);
    const char *label = model_label(result);
    do {
        port_write((uint8_t)*label);
    } while (*label++);
}
