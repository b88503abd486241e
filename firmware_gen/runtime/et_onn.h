/* Operational neural networks, row by row: memory grows with a picture's width, not its area.
 * A row holds pixel values from 0 to 255, with the channels of a pixel next to each other.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_ONN_H
#define ET_ONN_H

#include "et.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Where rows come from and go to: each once, from the top. Both functions return ET_OK, or a
 * negative status of your own, which ends the picture and is handed back. */
typedef struct {
    int (*read)(void *context, size_t y, float *row);
    int (*write)(void *context, size_t y, const float *row);
    void *context;
} et_onn_rows;

/* The rest is for generated code. */

#define ET_ONN_MAX_KERNEL 31
#define ET_ONN_RUN 4 /* neighbouring pixels that share each read of a weight */

enum { ET_ONN_NONE, ET_ONN_DOWN, ET_ONN_UP, ET_ONN_SIGNAL };
#define ET_ONN_KERNEL_ROWS(layer) ((layer)->before == ET_ONN_SIGNAL ? 1u : (size_t)(layer)->kernel)

typedef struct et_onn et_onn;
typedef struct et_onn_layer et_onn_layer;

/* Pixel `n` of the run reads, at tap (r, t), the values from rows[r] + columns[n + t]. */
typedef struct {
    const float *rows[ET_ONN_MAX_KERNEL];
    uint32_t columns[ET_ONN_MAX_KERNEL + ET_ONN_RUN - 1];
} et_onn_window;

/* Gives one neuron's pooled sums for a run of pixels. */
typedef void et_onn_pool(const et_onn *network, const et_onn_layer *layer,
                         const et_onn_window *window, et_address weight, unsigned set,
                         float sums[ET_ONN_RUN]);

struct et_onn_layer {
    et_address weight; /* float per neuron, kernel row, kernel column, input and falling power */
    et_address bias;   /* float per neuron */
    et_address set;    /* uint8 per neuron: 14 * pool + 7 * activation + nodal */
    et_onn_pool *pool;
    float *rows;    /* the latest input rows: `kernel`, or kernel / 2 + 1 of half the width */
    uint16_t width; /* of the input, after any upsampling */
    uint16_t received, done; /* rows in and out so far */
    uint8_t inputs, outputs, kernel, order;
    uint8_t before; /* how the layer before resamples into this one; or that all is one row */
};

struct et_onn {
    et_onn_layer *layers;
    float *output; /* one row */
    float *window; /* the taps of the largest median; else unused */
    float k_cubic, k_sine, k_sinh, k_sinc, k_sinc_amplitude, k_chirp; /* the nodal constants */
    uint16_t height, width;
    uint16_t margin; /* padding above and left of the picture */
    uint8_t layer_count;
    uint8_t pads_with_edge; /* else with mid-grey */
};

/* et_onn.c */
int et_onn_run(const et_onn *network, const et_onn_rows *rows);
int et_onn_predict(const et_onn *network, const float *input, float *output);
et_onn_pool et_onn_polynomial; /* sets 0 and 7, of any order */

/* et_onn_operators.c: every set, of order 1. Only a model that names it links its libm calls. */
et_onn_pool et_onn_operators;

#ifdef __cplusplus
}
#endif

#endif
