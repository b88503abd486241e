/* Written by edgetrain 0.1.0: a 10-3 network with 12 weights, which learns.
 * It may go into any firmware, open or closed. The functions share one static working memory, so
 * call them from one thread at a time. */
#ifndef TWO_MODEL_H
#define TWO_MODEL_H

#include "et_window.h"
#include "et_storage.h"

#define TWO_INPUTS 32
#define TWO_OUTPUTS 3
#define TWO_CHANNELS 2
#define TWO_WINDOW 16 /* samples; the inputs are these, oldest first */
#define TWO_HOP 4
#define TWO_FLASH_BYTES 217
#ifndef ESP8266
#define TWO_RAM_BYTES 192
#else /* which copies constant tables into RAM */
#define TWO_RAM_BYTES 409
#endif
#define TWO_HASH 0x6c3a38afUL

/* The classes' indices. */
#define TWO_CLASS_C0 0
#define TWO_CLASS_C1 1
#define TWO_CLASS_C2 2

/* The channels, in order:
 * 0 "#1", offset 0.0e+00, scale 1.0e+02
 * 1 "#2", offset 0.0e+00, scale 1.0e+02
 */

#ifdef __cplusplus
extern "C" {
#endif

/* Takes values in the data's own units, and gives class probabilities.
 * Returns the class index, or a negative ET_ERROR. */
int two_predict(const float input[TWO_INPUTS], float output[TWO_OUTPUTS]);

/* Takes one sample as it arrives. Returns ET_WAITING until a window is complete, and then what
 * two_predict would. After a pause in the samples, start afresh with two_reset. */
int two_push(const float sample[TWO_CHANNELS], float output[TWO_OUTPUTS]);
void two_reset(void);

/* The name of a class, or "" if there is none. On AVR it lasts until the next call. */
const char *two_label(int index);

/* The same prediction in three steps, with no array of inputs. Set every input, in order, before each run. */
int two_set_input(size_t index, float value);
int two_run(void);
void two_get_outputs(float output[TWO_OUTPUTS]);

#define TWO_TRAINABLE 1
#define TWO_STATE_BYTES 72u
#define TWO_IDENTITY 0x7ef54278UL /* of all that learning cannot change */

/* Learns one sample. Returns the class that it predicted beforehand,
 * or a negative ET_ERROR, and then nothing was learnt. */
int two_learn(const float input[TWO_INPUTS], int label);

/* The same for the sample that was last set, pushed or predicted, once. Pass NULL as the target. */
int two_teach(int label, const float *target);

/* Of the last sample learnt, beforehand: cross-entropy. */
float two_loss(void);

/* Returns to the model as it was exported. What was saved stays until the next save. */
void two_factory_reset(void);

/* A save that is cut short leaves the one before. Loading gives ET_ERROR_STATE if there is none.
 * Models may share a storage: load each of them before any saves. */
int two_save(const et_storage *storage);
int two_load(const et_storage *storage);

/* The state, in pieces of any size. From the first write to the commit the model neither runs nor
 * learns. A state that the commit refuses gives way to the factory's. */
int two_read_state(size_t offset, void *bytes, size_t count);
int two_write_state(size_t offset, const void *bytes, size_t count);
int two_commit_state(void);

#ifdef __cplusplus
}
#endif

#endif
