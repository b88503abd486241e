/* Learning what is normal, as a few states with a mean and a variance for each feature.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_STATES_H
#define ET_STATES_H

#include "et_learn.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ET_MEAN (-1) /* in place of a band: the channel's mean value */

/* What stands out most in a window. */
typedef struct {
    uint16_t channel;
    int16_t band;      /* from 0, the lowest frequencies; or ET_MEAN */
    uint8_t is_higher; /* than in the nearest normal state; else it is lower */
} et_cause;

/* et_states.c, after the pattern of et_learn.h. Here the learner's `depth` is the number of states,
 * `values` holds a byte for each feature, `errors` is eight bytes of room, and `layers` is three
 * floats: the mean deviations from the usual distance to the first threshold, the factor by which
 * each window below the threshold lowers it later, and the largest mean deviation that counts.
 * The features are each channel's mean, and then each channel's bands. */
int et_states_run(const et_learner *net);
void et_states_get_outputs(const et_learner *net, float *output);
int et_states_learn(const et_learner *net, int label, const float *target);
int et_states_commit(const et_learner *net);
void et_states_cause(const et_learner *net, size_t channels, et_cause *cause); /* of the last run */

#ifdef __cplusplus
}
#endif

#endif
