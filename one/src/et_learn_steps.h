/* A whole step of learning, for the kind of number that the including file defines. */
#include "et_learn_layers.h"

#define REPLAYS 2 /* stored rows that are learnt again with each new sample */

static size_t first_width(const et_learner *net)
{
    return (size_t)ET_U32(net->layers);
}

static number *sums_of(const et_learner *net)
{
    return (number *)net->values + net->sums_at;
}

int NAMED(set_inputs)(const et_inputs *inputs, size_t first, size_t count, const float *input,
                      void *all_values)
{
    const size_t stride = inputs->is_shared ? 0 : 4;
    et_address offset = inputs->offset + stride * first, scale = inputs->scale + stride * first;
    number *values = (number *)all_values + first;
    for (; count; count--, offset += stride, scale += stride) {
        const union {
            float value;
            uint32_t bits;
        } given = {*input++};
        if (given.bits << 1 >= UINT32_C(0xFF000000)) {
            return ET_ERROR_NOT_FINITE;
        }
        *values++ = from_float((given.value - ET_F32(offset)) * ET_F32(scale));
    }
    return ET_OK;
}

void NAMED(take)(const et_learner *net, const void *values, int is_int8)
{
    for (size_t n = first_width(net); n--;) {
        ((number *)net->values)[n] = is_int8 ? from_sixty_fourths(((const uint8_t *)values)[n])
                                             : from_float(((const float *)values)[n]);
    }
}

/* Returns the largest size among the hidden values. */
static uint32_t run_layers(const et_learner *net)
{
    number *values = (number *)net->values;
    for (uint32_t n = 0, peak = 0;;) {
        layer l;
        find_layer(net, (uint_fast8_t)n, &l);
        run_layer(&l, values, values + l.inputs);
        if (++n == net->depth) {
            return peak;
        }
        values += l.inputs;
        peak = rectify(values, l.outputs, peak);
    }
}

static int has_classes(const et_learner *net)
{
    return net->outputs.head == ET_SOFTMAX || net->outputs.head == ET_SIGMOID;
}

static size_t class_count(const et_learner *net)
{
    return has_classes(net) ? net->outputs.count : 1;
}

static int best_class(const et_learner *net)
{
    const number *const sums = sums_of(net);
    size_t best = 0;
    for (size_t n = 1; n < class_count(net); n++) {
        best = sums[n] > sums[best] ? n : best;
    }
    return (int)best;
}

int NAMED(run)(const et_learner *net)
{
    if (et_wake(net) != ET_OK) {
        return ET_ERROR_STATE;
    }
    (void)run_layers(net);
    return best_class(net);
}

static float copy_miss(const et_learner *net, size_t n)
{
    const float copy = to_float(sums_of(net)[n]) * ET_F32(net->outputs.scale);
    return copy - to_float(((const number *)net->values)[n]);
}

void NAMED(get_outputs)(const et_learner *net, float *output)
{
    if (net->outputs.head == ET_ANOMALY) {
        float squares = 0.0f;
        for (size_t n = 0; n < net->outputs.count; n++) {
            const float miss = copy_miss(net, n);
            squares += miss * miss;
        }
        *output = squares / net->state->threshold;
        return;
    }
    for (size_t n = 0; n < net->outputs.count; n++) {
        output[n] = to_float(sums_of(net)[n]);
    }
    et_get_outputs(&net->outputs, output, output);
}

/* The last layer's errors. Returns the right class's probability. */
static float class_errors(const et_learner *net, int label)
{
    error_cell *const errors = (error_cell *)net->errors;
#ifdef HAS_OWN_SOFTMAX
    if (net->outputs.head == ET_SOFTMAX) {
        const number *const sums = sums_of(net);
        return softmax_errors(&net->outputs, sums, sums[best_class(net)], label, &errors->sum);
    }
#endif
    NAMED(get_outputs)(net, &errors->real);
    const float right = errors[label].real;
    errors[label].real -= 1.0f;
    for (size_t n = 0; n < net->outputs.count; n++) {
        errors[n].sum = error_sum(errors[n].real);
    }
    return right;
}

