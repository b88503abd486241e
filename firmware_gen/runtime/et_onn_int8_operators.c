#include "et_onn_int8.h"

typedef int32_t onn_term;
#include "et_onn_median.h"

#define CURVE_BYTES 130u

static int32_t psi(unsigned nodal, et_address curve, int32_t w, int32_t y)
{
    if (nodal == CUBIC || nodal == CHIRP) {
        const int32_t square = y * y >> 12;
        y = nodal == CHIRP ? square : square * y >> 12;
    }
    if (nodal <= CUBIC) {
        return w * y;
    }
    const int32_t place = w * y + ((int32_t)1 << 19);
    curve += 2 * (size_t)(place >> 14);
    const int32_t low = ET_I16(curve), high = ET_I16(curve + 2);
    const int32_t value = low + ((high - low) * (place & 16383) >> 14);
    return nodal == SINC ? w * value : value;
}

int32_t et_onn_int8_operators(const et_onn_int8 *network, const et_onn_int8_layer *layer,
                              const int16_t *window, size_t column, et_address weight, unsigned set)
{
    const size_t inputs = layer->inputs, used = ET_ONN_KERNEL_ROWS(layer) * inputs;
    const et_address curve = set < 32u ? layer->curves : layer->curves + set / 32u * CURVE_BYTES;
    const unsigned nodal = set % 32u % NODALS, is_median = set % 32u >= FIRST_MEDIAN_SET;
    int32_t sum = 0;
    for (size_t c = 0; c < inputs; c++) {
        int taps = 0;
        for (size_t first = 0; first < layer->kernel * column; first += column) {
            for (size_t at = first + c; at < first + used; at += inputs) {
                const size_t swapped = (at + 1) & 2 ? at ^ 3 : at;
                const int32_t value = psi(nodal, curve, ET_I8(weight + swapped), window[at]);
                if (is_median) {
                    network->window[taps++] = value;
                } else {
                    sum += value;
                }
            }
        }
        if (taps) {
            sum += median(network->window, taps);
        }
    }
    return sum;
}
