#include "et_onn.h"

#include <math.h>
#include <string.h>

#define MID_GREY 127.5f /* 0 inside the network, where black is -1 and white 1 */

/* An upsampled input is kept as it was made, and repeated as it is read. */
static unsigned halved(const et_onn_layer *layer)
{
    return layer->before == ET_ONN_UP;
}

static size_t row_length(const et_onn_layer *layer)
{
    return (size_t)((layer->width + halved(layer)) >> halved(layer)) * layer->inputs;
}

static float *kept_row(const et_onn_layer *layer, size_t number)
{
    const size_t kept = halved(layer) ? layer->kernel / 2u + 1u : layer->kernel;
    return layer->rows + number % kept * row_length(layer);
}

static int is_ready(const et_onn_layer *layer)
{
    return ((size_t)layer->done + layer->kernel - 1u) >> halved(layer) < layer->received;
}

static float held_within(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

void et_onn_polynomial(const et_onn *network, const et_onn_layer *layer,
                       const et_onn_window *window, et_address weight, unsigned set,
                       float sums[ET_ONN_RUN])
{
    float z0 = 0.0f, z1 = 0.0f, z2 = 0.0f, z3 = 0.0f;
    const size_t kernel = layer->kernel, inputs = layer->inputs, order = layer->order;
    (void)network;
    (void)set;
    for (size_t r = 0; r < kernel; r++) {
        for (size_t t = 0; t < kernel; t++) {
            const float *row = window->rows[r];
            const uint32_t *at = window->columns + t;
            const float *p0 = row + at[0], *p1 = row + at[1], *p2 = row + at[2], *p3 = row + at[3];
            for (size_t c = inputs; c; c--) {
                const float y0 = *p0++, y1 = *p1++, y2 = *p2++, y3 = *p3++;
                float w = ET_F32(weight);
                float h0 = w * y0, h1 = w * y1, h2 = w * y2, h3 = w * y3;
                weight += 4;
                for (size_t q = order - 1; q; q--, weight += 4) { /* Horner's rule */
                    w = ET_F32(weight);
                    h0 = (h0 + w) * y0;
                    h1 = (h1 + w) * y1;
                    h2 = (h2 + w) * y2;
                    h3 = (h3 + w) * y3;
                }
                z0 += h0;
                z1 += h1;
                z2 += h2;
                z3 += h3;
            }
        }
    }
    sums[0] = z0;
    sums[1] = z1;
    sums[2] = z2;
    sums[3] = z3;
}

/* Computes the layer's next row into `out`. With `down`, two calls share an `out` of half width. */
static void compute_row(const et_onn *network, const et_onn_layer *layer, float *out, unsigned down)
{
    const size_t kernel = layer->kernel, last = layer->width - 1u, width = last + 2u - kernel;
    const uint32_t neuron_bytes = (uint32_t)(kernel * kernel) * layer->inputs * layer->order * 4u;
    et_onn_window window;
    for (size_t r = 0; r < kernel; r++) {
        window.rows[r] = kept_row(layer, (layer->done + r) >> halved(layer));
    }
    for (size_t left = 0; left < width; left += ET_ONN_RUN) {
        for (size_t n = 0; n < kernel + ET_ONN_RUN - 1u; n++) {
            const size_t x = left + n < last ? left + n : last;
            window.columns[n] = (uint32_t)(x >> halved(layer)) * layer->inputs;
        }
        et_address weight = layer->weight;
        for (size_t neuron = 0; neuron < layer->outputs; neuron++, weight += neuron_bytes) {
            const unsigned set = ET_U8(layer->set + neuron);
            float sums[ET_ONN_RUN];
            layer->pool(network, layer, &window, weight, set, sums);
            for (size_t x = left; x < left + ET_ONN_RUN && x < width; x++) {
                const float z = sums[x - left] + ET_F32(layer->bias + 4 * neuron);
                const float a = set % 14u < 7u ? tanhf(z) : held_within(z * 0.1f, -1.0f, 1.0f);
                float *place = out + (x >> down) * layer->outputs + neuron;
                if (!((x | layer->done) & down) || a > *place) {
                    *place = a;
                }
            }
        }
    }
}

/* Gives the first layer the next row of the padded picture. */
static int feed(const et_onn *network, const et_onn_rows *rows)
{
    et_onn_layer *first = network->layers;
    const size_t number = first->received++, margin = network->margin, channels = first->inputs;
    const size_t start = margin * channels, end = start + network->width * channels;
    const size_t length = row_length(first);
    const int edge = network->pads_with_edge;
    float *row = kept_row(first, number);

    /* The edge that pads the top is read for the very first row, and repeated down to its place. */
    const int below_top = number > margin && number - margin < network->height;
    if (!below_top && number != (edge ? 0 : margin)) {
        if (edge) {
            memmove(row, kept_row(first, number - 1u), length * sizeof *row);
        } else {
            memset(row, 0, length * sizeof *row);
        }
        return ET_OK;
    }
    const int status = rows->read(rows->context, below_top ? number - margin : 0, row + start);
    if (status != ET_OK) {
        return status;
    }
    for (size_t n = start; n < end; n++) {
        if (!isfinite(row[n])) {
            return ET_ERROR_NOT_FINITE;
        }
        row[n] = (held_within(row[n], 0.0f, 255.0f) - MID_GREY) / MID_GREY;
    }
    for (size_t n = start; n-- > 0;) {
        row[n] = edge ? row[n + channels] : 0.0f;
    }
    for (size_t n = end; n < length; n++) {
        row[n] = edge ? row[n - channels] : 0.0f;
    }
    return ET_OK;
}

static int emit(const et_onn *network, et_onn_layer *last, const et_onn_rows *rows)
{
    compute_row(network, last, network->output, 0);
    for (size_t n = 0; n < (size_t)network->width * last->outputs; n++) {
        network->output[n] = MID_GREY * network->output[n] + MID_GREY;
    }
    return rows->write(rows->context, last->done++, network->output);
}

int et_onn_run(const et_onn *network, const et_onn_rows *rows)
{
    et_onn_layer *const first = network->layers, *const last = first + network->layer_count - 1;
    int status = ET_OK;
    for (et_onn_layer *layer = first; layer <= last; layer++) {
        layer->received = layer->done = 0;
    }
    while (status == ET_OK && last->done < network->height) {
        /* The deepest layer that can work goes first, so no row is replaced while it is needed. */
        et_onn_layer *layer = last;
        while (layer > first && !is_ready(layer)) {
            layer--;
        }
        if (!is_ready(layer)) {
            status = feed(network, rows);
        } else if (layer == last) {
            status = emit(network, last, rows);
        } else {
            et_onn_layer *next = layer + 1;
            const unsigned down = next->before == ET_ONN_DOWN;
            compute_row(network, layer, kept_row(next, next->received), down);
            layer->done++;
            next->received = (uint16_t)(layer->done >> down);
        }
    }
    return status;
}

typedef struct {
    const float *input;
    float *output;
    size_t input_length, output_length;
} whole_pictures;

static int read_whole(void *context, size_t y, float *row)
{
    const whole_pictures *pictures = (const whole_pictures *)context;
    memcpy(row, pictures->input + y * pictures->input_length, pictures->input_length * sizeof *row);
    return ET_OK;
}

static int write_whole(void *context, size_t y, const float *row)
{
    const whole_pictures *pictures = (const whole_pictures *)context;
    const size_t length = pictures->output_length;
    memcpy(pictures->output + y * length, row, length * sizeof *row);
    return ET_OK;
}

int et_onn_predict(const et_onn *network, const float *input, float *output)
{
    const et_onn_layer *first = network->layers, *last = first + network->layer_count - 1;
    const size_t width = network->width;
    whole_pictures pictures = {input, output, width * first->inputs, width * last->outputs};
    const et_onn_rows rows = {read_whole, write_whole, &pictures};
    return et_onn_run(network, &rows);
}
