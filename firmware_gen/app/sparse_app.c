/* Values go into the model as they arrive, since a row of floats may be larger than the RAM. */
#include "app.h"
#include "model.h"

static float output[MODEL_OUTPUTS];

int app_read_inputs(void)
{
    int result = ET_OK;
    app_begin_sample();
    for (size_t n = 0; n < MODEL_INPUTS; n++) {
        const float value = app_next_value();
        app_start();
        const int status = model_set_input(n, value);
        app_charge(APP_CONVERSION);
        if (status != ET_OK) {
            result = status;
        }
    }
    return link_is_abandoned() ? ET_ERROR_INDEX : result;
}

static void predict(void)
{
    int result = app_read_inputs();
    if (result == ET_OK) {
        app_start();
        result = model_run();
        app_charge(APP_NETWORK);
        app_start();
        model_get_outputs(output);
        app_charge(APP_CONVERSION);
    }
    link_write(output, sizeof output);
    app_write_result(result);
    for (const char *label = model_label(result); *label; label++) {
        link_write(label, 1);
    }
}

int app_serve(uint8_t kind)
{
    if (kind == APP_PREDICT) {
        predict();
        return 1;
    }
#ifdef MODEL_TRAINABLE
    return app_serve_learning(kind, output);
#else
    return 0;
#endif
}
