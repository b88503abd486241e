/* Operational neural networks in whole numbers, row by row. edgetrain/onn/integers.py is the twin,
 * and explains the arithmetic. This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_ONN_INT8_H
#define ET_ONN_INT8_H

#include "et_onn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As et_onn_rows, with a byte for each value. */
typedef struct {
    int (*read)(void *context, size_t y, uint8_t *row);
    int (*write)(void *context, size_t y, const uint8_t *row);
    void *context;
} et_onn_rows_int8;

/* The rest is for generated code.
 *
 * Rows are kept as bytes. For ET_ONN_STRIP pixels at a time, what lies under their kernels is
 * spread into the strip: by column, then row, input and rising power, with a column in whole words.
 * So a window is one stretch of it, and all neurons share each power. */

#define ET_ONN_STRIP 16

typedef struct et_onn_int8 et_onn_int8;
typedef struct et_onn_int8_layer et_onn_int8_layer;

/* Gives one neuron's pooled sum for one window, whose columns are `column` values apart. */
typedef int32_t et_onn_int8_pool(const et_onn_int8 *network, const et_onn_int8_layer *layer,
                                 const int16_t *window, size_t column, et_address weight,
                                 unsigned set);

struct et_onn_int8_layer {
    et_address weight;     /* int8 per neuron and value of a window; each four as 0, 2, 1, 3 */
    et_address bias;       /* int32 per neuron */
    et_address multiplier; /* int32 per neuron */
    et_address set;        /* uint8 per neuron: its set, plus 32 times the number of its curve */
    et_address curves;     /* 65 int16 for each nodal function that is a table */
    et_onn_int8_pool *pool; /* for sets other than 0 and 7 */
    uint8_t *rows;          /* from here on, as in et_onn_layer */
    uint16_t width, received, done;
    uint8_t inputs, outputs, kernel, order, before;
};

struct et_onn_int8 {
    et_onn_int8_layer *layers;
    uint8_t *output;
    int32_t *window;
    int16_t *strip; /* aligned to a word */
    et_address tanh;
    uint16_t height, width, margin;
    uint8_t layer_count, pads_with_edge;
};

/* et_onn_int8.c */
int et_onn_int8_run(const et_onn_int8 *network, const et_onn_rows_int8 *rows);
int et_onn_int8_predict(const et_onn_int8 *network, const uint8_t *input, uint8_t *output);

/* et_onn_int8_operators.c */
et_onn_int8_pool et_onn_int8_operators;

#ifdef __cplusplus
}
#endif

#endif
