/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

#include "et_window.h"

enum { SEEN, ROW }; /* the state: samples so far towards the next window, and the row to fill */
enum { MEAN, SPREAD, MINIMUM, MAXIMUM, CHANGE, BAND1, OCTAVE1 = BAND1 + 4, RAW1 = OCTAVE1 + 4 };
enum { KINDS_PER_CHANNEL = 32, RAW_PARTS = 8, SEGMENT = 8 };

void et_window_reset(const et_window *window)
{
    window->state[SEEN] = window->state[ROW] = 0;
}

int et_window_put(const et_window *window, size_t channel, int16_t code)
{
    int32_t *const state = window->state;
    const int32_t rows = window->length / window->merge, missing = window->length - state[SEEN];
    const int is_used = missing <= rows * window->merge, phase = (int)(missing % window->merge);
    if (is_used) {
        const int16_t limit = (int16_t)(INT16_MAX / window->merge);
        int16_t *const cell = window->samples + (size_t)state[ROW] * window->channels + channel;
        code = code > limit ? limit : code < -limit ? (int16_t)-limit : code;
        *cell = phase ? (int16_t)(*cell + code) : code;
    }
    if (channel + 1 < window->channels) {
        return ET_WAITING;
    }
    if (is_used && (missing - 1) % window->merge == 0 && ++state[ROW] == rows) {
        state[ROW] = 0;
    }
    if (++state[SEEN] < window->length) {
        return ET_WAITING;
    }
    state[SEEN] -= window->hop;
    return ET_OK;
}

/* One channel of the ring, oldest sample first. */
typedef struct {
    const int16_t *samples;
    size_t stride, count, until_wrap;
} series;

static int32_t at(const series *s, size_t n)
{
    const size_t row = n < s->until_wrap ? n + (s->count - s->until_wrap) : n - s->until_wrap;
    return s->samples[row * s->stride];
}

static int32_t sum(const series *s, size_t first, size_t end)
{
    int32_t total = 0;
    while (first < end) {
        total += at(s, first++);
    }
    return total;
}

static int32_t mean(const series *s) /* rounded down */
{
    const uint32_t raised = (uint32_t)sum(s, 0, s->count) + (uint32_t)s->count * INT16_MAX;
    return (int32_t)(raised / s->count) - INT16_MAX;
}

static uint64_t square(int32_t value)
{
    return (uint64_t)((int64_t)value * value);
}

/* 256 for each doubling, in straight pieces; below 512 the value itself, as a noise floor. */
static int32_t logarithm(uint64_t power)
{
    int32_t result = 0;
    for (; power >= 512; power >>= 1) {
        result += 256;
    }
    return result + (int32_t)power;
}

/* Welch's method: a Hann window over eight samples, then one bin of their Fourier transform. */
static uint64_t band_power(const series *s, int band)
{
    const int32_t centre = mean(s), diagonal = band == 1 ? 181 : -181; /* 256 cos(45 degrees) */
    uint64_t power = 0;
    for (size_t first = 0; s->count - first >= SEGMENT; first += SEGMENT / 2) {
        int32_t y[SEGMENT], real, imaginary = 0;
        for (size_t n = 1; n < SEGMENT; n++) {
            const int32_t hann = n == 4 ? 128 : n % 2 == 0 ? 64 : n == 1 || n == 7 ? 19 : 109;
            y[n] = (at(s, first + n) - centre) * hann >> 4;
        }
        if (band == 4) {
            real = y[2] + y[4] + y[6] - y[1] - y[3] - y[5] - y[7];
        } else if (band == 2) {
            real = y[4] - y[2] - y[6];
            imaginary = y[1] - y[3] + y[5] - y[7];
        } else {
            real = ((y[1] - y[3] - y[5] + y[7]) * diagonal >> 8) - y[4];
            imaginary = ((y[1] + y[3] - y[5] - y[7]) * diagonal >> 8) + y[2] - y[6];
        }
        power += square(real) + square(imaginary);
    }
    return power;
}

/* A Haar wavelet: the difference between neighbouring runs of samples. */
static uint64_t octave_power(const series *s, int octave)
{
    const size_t half = (size_t)2 << octave;
    uint64_t power = 0;
    for (size_t first = 0; s->count - first >= 2 * half; first += 2 * half) {
        power += square(sum(s, first, first + half) - sum(s, first + half, first + 2 * half));
    }
    return power;
}

static int32_t extreme(const series *s, int32_t sign)
{
    int32_t most = INT16_MIN;
    for (size_t n = 0; n < s->count; n++) {
        const int32_t value = sign * at(s, n);
        most = value > most ? value : most;
    }
    return sign * most;
}

/* The sum of the distances from the mean, or from the sample before. */
static int32_t distances(const series *s, int from_mean)
{
    int32_t from = from_mean ? mean(s) : at(s, 0);
    uint32_t total = 0;
    for (size_t n = 0; n < s->count; n++) {
        const int32_t value = at(s, n);
        total += (uint32_t)(value > from ? value - from : from - value);
        from = from_mean ? from : value;
    }
    return (int32_t)(total >> 1); /* halved to stay in range */
}

int32_t et_feature(const et_window *window, uint16_t number)
{
    const int kind = number % KINDS_PER_CHANNEL;
    series s;
    s.samples = window->samples + number / KINDS_PER_CHANNEL;
    s.stride = window->channels;
    s.count = window->length / window->merge;
    s.until_wrap = s.count - (size_t)window->state[ROW];
    if (kind >= RAW1) {
        const uint32_t eighths = (uint32_t)(kind - RAW1) * (uint32_t)s.count;
        return sum(&s, (size_t)(eighths / RAW_PARTS), (size_t)((eighths + s.count) / RAW_PARTS));
    }
    if (kind >= BAND1) {
        const int is_octave = kind >= OCTAVE1, n = kind - (is_octave ? OCTAVE1 : BAND1) + 1;
        return logarithm(is_octave ? octave_power(&s, n) : band_power(&s, n));
    }
    if (kind == MINIMUM || kind == MAXIMUM) {
        return extreme(&s, kind == MAXIMUM ? 1 : -1);
    }
    return kind == MEAN ? sum(&s, 0, s.count) : distances(&s, kind == SPREAD);
}

void et_int8_features(const et_window *window, const et_inputs *inputs, uint8_t *values)
{
    for (size_t n = 0; n < inputs->reads; n++) {
        values[n] = et_feature_code(inputs, n, et_feature(window, ET_U16(inputs->column + 2 * n)));
    }
}
