/* The loops of int8 convolutions, for either way of rescaling a sum. Every version gives the same
 * codes. The file that includes this one first defines:
 *
 *     rescaling                        what one filter needs to turn a sum into a code
 *     first_sum(layer, filter)         what its sum starts from
 *     rescaling_of(layer, filter)
 *     to_code(sum, rescaling)          which must not fall as the sum rises
 */
#include "et_dot.h"
#include "et_maps.h"

/* Depthwise. The weights are [tap][channel], like the map, so in a run of neighbouring taps both
 * advance by the channels. A run is a row of the patch or, if the map has one column, as many rows
 * as lie together in the strip. */
typedef struct {
    const uint8_t *input, *strip_end;
    et_address weight;
    size_t strip, input_step, weight_step; /* these and the spans count values */
    size_t first_span, later_span;
    uint_fast8_t count;
} runs;

static inline void find_runs(const et_sliding *window, const et_patch *patch, const uint8_t *input,
                             et_address weight, runs *found)
{
    const size_t channels = window->channels, line = window->columns * channels;
    found->input = input + patch->first_row * line + patch->first_column * channels;
    found->strip = window->input_rows_held * line;
    found->strip_end = input + found->strip;
    found->weight = weight + (et_size)((size_t)patch->above * window->kernel_columns + patch->left) * channels;
    if (window->columns == 1 && window->kernel_columns == 1) {
        const size_t room = window->input_rows_held - patch->first_row;
        const size_t together = patch->rows < room ? patch->rows : room;
        found->first_span = found->input_step = found->weight_step = together * channels;
        found->later_span = (patch->rows - together) * channels;
        found->count = together < patch->rows ? 2 : 1;
    } else {
        found->first_span = found->later_span = patch->columns * channels;
        found->input_step = line;
        found->weight_step = window->kernel_columns * channels;
        found->count = patch->rows;
    }
}

static inline const uint8_t *next_run(const runs *found, const uint8_t *input)
{
    const size_t left = (size_t)(found->strip_end - input);
    return found->input_step < left ? input + found->input_step : input - (found->strip - found->input_step);
}

/* The sum of one filter's weights whose taps lie outside the map. */
static int32_t weight_outside(const et_sliding *window, const et_patch *patch, et_address weight)
{
    int32_t sum = 0;
    for (uint8_t row = 0; row < window->kernel_rows; row++) {
        for (uint8_t column = 0; column < window->kernel_columns; column++) {
            if ((uint8_t)(row - patch->above) >= patch->rows || (uint8_t)(column - patch->left) >= patch->columns) {
                sum += ET_I8(weight);
            }
            weight += window->channels;
        }
    }
    return sum;
}

#ifdef ET_DOT_PAIRS

/* Four channels at once, a byte of each word apiece. */
static inline void depthwise_four(const et_layer *layer, const runs *found, size_t channels,
                                  size_t n, uint8_t *made)
{
    int32_t a = first_sum(layer, n), b = first_sum(layer, n + 1);
    int32_t c = first_sum(layer, n + 2), d = first_sum(layer, n + 3);
    const uint8_t *input = found->input + n;
    et_address weight = found->weight + n;
    size_t at = found->first_span;
    for (uint_fast8_t left = found->count;; at = found->later_span) {
        uint32_t codes, weights, wide_codes, wide_weights;
        /* The step comes from memory, as there is no register left for it. */
        __asm__("1:\n\tldr %[codes], %[step]\n\tsubs %[at], %[at], %[codes]\n\t"
                "ldr %[codes], [%[input], %[at]]\n\tldr %[weights], [%[weight], %[at]]\n\t"
                "uxtb16 %[wide_codes], %[codes]\n\tsxtb16 %[wide_weights], %[weights]\n\t"
                "smlabb %[a], %[wide_codes], %[wide_weights], %[a]\n\t"
                "smlatt %[c], %[wide_codes], %[wide_weights], %[c]\n\t"
                "uxtb16 %[codes], %[codes], ror #8\n\tsxtb16 %[weights], %[weights], ror #8\n\t"
                "smlabb %[b], %[codes], %[weights], %[b]\n\tsmlatt %[d], %[codes], %[weights], %[d]\n\t"
                "bne 1b"
                : [a] "+r"(a), [b] "+r"(b), [c] "+r"(c), [d] "+r"(d), [at] "+r"(at),
                  [codes] "=&r"(codes), [weights] "=&r"(weights), [wide_codes] "=&r"(wide_codes),
                  [wide_weights] "=&r"(wide_weights)
                : [input] "r"(input), [weight] "r"(weight), [step] "m"(channels)
                : "cc", "memory");
        if (!--left) {
            break;
        }
        input = next_run(found, input);
        weight += found->weight_step;
    }
    const uint8_t codes[4] = {
        to_code(a, rescaling_of(layer, n)), to_code(b, rescaling_of(layer, n + 1)),
        to_code(c, rescaling_of(layer, n + 2)), to_code(d, rescaling_of(layer, n + 3)),
    };
    made[n] = codes[0], made[n + 1] = codes[1], made[n + 2] = codes[2], made[n + 3] = codes[3];
}

#endif

static inline int32_t depthwise_sum(int32_t sum, const runs *found, size_t channels, size_t n)
{
    const uint8_t *input = found->input + n;
    et_address weight = found->weight + n;
    size_t span = found->first_span;
    for (uint_fast8_t left = found->count;; span = found->later_span) {
        sum = et_dot_strided(sum, weight, input, channels, span);
        if (!--left) {
            return sum;
        }
        input = next_run(found, input);
        weight += found->weight_step;
    }
}

