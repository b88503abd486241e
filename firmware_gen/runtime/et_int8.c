#include "et_dot.h"

/* Rescaling is a shift that rounds down: no multiplier, which an M0 or AVR would pay dearly for. */
static inline void finish(const et_layer *layer, size_t neuron, int32_t sum, void *output)
{
    uint_fast8_t shift = ET_U8(layer->shift + neuron);
#ifdef __AVR__ /* shifts a bit at a time, but moves whole bytes at once */
    for (; shift >= 8; shift = (uint_fast8_t)(shift - 8)) {
        sum >>= 8;
    }
#endif
    sum = (sum >> shift) + ET_I16(layer->bias + 2 * neuron);
    if (layer->is_last) {
        sum = sum < INT16_MIN ? INT16_MIN : sum > INT16_MAX ? INT16_MAX : sum;
        ((int16_t *)output)[neuron] = (int16_t)sum;
    } else {
        ((uint8_t *)output)[neuron] = (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
    }
}

void et_int8_dense(const et_layer *layer, const uint8_t *input, void *output)
{
    et_address weight = layer->weight;
    const size_t inputs = layer->inputs;
#ifdef ET_DOT_PAIRS
    for (size_t neuron = 0; neuron < layer->outputs; neuron += 2) {
        const size_t other = neuron + 1 < layer->outputs ? neuron + 1 : neuron;
        int32_t sums[2];
        et_dot_dense_pair(weight + neuron * inputs, weight + other * inputs, input, inputs, sums);
        for (size_t n = neuron; n <= other; n++) {
            finish(layer, n, sums[n - neuron], output);
        }
    }
#else
    for (size_t neuron = 0; neuron < layer->outputs; neuron++, weight += inputs) {
        finish(layer, neuron, et_dot_dense(weight, input, inputs), output);
    }
#endif
}

void et_int8_sparse(const et_layer *layer, const uint8_t *input, void *output)
{
    et_address weight = layer->weight, index = layer->index, count = layer->count;
    const size_t inputs = layer->inputs;
    for (size_t neuron = 0; neuron < layer->outputs; neuron++) {
        int32_t sum = 0;
        size_t start = 0;
        do {
            const uint_fast8_t links = ET_U8(count++);
            sum = et_dot_sparse(sum, weight, index, input + start, links);
            weight += links;
            index += links;
        } while ((start += ET_TILE) < inputs);
        finish(layer, neuron, sum, output);
    }
}

int et_int8_class(const int16_t *sums, size_t count)
{
    size_t best = 0;
    for (size_t n = 1; n < count; n++) {
        if (sums[n] > sums[best]) {
            best = n;
        }
    }
    return (int)best;
}

void et_int8_select(et_address column, size_t reads, const uint8_t *input, uint8_t *selected)
{
    for (; reads; reads--, column += 2) {
        *selected++ = input[ET_U16(column)];
    }
}
