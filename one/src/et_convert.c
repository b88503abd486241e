/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

#include "et.h"

typedef union {
    float value;
    uint32_t bits;
} float_bits;

#define EXPONENT UINT32_C(0x7F800000)
#define SIGN UINT32_C(0x80000000)

/* value + 0.5f, truncated and held to 0..255, from the bits alone: far cheaper without an FPU,
 * and out of reach of a fused multiply-add, which could round to another code than Python's. */
static uint8_t to_code(float value)
{
    const float_bits given = {value};
    if (given.bits >= SIGN || given.bits < UINT32_C(0x3EFFFFFF)) { /* that one's sum rounds to 1 */
        return 0;
    }
    const uint16_t top = (uint16_t)(given.bits >> 16), exponent = (uint16_t)(top >> 7);
    if (exponent < 127 || top >= 0x437F) { /* below 1, or from 255 */
        return exponent < 127 ? 1 : 255;
    }
    const unsigned halves = ((uint16_t)(given.bits >> 8) | 0x8000u) >> (141 - exponent);
    return (uint8_t)((halves + 1) / 2);
}

int et_is_finite(float value)
{
    const float_bits given = {value};
    return (given.bits & EXPONENT) != EXPONENT;
}

static int store(const et_inputs *inputs, size_t slot, float value, void *values)
{
    const size_t at = inputs->is_shared ? 0 : 4 * slot;
    if (!et_is_finite(value)) {
        return ET_ERROR_NOT_FINITE;
    }
    value = (value - ET_F32(inputs->offset + at)) * ET_F32(inputs->scale + at);
    if (inputs->is_int8) {
        ((uint8_t *)values)[slot] = to_code(value);
    } else {
        ((float *)values)[slot] = value;
    }
    return ET_OK;
}

int et_set_input(const et_inputs *inputs, size_t index, float value, void *values)
{
    size_t slot = index;
    if (inputs->column) {
        slot = 0;
        for (size_t end = inputs->reads; end - slot > 1;) {
            const size_t middle = (slot + end) / 2;
            if (ET_U16(inputs->column + 2 * middle) <= index) {
                slot = middle;
            } else {
                end = middle;
            }
        }
        if (ET_U16(inputs->column + 2 * slot) != index) {
            return ET_OK; /* no output depends on it */
        }
    }
    return store(inputs, slot, value, values);
}

int et_set_inputs(const et_inputs *inputs, const float *input, void *values)
{
    int status = ET_OK;
    for (size_t slot = 0; slot < inputs->reads && status == ET_OK; slot++) {
        const size_t index = inputs->column ? ET_U16(inputs->column + 2 * slot) : slot;
        status = store(inputs, slot, input[index], values);
    }
    return status;
}

/* e^x for x <= 0, from additions and products alone: libm differs from one chip to the next. */
float et_exp_nonpositive(float x)
{
    x = x > -60.0f ? x : -60.0f;
    const int32_t halvings = (int32_t)(x * -1.442695f + 0.5f);
    const float rest = x + (float)halvings * 0.6931472f;
    float_bits power;
    power.value = (1.0f / 720.0f) * rest + 1.0f / 120.0f;
    power.value = power.value * rest + 1.0f / 24.0f;
    power.value = power.value * rest + 1.0f / 6.0f;
    power.value = power.value * rest + 0.5f;
    power.value = power.value * rest + 1.0f;
    power.value = power.value * rest + 1.0f;
    power.bits -= (uint32_t)halvings << 23;
    return power.value;
}

float et_sigmoid(float x)
{
    const float small = et_exp_nonpositive(x < 0.0f ? x : -x);
    return (x < 0.0f ? small : 1.0f) / (small + 1.0f);
}

static void softmax(float *values, size_t count)
{
    float largest = values[0], total = 0.0f;
    for (size_t n = 1; n < count; n++) {
        largest = values[n] > largest ? values[n] : largest;
    }
    for (size_t n = 0; n < count; n++) {
        values[n] = et_exp_nonpositive(values[n] - largest);
        total += values[n];
    }
    for (size_t n = 0; n < count; n++) {
        values[n] /= total;
    }
}

void et_get_outputs(const et_outputs *outputs, const void *sums, float *output)
{
    for (size_t n = 0; n < outputs->count; n++) {
        float value =
            outputs->is_int8 ? (float)((const int16_t *)sums)[n] : ((const float *)sums)[n];
        if (outputs->head == ET_LINEAR) {
            output[n] = value * ET_F32(outputs->scale + 4 * n) + ET_F32(outputs->offset + 4 * n);
        } else {
            value *= ET_F32(outputs->scale);
            output[n] = outputs->head == ET_SIGMOID ? et_sigmoid(value) : value;
        }
    }
    if (outputs->head == ET_SOFTMAX) {
        softmax(output, outputs->count);
    }
}
