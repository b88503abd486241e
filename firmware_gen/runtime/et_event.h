/* From a classifier's answers to single events. Only et_event_float.c uses floating point.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_EVENT_H
#define ET_EVENT_H

#include "et_window.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A level is a probability in 255ths. A class fires when its smoothed level reaches its threshold.
 * Then nothing fires during the lock-out, and that class not until its level has fallen below half
 * its threshold. */
typedef struct {
    uint16_t *state;      /* three numbers, and one for each class; zeros are a fresh start */
    et_address threshold; /* a uint8 level for each class; 0 for one that never fires */
    uint16_t classes;
    uint16_t lockout;  /* windows */
    uint8_t smoothing; /* how much of the level so far stays at each window, in 256ths */
} et_decision;

/* et_event.c. For each window, give every class its level and then decide. */
void et_decision_reset(const et_decision *decision);
void et_put_level(const et_decision *decision, size_t index, uint8_t level);
void et_decide(const et_decision *decision);

/* Both steps, from an int8 model's last sums. A sum that is 65536 / gain lower is half as likely. */
void et_decide_by_sums(const et_decision *decision, const int16_t *sums, uint16_t gain);

/* The class that fired last, if it has not been taken yet; else ET_WAITING. */
int et_take_event(uint16_t *state);

/* et_event_float.c: both steps, from probabilities. */
void et_decide_by_outputs(const et_decision *decision, const float *outputs);

#ifdef __cplusplus
}
#endif

#endif