/* One position. Kept apart from the loops around it, which would take its registers. */
static ET_APART void depthwise_at(const et_sliding *window, const et_layer *given, const et_patch *patch,
                                  uint8_t outside, const uint8_t *input, uint8_t *made)
{
    const et_layer copy = *given, *const layer = &copy; /* which no store can change */
    const size_t channels = window->channels;
    const int is_cut = outside && (patch->rows < window->kernel_rows || patch->columns < window->kernel_columns);
    runs found;
    find_runs(window, patch, input, layer->weight, &found);
    size_t n = 0;
#ifdef ET_DOT_PAIRS
    for (; !is_cut && n + 4 <= channels; n += 4) {
        depthwise_four(layer, &found, channels, n, made);
    }
#endif
    for (; n < channels; n++) {
        int32_t sum = first_sum(layer, n);
        if (is_cut) {
            sum += outside * weight_outside(window, patch, layer->weight + n);
        }
        made[n] = to_code(depthwise_sum(sum, &found, channels, n), rescaling_of(layer, n));
    }
}

static inline void depthwise(const et_sliding *window, const et_layer *layer, uint8_t outside,
                             const uint8_t *input, uint8_t *output, size_t first, size_t end)
{
    const size_t channels = window->channels;
    for (size_t row = first; row < end; row++) {
        uint8_t *made = output + et_held(row, window->output_rows_held) * window->output_columns * channels;
        et_patch patch;
        et_place_rows(window, row, &patch);
        for (size_t column = 0; column < window->output_columns; column++, made += channels) {
            et_place_columns(window, column, &patch);
            depthwise_at(window, layer, &patch, outside, input, made);
        }
    }
}

#ifdef ET_DOT_PAIRS

/* Wide: four positions share the loading of each weight, and of its index if it has one. */

static inline void store_four(const et_layer *layer, size_t filter, const int32_t sums[4],
                              int is_pooled, uint8_t *made)
{
    const rescaling own = rescaling_of(layer, filter);
    const size_t step = layer->outputs;
    if (is_pooled) {
        const int32_t upper = sums[0] > sums[1] ? sums[0] : sums[1];
        const int32_t lower = sums[2] > sums[3] ? sums[2] : sums[3];
        *made = to_code(upper > lower ? upper : lower, own);
    } else {
        made[0] = to_code(sums[0], own);
        made[step] = to_code(sums[1], own);
        made[2 * step] = to_code(sums[2], own);
        made[3 * step] = to_code(sums[3], own);
    }
}

static ET_APART void dense_four(const et_layer *given, const uint8_t *lanes, int is_pooled, uint8_t *made)
{
    const et_layer copy = *given, *const layer = &copy;
    et_address weight = layer->weight;
    for (size_t filter = 0; filter < layer->outputs; filter++) {
        int32_t sums[4];
        sums[0] = sums[1] = sums[2] = sums[3] = first_sum(layer, filter);
        weight = et_dot_dense_four(sums, weight, lanes, layer->inputs);
        store_four(layer, filter, sums, is_pooled, made + filter);
    }
}

static ET_APART void sparse_four(const et_layer *given, const uint8_t *lanes, int is_pooled, uint8_t *made)
{
    const et_layer copy = *given, *const layer = &copy;
    et_address weight = layer->weight, index = layer->index, count = layer->count;
    for (size_t filter = 0; filter < layer->outputs; filter++) {
        int32_t sums[4];
        size_t start = 0;
        sums[0] = sums[1] = sums[2] = sums[3] = first_sum(layer, filter);
        do {
            et_dot_sparse_four(sums, &weight, &index, lanes + 4 * start, *count++);
        } while ((start += ET_TILE) < layer->inputs);
        store_four(layer, filter, sums, is_pooled, made + filter);
    }
}

#endif

static inline void wide_conv(const et_sliding *window, const et_layer *layer, uint8_t outside,
                             const uint8_t *input, uint8_t *output, size_t first, size_t end,
                             et_int8_layer *apply, uint8_t *scratch)
{
#ifdef ET_DOT_PAIRS
    const size_t columns = window->output_columns, filters = layer->outputs;
    const int is_pooled = window->pool > 1;
    const size_t count = (end - first) * columns, step = is_pooled ? 1 : 4;
    uint8_t *const lanes = scratch + layer->inputs + (-(uintptr_t)(scratch + layer->inputs) & 3);
    uint8_t *const made = output + et_held(first, window->output_rows_held) * columns * filters;
    for (size_t next = 0; next < count; next += step) {
        /* The last four may overlap those before them, but one position alone is quicker alone. */
        const int is_alone = !is_pooled && (count < 4 || next + 1 == count);
        const size_t start = is_alone || next + step <= count ? next : count - 4;
        for (size_t lane = 0; lane < (is_alone ? count - next : 4); lane++) {
            const size_t position = is_pooled ? start : start + lane;
            const size_t row = first + position / columns, column = position % columns;
            et_patch patch;
            et_place_rows(window, is_pooled ? 2 * row + lane / 2 : row, &patch);
            et_place_columns(window, is_pooled ? 2 * column + lane % 2 : column, &patch);
            const uint8_t *const values = et_int8_patch(window, &patch, input, outside, scratch);
            if (is_alone) {
                apply(layer, values, made + position * filters);
            } else {
                (layer->count ? et_interleave : et_widen)(values, layer->inputs, lane, lanes);
            }
        }
        if (!is_alone) {
            (layer->count ? sparse_four : dense_four)(layer, lanes, is_pooled, made + start * filters);
        }
    }
#else
    et_int8_conv(window, layer, outside, input, output, first, end, apply, scratch);
#endif
}
