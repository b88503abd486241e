/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

/* Written by edgetrain 0.1.0. Export the model again rather than edit this. */
#include "two.h"
#include "et_window.h"

#if ET_FORMAT != 1
#error "two.c and et.h come from different versions of edgetrain: export every model again"
#endif

ET_TABLE(float, two_channel_offset, 2, 8)
ET_ROW(float, 0.0e+00, 0.0e+00)
ET_TABLE_END

ET_TABLE(float, two_channel_scale, 2, 8)
ET_ROW(float, 1.0e+02, 1.0e+02)
ET_TABLE_END

ET_TABLE(uint16_t, two_input_column, 10, 20)
ET_ROW(short, 0, 1, 2, 3, 4, 32, 33, 34, 35, 36)
ET_TABLE_END

ET_TABLE(float, two_input_offset, 10, 40)
ET_ROW(float, 0.0e+00, 0.0e+00, 0.0e+00, 0.0e+00)
ET_ROW(float, 0.0e+00, 0.0e+00, 0.0e+00, 0.0e+00)
ET_ROW(float, 0.0e+00, 0.0e+00)
ET_TABLE_END

ET_TABLE(float, two_input_scale, 10, 40)
ET_ROW(float, 1.0000000474974513e-03, 1.0000000474974513e-03, 1.0000000474974513e-03, 1.0000000474974513e-03)
ET_ROW(float, 1.0000000474974513e-03, 1.0000000474974513e-03, 1.0000000474974513e-03, 1.0000000474974513e-03)
ET_ROW(float, 1.0000000474974513e-03, 1.0000000474974513e-03)
ET_TABLE_END

ET_TABLE(float, two_output_scale, 1, 4)
ET_ROW(float, 1.0e+00)
ET_TABLE_END

ET_TABLE(uint8_t, two_labels, 9, 9)
ET_ROW(byte, 99, 48, 0, 99, 49, 0, 99, 50, 0)
ET_TABLE_END

ET_TABLE(uint32_t, two_factory, 18, 72)
ET_ROW(long, 22238277, 2130002552, 0, 0, 1065353216, 2097464, 222297855, 4227531895, 4178904379, 4138922027, 4267631220, 4248310109, 16840588, 460036, 34080258, 67438341)
ET_ROW(long, 3, 177129824)
ET_TABLE_END

ET_TABLE(uint32_t, two_shapes, 4, 16)
ET_ROW(long, 10, 3, 12, 20)
ET_TABLE_END

static struct {
    uint32_t state[18];
    uint32_t status[2];
    uint32_t errors[3];
    int16_t values[14];
    int16_t window_samples[32];
    int32_t window_state[2];
} two_arena;

#define STATUS ((et_status *)(void *)two_arena.status)

static int put(size_t index, float value)
{
    et_window window;
    window.samples = two_arena.window_samples;
    window.state = two_arena.window_state;
    window.channels = 2;
    window.length = 16;
    window.hop = 4;
    window.merge = 1;
    const int status = et_window_put_float(&window, ET_ADDRESS(two_channel_offset), ET_ADDRESS(two_channel_scale), index, value);
    if (status == ET_OK) {
        STATUS->sample = ET_SAMPLE_SET;
    } else if (status != ET_WAITING || STATUS->sample == ET_SAMPLE_SET) {
        STATUS->sample = ET_NO_SAMPLE;
    }
    return status;
}

void two_reset(void)
{
    et_window window;
    window.samples = two_arena.window_samples;
    window.state = two_arena.window_state;
    window.channels = 2;
    window.length = 16;
    window.hop = 4;
    window.merge = 1;
    et_window_reset(&window);
    STATUS->sample = ET_NO_SAMPLE;
}

int two_set_input(size_t index, float value)
{
    if (index == 0) {
        two_reset();
    }
    const int status = index < TWO_INPUTS ? put(index % TWO_CHANNELS, value) : ET_ERROR_INDEX;
    return status == ET_WAITING ? ET_OK : status;
}

static int put_sample(const float *sample)
{
    int status = ET_WAITING;
    for (size_t channel = 0; channel < TWO_CHANNELS && status == ET_WAITING; channel++) {
        status = put(channel, sample[channel]);
    }
    return status;
}

static int put_all(const float *input)
{
    int status = ET_WAITING;
    two_reset();
    for (; status == ET_WAITING; input += TWO_CHANNELS) {
        status = put_sample(input);
    }
    return status;
}

