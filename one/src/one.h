/* Written by edgetrain 0.1.0: a 6-3 network with 7 weights, which learns.
 * It may go into any firmware, open or closed. The functions share one static working memory, so
 * call them from one thread at a time. */
#ifndef ONE_MODEL_H
#define ONE_MODEL_H

#include "et.h"
#include "et_storage.h"

#define ONE_INPUTS 6
#define ONE_OUTPUTS 3
#define ONE_FLASH_BYTES 144
#ifndef ESP8266
#define ONE_RAM_BYTES 96
#else /* which copies constant tables into RAM */
#define ONE_RAM_BYTES 240
#endif
#define ONE_HASH 0x7b19d782UL

#ifdef __cplusplus
extern "C" {
#endif

/* Takes values in the data's own units, and gives predictions in the targets' units.
 * Returns 0, or a negative ET_ERROR. */
int one_predict(const float input[ONE_INPUTS], float output[ONE_OUTPUTS]);

/* The name of a class, or "" if there is none. On AVR it lasts until the next call. */
const char *one_label(int index);

/* The same prediction in three steps, with no array of inputs. Set every input before each run. */
int one_set_input(size_t index, float value);
int one_run(void);
void one_get_outputs(float output[ONE_OUTPUTS]);

#define ONE_TRAINABLE 1
#define ONE_STATE_BYTES 56u
#define ONE_IDENTITY 0xcadfb1feUL /* of all that learning cannot change */

/* Learns one sample. Returns 0,
 * or a negative ET_ERROR, and then nothing was learnt. */
int one_learn(const float input[ONE_INPUTS], const float *target);

/* The same for the sample that was last set or predicted, once. Pass 0 as the label. */
int one_teach(int label, const float *target);

/* Of the last sample learnt, beforehand: the mean squared miss, in deviations. */
float one_loss(void);

/* Returns to the model as it was exported. What was saved stays until the next save. */
void one_factory_reset(void);

/* A save that is cut short leaves the one before. Loading gives ET_ERROR_STATE if there is none.
 * Models may share a storage: load each of them before any saves. */
int one_save(const et_storage *storage);
int one_load(const et_storage *storage);

/* The state, in pieces of any size. From the first write to the commit the model neither runs nor
 * learns. A state that the commit refuses gives way to the factory's. */
int one_read_state(size_t offset, void *bytes, size_t count);
int one_write_state(size_t offset, const void *bytes, size_t count);
int one_commit_state(void);

#ifdef __cplusplus
}
#endif

#endif
