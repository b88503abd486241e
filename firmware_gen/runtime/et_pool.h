/* Pools: the largest or the mean of each channel, over the part of a patch inside the map. */
#ifndef ET_POOL_H
#define ET_POOL_H

#include "et_maps.h"

/* The same loops serve both kinds of number. MEAN divides `kept` by `count`. */
#define ET_DEFINE_POOL(name, value_type, sum_type, MEAN)                                          \
    static inline void name(const et_sliding *window, int is_mean, const value_type *input,       \
                            value_type *output, size_t first, size_t end)                         \
    {                                                                                             \
        const size_t channels = window->channels, line = window->columns * channels;              \
        for (size_t row = first; row < end; row++) {                                              \
            value_type *made =                                                                    \
                output + row % window->output_rows_held * window->output_columns * channels;      \
            et_patch patch;                                                                       \
            et_place_rows(window, row, &patch);                                                   \
            for (size_t column = 0; column < window->output_columns; column++) {                  \
                et_place_columns(window, column, &patch);                                         \
                const sum_type count = (sum_type)((size_t)patch.rows * patch.columns);            \
                const value_type *own = input + patch.first_column * channels;                    \
                for (size_t channel = 0; channel < channels; channel++, own++) {                  \
                    sum_type kept = is_mean ? 0 : own[patch.first_row * line];                    \
                    for (size_t n = patch.rows, held = patch.first_row; n; n--) {                 \
                        for (size_t tap = 0; tap < patch.columns; tap++) {                        \
                            const sum_type value = own[held * line + tap * channels];             \
                            kept = is_mean ? kept + value : value > kept ? value : kept;          \
                        }                                                                         \
                        held = held + 1 < window->input_rows_held ? held + 1 : 0;                 \
                    }                                                                             \
                    *made++ = (value_type)(is_mean ? (MEAN) : kept);                              \
                }                                                                                 \
            }                                                                                     \
        }                                                                                         \
    }

ET_DEFINE_POOL(et_int8_pool, uint8_t, uint32_t, (kept + count / 2) / count)
ET_DEFINE_POOL(et_float_pool, float, float, kept / count)

#endif
