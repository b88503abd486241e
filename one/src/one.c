/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

/* Written by edgetrain 0.1.0. Export the model again rather than edit this. */
#include "one.h"

#if ET_FORMAT != 1
#error "one.c and et.h come from different versions of edgetrain: export every model again"
#endif

ET_TABLE(float, one_input_offset, 6, 24)
ET_ROW(float, 4.146122187376022e-02, -2.002881020307541e-01, -7.731278240680695e-02, -4.7168034315109253e-01)
ET_ROW(float, -3.757167160511017e-01, 1.7062442004680634e-01)
ET_TABLE_END

ET_TABLE(float, one_input_scale, 6, 24)
ET_ROW(float, 1.1471894979476929e+00, 1.1153850555419922e+00, 8.836775422096252e-01, 1.497209906578064e+00)
ET_ROW(float, 1.4808353185653687e+00, 1.1855419874191284e+00)
ET_TABLE_END

ET_TABLE(float, one_output_scale, 3, 12)
ET_ROW(float, 1.1504592895507812e+00, 1.1884467601776123e+00, 8.889214396476746e-01)
ET_TABLE_END

ET_TABLE(float, one_output_offset, 3, 12)
ET_ROW(float, -1.4596140384674072e+00, 8.859533667564392e-01, 1.0141728818416595e-01)
ET_TABLE_END

ET_TABLE(uint32_t, one_factory, 14, 56)
ET_ROW(long, 22238277, 3403657726, 0, 0, 1065353216, 4280286849, 4120117081, 3980463623, 3717199556, 10353858, 17039616, 50529282, 259, 2784773176)
ET_TABLE_END

ET_TABLE(uint32_t, one_shapes, 4, 16)
ET_ROW(long, 6, 3, 7, 20)
ET_TABLE_END

static struct {
    uint32_t state[14];
    uint32_t status[2];
    uint32_t errors[3];
    int16_t values[10];
} one_arena;

#define STATUS ((et_status *)(void *)one_arena.status)

static int put(size_t index, float value)
{
    et_inputs inputs;
    inputs.column = 0;
    inputs.offset = ET_ADDRESS(one_input_offset);
    inputs.scale = ET_ADDRESS(one_input_scale);
    inputs.reads = 6;
    inputs.is_shared = 0;
    inputs.is_int8 = 0;
    const int status = et_fixed_set_inputs(&inputs, index, 1, &value, one_arena.values);
    return et_note_input(STATUS, index, status);
}

int one_set_input(size_t index, float value)
{
    return index < ONE_INPUTS ? put(index, value) : ET_ERROR_INDEX;
}

static int put_all(const float *input)
{
    et_inputs inputs;
    inputs.column = 0;
    inputs.offset = ET_ADDRESS(one_input_offset);
    inputs.scale = ET_ADDRESS(one_input_scale);
    inputs.reads = 6;
    inputs.is_shared = 0;
    inputs.is_int8 = 0;
    const int status = et_fixed_set_inputs(&inputs, 0, ONE_INPUTS, input, one_arena.values);
    STATUS->sample = status == ET_OK ? ET_SAMPLE_SET : ET_NO_SAMPLE;
    STATUS->bad_input = 0;
    return status;
}

static void describe_learner(et_learner *net)
{
    net->state = (et_state *)(void *)one_arena.state;
    net->status = STATUS;
    net->values = one_arena.values;
    net->errors = one_arena.errors;
    net->factory = ET_ADDRESS(one_factory);
    net->layers = ET_ADDRESS(one_shapes);
    net->outputs.scale = ET_ADDRESS(one_output_scale);
    net->outputs.offset = ET_ADDRESS(one_output_offset);
    net->outputs.count = 3;
    net->outputs.head = ET_LINEAR;
    net->outputs.is_int8 = 0;
    net->state_bytes = ONE_STATE_BYTES;
    net->replay_at = 0u;
    net->sums_at = 6u;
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
}

int one_run(void)
{
    et_learner net;
    prepare(&net);
    return et_fixed_run(&net);
}

void one_get_outputs(float output[ONE_OUTPUTS])
{
    et_learner net;
    describe_learner(&net);
    et_fixed_get_outputs(&net, output);
}

int one_teach(int label, const float *target)
{
    et_learner net;
    prepare(&net);
    return et_fixed_learn(&net, label, target);
}

int one_learn(const float input[ONE_INPUTS], const float *target)
{
    const int status = put_all(input);
    return status == ET_OK ? one_teach(0, target) : status;
}

float one_loss(void)
{
    et_learner net;
    describe_learner(&net);
    return et_loss(&net);
}

void one_factory_reset(void)
{
    et_learner net;
    describe_learner(&net);
    et_factory_reset(&net);
}

int one_save(const et_storage *storage)
{
    et_learner net;
    describe_learner(&net);
    return et_save_as(&net, storage, ONE_HASH, 0x7a6c86f1UL);
}

int one_load(const et_storage *storage)
{
    et_learner net;
    describe_learner(&net);
    const int status = et_load_as(&net, storage, ONE_HASH, 0x7a6c86f1UL);
    return status == ET_OK ? et_fixed_commit(&net) : status;
}

int one_read_state(size_t offset, void *bytes, size_t count)
{
    et_learner net;
    describe_learner(&net);
    return et_read_state(&net, offset, bytes, count);
}

int one_write_state(size_t offset, const void *bytes, size_t count)
{
    et_learner net;
    describe_learner(&net);
    return et_write_state(&net, offset, bytes, count);
}

int one_commit_state(void)
{
    et_learner net;
    describe_learner(&net);
    return et_fixed_commit(&net);
}

/* Runs the model if `status` says that its inputs are complete. */
static int answer(int status, float *output)
{
    if (status == ET_OK && (status = one_run()) >= 0) {
        one_get_outputs(output);
    }
    return status;
}

int one_predict(const float input[ONE_INPUTS], float output[ONE_OUTPUTS])
{
    return answer(put_all(input), output);
}

const char *one_label(int index)
{
    (void)index;
    return "";
}
