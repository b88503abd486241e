#include "et_onn.h"

#include <math.h>

typedef float onn_term;
#include "et_onn_median.h"

static float psi(const et_onn *network, unsigned nodal, float w, float y)
{
    switch (nodal) {
    case CUBIC:
        return network->k_cubic * w * y * y * y;
    case SINE:
        return sinf(network->k_sine * w * y);
    case EXP:
        return expf(w * y) - 1.0f;
    case SINH:
        return sinhf(network->k_sinh * w * y);
    case SINC:
        y = y * y > 1e-24f ? y : 1e-12f;
        return network->k_sinc_amplitude * sinf(network->k_sinc * w * y) / y;
    case CHIRP:
        return sinf(network->k_chirp * w * y * y);
    default:
        return w * y;
    }
}

void et_onn_operators(const et_onn *network, const et_onn_layer *layer,
                      const et_onn_window *window, et_address weight, unsigned set,
                      float sums[ET_ONN_RUN])
{
    const size_t kernel = layer->kernel, inputs = layer->inputs;
    const unsigned nodal = set % NODALS;
    for (size_t n = 0; n < ET_ONN_RUN; n++) {
        float sum = 0.0f;
        for (size_t c = 0; c < inputs; c++) {
            et_address at = weight + 4 * c;
            int taps = 0;
            for (size_t r = 0; r < ET_ONN_KERNEL_ROWS(layer); r++) {
                for (size_t t = 0; t < kernel; t++, at += 4 * inputs) {
                    const float y = window->rows[r][window->columns[n + t] + c];
                    const float value = psi(network, nodal, ET_F32(at), y);
                    if (set < FIRST_MEDIAN_SET) {
                        sum += value;
                    } else {
                        network->window[taps++] = value;
                    }
                }
            }
            if (taps) {
                sum += median(network->window, taps);
            }
        }
        sums[n] = sum;
    }
}