/* The last layer's errors. `miss` gets the right class's probability, or the sum of squares. */
static int find_errors(const et_learner *net, int label, const float *target, float *miss)
{
    error_cell *const errors = (error_cell *)net->errors;
    const et_outputs *const outputs = &net->outputs;
    if (has_classes(net)) {
        *miss = class_errors(net, label);
        return ET_OK;
    }
    *miss = 0.0f;
    for (size_t n = 0; n < outputs->count; n++) {
        float error;
        if (outputs->head == ET_ANOMALY) {
            error = copy_miss(net, n);
        } else if (et_is_finite(target[n])) {
            const float shifted = target[n] - ET_F32(outputs->offset + 4 * n);
            error = to_float(sums_of(net)[n]) - shifted / ET_F32(outputs->scale + 4 * n);
        } else {
            return ET_ERROR_NOT_FINITE;
        }
        if (!(error > -128.0f && error < 128.0f)) {
            return ET_ERROR_RANGE;
        }
        *miss += error * error;
        errors[n].sum = error_sum(error < -2.0f ? -2.0f : error > 2.0f ? 2.0f : error);
    }
    return ET_OK;
}

/* Learns the values in place. Whatever can fail comes before the first change. */
static int descend(const et_learner *net, int label, const float *target, float *miss)
{
    uint32_t peak = run_layers(net);
    const number *values = (const number *)net->values;
    for (const number *const end = values + first_width(net); values != end; values++) {
        peak = size_of(*values) > peak ? size_of(*values) : peak;
    }
    const int status = peak < OVERFLOW_AT ? find_errors(net, label, target, miss) : ET_ERROR_RANGE;
    if (status != ET_OK) {
        return status;
    }
    uint16_t rate = et_rate(net);
    /* A step's effect grows with the square of the values, and one outlier could undo much. */
    for (uint32_t size = LOUD; size <= peak; size = DOUBLED(size)) {
        rate = (uint16_t)((rate + 3u) / 4);
    }
    const step_rate by = step_rate_of(rate, et_draw(&net->state->random));
    error_cell *errors = (error_cell *)net->errors, *below = errors + net->odd_at;
    values = sums_of(net);
    for (uint_fast8_t n = net->depth; n--;) {
        layer l;
        find_layer(net, n, &l);
        values -= l.inputs;
        learn_layer(&l, values, errors, n ? below : NULL, by);
        error_cell *const done = errors;
        errors = below;
        below = done;
    }
    return best_class(net);
}

static uint8_t *replay_stored(const et_learner *net) /* rows so far, per class */
{
    return (uint8_t *)net->state + net->replay_at;
}

static int8_t *replay_row(const et_learner *net, size_t label, size_t row)
{
    int8_t *const rows = (int8_t *)replay_stored(net) + class_count(net);
    return rows + (label * net->replay_rows + row) * first_width(net);
}

/* Once a class's rows are full, new samples replace the first half, and the rest keep the past. */
static void remember(const et_learner *net, size_t label)
{
    uint8_t *const stored = replay_stored(net) + label;
    const size_t slot = *stored < net->replay_rows
                            ? (*stored)++
                            : (size_t)(net->state->steps % ((net->replay_rows + 1u) / 2));
    int8_t *const row = replay_row(net, label, slot);
    for (size_t n = first_width(net); n--;) {
        const int32_t code = to_sixteenths(((const number *)net->values)[n]);
        row[n] = (int8_t)(code < -127 ? -127 : code > 127 ? 127 : code);
    }
}