static void describe_learner(et_learner *net)
{
    net->state = (et_state *)(void *)two_arena.state;
    net->status = STATUS;
    net->values = two_arena.values;
    net->errors = two_arena.errors;
    net->factory = ET_ADDRESS(two_factory);
    net->layers = ET_ADDRESS(two_shapes);
    net->outputs.scale = ET_ADDRESS(two_output_scale);
    net->outputs.offset = 0;
    net->outputs.count = 3;
    net->outputs.head = ET_SOFTMAX;
    net->outputs.is_int8 = 0;
    net->state_bytes = TWO_STATE_BYTES;
    net->replay_at = 0u;
    net->sums_at = 10u;
    net->odd_at = 3u;
    net->depth = 1u;
    net->stage = 1u;
    net->first_rate = 6000u;
    net->rate = 1000u;
    net->rewire_every = 7u;
    net->replay_rows = 0u;
}

/* Brings a new sample as far as the first layer that learns. */
static void prepare(et_learner *net)
{
    describe_learner(net);
    if (STATUS->sample != ET_SAMPLE_SET) {
        return;
    }
    STATUS->sample = ET_SAMPLE_TAKEN;
    et_window window;
    et_inputs inputs;
    window.samples = two_arena.window_samples;
    window.state = two_arena.window_state;
    window.channels = 2;
    window.length = 16;
    window.hop = 4;
    window.merge = 1;
    inputs.column = ET_ADDRESS(two_input_column);
    inputs.offset = ET_ADDRESS(two_input_offset);
    inputs.scale = ET_ADDRESS(two_input_scale);
    inputs.reads = 10;
    inputs.is_shared = 0;
    inputs.is_int8 = 0;
    for (size_t n = 0; n < inputs.reads; n++) {
        const float feature = (float)et_feature(&window, ET_U16(inputs.column + 2 * n));
        (void)et_fixed_set_inputs(&inputs, n, 1, &feature, net->values);
    }
}

int two_run(void)
{
    et_learner net;
    prepare(&net);
    return et_fixed_run(&net);
}

void two_get_outputs(float output[TWO_OUTPUTS])
{
    et_learner net;
    describe_learner(&net);
    et_fixed_get_outputs(&net, output);
}

int two_teach(int label, const float *target)
{
    et_learner net;
    prepare(&net);
    return et_fixed_learn(&net, label, target);
}

int two_learn(const float input[TWO_INPUTS], int label)
{
    const int status = put_all(input);
    return status == ET_OK ? two_teach(label, NULL) : status;
}

float two_loss(void)
{
    et_learner net;
    describe_learner(&net);
    return et_loss(&net);
}

void two_factory_reset(void)
{
    et_learner net;
    describe_learner(&net);
    et_factory_reset(&net);
}

int two_save(const et_storage *storage)
{
    et_learner net;
    describe_learner(&net);
    return et_save_as(&net, storage, TWO_HASH, 0x11ca8a66UL);
}

int two_load(const et_storage *storage)
{
    et_learner net;
    describe_learner(&net);
    const int status = et_load_as(&net, storage, TWO_HASH, 0x11ca8a66UL);
    return status == ET_OK ? et_fixed_commit(&net) : status;
}

int two_read_state(size_t offset, void *bytes, size_t count)
{
    et_learner net;
    describe_learner(&net);
    return et_read_state(&net, offset, bytes, count);
}

int two_write_state(size_t offset, const void *bytes, size_t count)
{
    et_learner net;
    describe_learner(&net);
    return et_write_state(&net, offset, bytes, count);
}

int two_commit_state(void)
{
    et_learner net;
    describe_learner(&net);
    return et_fixed_commit(&net);
}

/* Runs the model if `status` says that its inputs are complete. */
static int answer(int status, float *output)
{
    if (status == ET_OK && (status = two_run()) >= 0) {
        two_get_outputs(output);
    }
    return status;
}

int two_predict(const float input[TWO_INPUTS], float output[TWO_OUTPUTS])
{
    return answer(put_all(input), output);
}

int two_push(const float sample[TWO_CHANNELS], float output[TWO_OUTPUTS])
{
    return answer(put_sample(sample), output);
}

const char *two_label(int index)
{
    if (index >= 0 && index < TWO_OUTPUTS) {
        return et_label(ET_ADDRESS(two_labels), index, (char *)(two_arena.errors));
    }
    return "";
}
