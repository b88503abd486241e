#include "et_means.h"

enum { MEMORY = 64 }; /* samples; from then on a mean slowly forgets the oldest */

static float input(const et_learner *net, const et_means *means, size_t n)
{
    return means->is_fixed ? (float)((const int16_t *)net->values)[n] * (1.0f / 256.0f)
                           : ((const float *)net->values)[n];
}

/* `one` is what 1 is in fixed point. */
static void set_number(const et_means *means, void *numbers, size_t n, float value, float one)
{
    value = means->is_fixed ? value * one : value;
    value = value < 32767.0f ? value > -32767.0f ? value : -32767.0f : 32767.0f;
    if (means->is_fixed) {
        ((int16_t *)numbers)[n] = (int16_t)value;
    } else {
        ((float *)numbers)[n] = value;
    }
}

static void write_row(const et_learner *net, const et_means *means, size_t label, const float *mean,
                      uint8_t count)
{
    const size_t width = (size_t)ET_U32(net->layers), first = net->outputs.count + label * width;
    void *const numbers = (uint8_t *)net->state + (size_t)ET_U32(net->layers + 12); /* biases first */
    float twice_bias = 0.0f;
    for (size_t n = 0; n < width; n++) {
        float weight = 0.0f;
        for (size_t m = 0; m < width; m++) {
            const size_t cell = m < n ? n * (n + 1) / 2 + m : m * (m + 1) / 2 + n;
            weight += (float)ET_I16(means->metric + 2 * cell) * (mean[m] - ET_F32(means->centre + 4 * m));
        }
        weight *= ET_F32(means->scale);
        twice_bias += weight * (mean[n] + ET_F32(means->centre + 4 * n));
        set_number(means, numbers, first + n, weight, 4096.0f);
    }
    set_number(means, numbers, label, ET_F32(means->scale + 4) / count - twice_bias * 0.5f, 1024.0f);
}

int et_means_learn(const et_learner *net, const et_means *means, int label)
{
    et_status *const status = net->status;
    const size_t width = (size_t)ET_U32(net->layers);
    if (et_wake(net) != ET_OK) {
        return ET_ERROR_STATE;
    }
    if (status->bad_input || status->sample == ET_NO_SAMPLE) {
        return status->bad_input ? ET_ERROR_NOT_FINITE : ET_ERROR_NO_INPUTS;
    }
    if (label < 0 || (unsigned)label >= net->outputs.count) {
        return ET_ERROR_LABEL;
    }
    status->sample = ET_NO_SAMPLE;
    for (size_t n = 0; n < width; n++) {
        if (!(input(net, means, n) > -127.0f && input(net, means, n) < 127.0f)) {
            return ET_ERROR_RANGE;
        }
    }
    const int result = means->run(net);
    means->get_outputs(net, (float *)net->errors);
    const float right = ((const float *)net->errors)[label];
    status->miss = right > 1e-30f ? right : 1e-30f;

    uint8_t *const count = (uint8_t *)net->state + means->counts_at + label;
    float *const mean = (float *)(void *)((uint8_t *)net->state + means->means_at) + (size_t)label * width;
    *count = *count < MEMORY ? (uint8_t)(*count + 1) : (uint8_t)MEMORY;
    for (size_t n = 0; n < width; n++) {
        mean[n] += (input(net, means, n) - mean[n]) / *count;
    }
    write_row(net, means, (size_t)label, mean, *count);
    net->state->steps = net->state->steps < UINT32_MAX ? net->state->steps + 1 : UINT32_C(1) << 31;
    return result;
}
