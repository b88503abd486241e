/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

#include "et_learn.h"

void et_factory_reset(const et_learner *net)
{
    uint8_t *const state = (uint8_t *)net->state;
    for (size_t n = 0; n < net->state_bytes; n++) {
        state[n] = ET_U8(net->factory + n);
    }
    net->status->phase = ET_READY;
}

int et_wake(const et_learner *net)
{
    if (net->status->phase == ET_ASLEEP) {
        et_factory_reset(net);
    }
    return net->status->phase == ET_READY ? ET_OK : ET_ERROR_STATE;
}

int et_note_input(et_status *status, size_t index, int result)
{
    if (result == ET_OK) {
        status->sample = ET_SAMPLE_SET;
        if (status->bad_input == index + 1) {
            status->bad_input = 0;
        }
    } else if (result == ET_ERROR_NOT_FINITE) {
        status->bad_input = (uint16_t)(index + 1);
    }
    return result;
}

/* No table, since flash is short. */
uint32_t et_add_to_crc32(uint32_t crc, const void *bytes, size_t count)
{
    crc = ~crc;
    for (const uint8_t *byte = (const uint8_t *)bytes; count; count--) {
        crc ^= *byte++;
        for (uint_fast8_t bit = 0; bit < 8; bit++) {
            crc = crc & 1 ? crc >> 1 ^ UINT32_C(0xEDB88320) : crc >> 1;
        }
    }
    return ~crc;
}

int et_seal(const et_learner *net)
{
    uint32_t *const stored = (uint32_t *)(void *)net->state + (net->state_bytes / 4 - 1);
    const uint32_t old = *stored;
    *stored = et_add_to_crc32(0, net->state, net->state_bytes - 4);
    return *stored == old;
}

static int is_inside(const et_learner *net, size_t offset, size_t count)
{
    return offset <= net->state_bytes && count <= net->state_bytes - offset;
}

static void copy(uint8_t *to, const uint8_t *from, size_t count)
{
    while (count--) {
        *to++ = *from++;
    }
}

int et_read_state(const et_learner *net, size_t offset, void *bytes, size_t count)
{
    const int status = is_inside(net, offset, count) ? et_wake(net) : ET_ERROR_INDEX;
    if (status == ET_OK) {
        if (offset + count > net->state_bytes - 4) {
            (void)et_seal(net);
        }
        copy((uint8_t *)bytes, (const uint8_t *)net->state + offset, count);
    }
    return status;
}

int et_write_state(const et_learner *net, size_t offset, const void *bytes, size_t count)
{
    if (!is_inside(net, offset, count)) {
        return ET_ERROR_INDEX;
    }
    (void)et_wake(net);
    net->status->phase = ET_HALF_WRITTEN;
    copy((uint8_t *)net->state + offset, (const uint8_t *)bytes, count);
    return ET_OK;
}

/* A Weyl sequence through MurmurHash3's finaliser, as in the trainer. */
uint32_t et_draw(uint32_t *random)
{
    uint32_t bits = *random += UINT32_C(0x9E3779B9);
    bits = (bits ^ (bits >> 16)) * UINT32_C(0x85EBCA6B);
    bits = (bits ^ (bits >> 13)) * UINT32_C(0xC2B2AE35);
    return bits ^ (bits >> 16);
}

uint16_t et_rate(const et_learner *net)
{
    const uint32_t done = net->first_rate > net->rate ? net->state->steps / net->stage : 256;
    const uint32_t extra = done < 256 ? (uint32_t)(net->first_rate - net->rate) * (256 - done) : 0;
    return (uint16_t)(net->rate + (extra >> 8));
}

/* Only the loss that is asked for costs a logarithm. */
float et_loss(const et_learner *net)
{
    union {
        float value;
        uint32_t bits;
    } miss = {net->status->miss};
    if (net->outputs.head == ET_LINEAR || net->outputs.head == ET_ANOMALY || miss.bits == 0) {
        return miss.value;
    }
    const int halvings = 127 - (int)(miss.bits >> 23);
    miss.bits = (miss.bits & UINT32_C(0x7FFFFF)) | UINT32_C(0x3F800000); /* 1 up to 2 */
    const float z = (miss.value - 1.0f) / (miss.value + 1.0f), square = z * z;
    const float series = 2.0f + square * (2.0f / 3.0f + square * (0.4f + square * (2.0f / 7.0f)));
    return (float)halvings * 0.6931472f - z * series;
}
