/* Learning on the chip. Like the rest of the runtime, it works on memory that the caller owns.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_LEARN_H
#define ET_LEARN_H

#include "et.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ET_ERROR_LABEL (-4)     /* the model has no such class, or a regression got no target */
#define ET_ERROR_RANGE (-5)     /* the sample drives a value to 128 deviations or more */
#define ET_ERROR_NO_INPUTS (-6) /* no sample has been set since the last run or lesson */
#define ET_ERROR_STATE (-7)     /* the state is half written, damaged, foreign or not there */
#define ET_ERROR_STORAGE (-8)   /* the storage is too small, or failed */

/* The start of the learnt state. The layers, the replay rows and a CRC-32 follow it. */
typedef struct {
    uint32_t format;
    uint32_t identity; /* of all that the chip cannot change */
    uint32_t steps;    /* samples learnt */
    uint32_t random;
    float threshold; /* of an anomaly model */
} et_state;

enum { ET_ASLEEP, ET_READY, ET_HALF_WRITTEN };
enum { ET_NO_SAMPLE, ET_SAMPLE_SET, ET_SAMPLE_TAKEN }; /* taken: `values` starts with it */

/* What need not outlive a reset. All zeros at the start. */
typedef struct {
    float miss;         /* of the last lesson: the right class's probability, or the mean square */
    uint16_t bad_input; /* 1 + the index of an input that was refused and not set again */
    uint8_t phase;
    uint8_t sample;
} et_status;

#define ET_ANOMALY (ET_LOG_SOFTMAX + 1) /* a head that only a learner knows */

typedef struct {
    et_state *state;
    et_status *status;
    void *values;       /* a number per neuron, the first learnt layer's inputs first */
    void *errors;       /* four bytes per neuron, for two layers at a time */
    et_address factory; /* the state to start from */
    et_address layers;  /* four uint32 each: inputs, outputs, weights, offset in the state */
    et_outputs outputs;
    size_t state_bytes; /* a multiple of 4 */
    size_t replay_at;   /* offset in the state */
    size_t sums_at;     /* of the last layer, in `values` */
    size_t odd_at;      /* of the second layer's part of `errors` */
    uint32_t stage;     /* steps from one fall of the rate to the next, until it is `rate` */
    uint16_t first_rate, rate; /* in units of 2^-18 */
    uint16_t rewire_every;     /* steps from one rewiring of a neuron to its next; 0 for never */
    uint8_t depth;
    uint8_t replay_rows; /* per class; each costs a byte per input */
} et_learner;

/* et_learn_fixed.c: int16 weights in units of 2^-12, biases of 2^-10, and values of 2^-8.
 * et_learn_float.c: the same in floats. Both take their logic from et_learn_steps.h.
 *
 * set_inputs scales `count` of the data's values, from input `first` on.
 * take        is for the outputs of the last frozen layer.
 * run         returns the class.
 * learn       returns the class that it predicted beforehand. Only regression reads `target`.
 * commit      checks a state that was written, and returns to the factory's if it is unsound. */
int et_fixed_set_inputs(const et_inputs *inputs, size_t first, size_t count, const float *input,
                        void *values);
void et_fixed_take(const et_learner *net, const void *values, int is_int8);
int et_fixed_run(const et_learner *net);
void et_fixed_get_outputs(const et_learner *net, float *output);
int et_fixed_learn(const et_learner *net, int label, const float *target);
int et_fixed_commit(const et_learner *net);

int et_float_set_inputs(const et_inputs *inputs, size_t first, size_t count, const float *input,
                        void *values);
void et_float_take(const et_learner *net, const void *values, int is_int8);
int et_float_run(const et_learner *net);
void et_float_get_outputs(const et_learner *net, float *output);
int et_float_learn(const et_learner *net, int label, const float *target);
int et_float_commit(const et_learner *net);

/* et_learn.c: what is the same for both kinds of number. */
void et_factory_reset(const et_learner *net);
int et_wake(const et_learner *net); /* the first call of all copies the factory's state */
int et_note_input(et_status *status, size_t index, int result); /* returns `result` */
uint32_t et_add_to_crc32(uint32_t crc, const void *bytes, size_t count); /* as zlib's */
int et_seal(const et_learner *net); /* sets the state's CRC, and tells whether it was right */
int et_read_state(const et_learner *net, size_t offset, void *bytes, size_t count);
int et_write_state(const et_learner *net, size_t offset, const void *bytes, size_t count);
uint32_t et_draw(uint32_t *random);
uint16_t et_rate(const et_learner *net);
float et_loss(const et_learner *net);

#ifdef __cplusplus
}
#endif

#endif