/* The classes take turns, so that the one being taught cannot crowd out the rest. */
static void replay(const et_learner *net, uint32_t turn)
{
    const size_t label = (size_t)(turn % class_count(net));
    const uint32_t stored = replay_stored(net)[label];
    if (stored) {
        const size_t chosen = (size_t)((et_draw(&net->state->random) >> 16) * stored >> 16);
        const int8_t *const row = replay_row(net, label, chosen);
        float miss;
        for (size_t n = first_width(net); n--;) {
            ((number *)net->values)[n] = from_sixty_fourths(4 * row[n]);
        }
        (void)descend(net, (int)label, NULL, &miss);
    }
}

/* The neurons take turns, so that no step is much longer than another. */
static void rewire(const et_learner *net)
{
    uint32_t due = net->state->steps % net->rewire_every;
    for (uint_fast8_t n = 0; n < net->depth; n++) {
        const uint32_t neurons = ET_U32(net->layers + 16u * n + 4);
        for (; due < neurons; due += net->rewire_every) {
            layer l;
            find_layer(net, n, &l);
            if (l.index) {
                rewire_neuron(&l, (size_t)due, weak_size(et_rate(net)), &net->state->random);
            }
        }
        due -= neurons;
    }
}

/* It falls by a 99th of what it rises by, and so settles where 1% of the lessons exceed it.
 * It moves faster while the rate does, since an untrained model's misses shrink fast. */
static void follow_threshold(et_state *state, float squares, int is_young)
{
    const float raised = state->threshold * (is_young ? 1.25f : 1.03125f);
    const float lowered = state->threshold * (is_young ? 0.99775f : 0.9996892f);
    if (squares > state->threshold) {
        state->threshold = squares < raised ? squares : raised;
    } else if (lowered > 1e-12f) {
        state->threshold = lowered;
    }
}

int NAMED(learn)(const et_learner *net, int label, const float *target)
{
    et_status *const status = net->status;
    float miss;
    if (et_wake(net) != ET_OK) {
        return ET_ERROR_STATE;
    }
    if (status->bad_input || status->sample == ET_NO_SAMPLE) {
        return status->bad_input ? ET_ERROR_NOT_FINITE : ET_ERROR_NO_INPUTS;
    }
    if (label < 0 || (unsigned)label >= class_count(net) ||
        (net->outputs.head == ET_LINEAR && !target)) {
        return ET_ERROR_LABEL;
    }
    status->sample = ET_NO_SAMPLE;
    const int result = descend(net, label, target, &miss);
    if (result < 0) {
        return result;
    }
    if (net->outputs.head == ET_ANOMALY) {
        follow_threshold(net->state, miss, et_rate(net) > net->rate);
    }
    status->miss = has_classes(net) ? miss : miss / (float)net->outputs.count;
    if (net->replay_rows) {
        remember(net, (size_t)label);
        for (uint_fast8_t n = 0; n < REPLAYS; n++) {
            replay(net, net->state->steps * REPLAYS + n);
        }
    }
    if (net->rewire_every) {
        rewire(net);
    }
    /* Not back to zero, which would bring back the first rate. */
    net->state->steps = net->state->steps < UINT32_MAX ? net->state->steps + 1 : UINT32_C(1) << 31;
    return result;
}

int NAMED(commit)(const et_learner *net)
{
    const et_state *const state = net->state;
    (void)et_wake(net);
    int is_good = et_seal(net) && state->format == ET_U32(net->factory) &&
                  state->identity == ET_U32(net->factory + 4) && state->threshold > 0.0f &&
                  et_is_finite(state->threshold);
    for (uint_fast8_t n = 0; n < net->depth; n++) {
        layer l;
        find_layer(net, n, &l);
        is_good &= is_sound_layer(&l);
    }
    for (size_t n = net->replay_rows ? class_count(net) : 0; n--;) {
        is_good &= replay_stored(net)[n] <= net->replay_rows;
    }
    if (!is_good) {
        et_factory_reset(net);
        return ET_ERROR_STATE;
    }
    net->status->phase = ET_READY;
    return ET_OK;
}
