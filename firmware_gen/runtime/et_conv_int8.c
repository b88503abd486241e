#include "et_maps.h"

void et_int8_conv(const et_sliding *window, const et_layer *layer, uint8_t outside,
                  const uint8_t *input, uint8_t *output, size_t first, size_t end,
                  void (*apply)(const et_layer *, const uint8_t *, void *), uint8_t *scratch)
{
    const size_t filters = layer->outputs, pool = window->pool;
    uint8_t *const rival = scratch + layer->inputs;
    for (size_t row = first * pool; row < end * pool; row++) {
        const size_t made = (row >> (pool - 1)) % window->output_rows_held;
        uint8_t *const line = output + made * window->output_columns * filters;
        et_patch patch;
        et_place_rows(window, row, &patch);
        for (size_t column = 0; column < window->output_columns * pool; column++) {
            uint8_t *const kept = line + (column >> (pool - 1)) * filters;
            const int has_rival = ((row | column) & (pool - 1)) != 0;
            et_place_columns(window, column, &patch);
            et_gather(window, &patch, input, 1, outside, scratch);
            apply(layer, scratch, has_rival ? rival : kept);
            for (size_t n = 0; has_rival && n < filters; n++) {
                kept[n] = rival[n] > kept[n] ? rival[n] : kept[n];
            }
        }
    }
}

/* One filter's sum. `input` is its channel of the map's first column in the patch. */
static int32_t depthwise_sum(const et_sliding *window, const et_patch *patch, et_address weight,
                             uint8_t outside, const uint8_t *input)
{
    const size_t step = window->channels, line = window->columns * step;
    int32_t sum = 0;
    if (outside) { /* as if every tap lay outside; those inside then add their difference */
        for (size_t n = (size_t)window->kernel_rows * window->kernel_columns; n;) {
            sum += ET_I8(weight + --n) * outside;
        }
    }
    weight += (size_t)patch->above * window->kernel_columns + patch->left;
    for (size_t n = patch->rows, row = patch->first_row; n; n--) {
        const uint8_t *const from = input + row * line;
        for (size_t tap = 0; tap < patch->columns; tap++) {
            sum += ET_I8(weight + tap) * (from[tap * step] - outside);
        }
        weight += window->kernel_columns;
        row = row + 1 < window->input_rows_held ? row + 1 : 0;
    }
    return sum;
}

void et_int8_depthwise(const et_sliding *window, const et_layer *layer, uint8_t outside,
                       const uint8_t *input, uint8_t *output, size_t first, size_t end)
{
    const size_t channels = window->channels;
    for (size_t row = first; row < end; row++) {
        uint8_t *made = output + row % window->output_rows_held * window->output_columns * channels;
        et_patch patch;
        et_place_rows(window, row, &patch);
        for (size_t column = 0; column < window->output_columns; column++) {
            et_address weight = layer->weight;
            et_place_columns(window, column, &patch);
            for (size_t n = 0; n < channels; n++, weight += layer->inputs) {
                const uint8_t *const own = input + patch.first_column * channels + n;
                int32_t sum = depthwise_sum(window, &patch, weight, outside, own);
                sum = (sum >> ET_U8(layer->shift + n)) + ET_I16(layer->bias + 2 * n);
                *made++ = (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
            }
        }
    }
}
