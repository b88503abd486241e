/* The loops over an int8 layer's neurons. The file that includes this one first defines
 * finish(layer, neuron, sum, output), which rescales a sum and stores it. */
#include "et_dot.h"

static inline void dense_layer(const et_layer *layer, const uint8_t *input, void *output)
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

static inline void sparse_layer(const et_layer *layer, const uint8_t *input, void *output)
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
