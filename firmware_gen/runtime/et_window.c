#if defined(__AVR__) && !defined(__clang__)
#pragma GCC optimize("Os") /* an Uno's flash is short */
#endif

#include "et_window.h"

enum { SEEN, ROW }; /* the state: samples so far towards the next window, and the row to fill */
enum { MEAN, SPREAD, MINIMUM, MAXIMUM, CHANGE, BAND1, OCTAVE1 = BAND1 + 4, RAW1 = OCTAVE1 + 4 };
enum { KINDS_PER_CHANNEL = 32, RAW_PARTS = 8, SEGMENT = 8 };
enum { DIAGONAL = 181 }; /* 256 cos(45 degrees) */

/* On AVR wide arithmetic takes much code, and functions that are merged take much stack. */
#ifdef __AVR__
#define SMALL __attribute__((noinline))
#define SEPARATE __attribute__((noinline))
#else
#define SMALL inline
#define SEPARATE
#endif

void et_window_reset(const et_window *window)
{
    window->state[SEEN] = window->state[ROW] = 0;
}

int et_window_put_block(const et_window *window, size_t channel, size_t count, const int16_t *codes)
{
    int32_t *const state = window->state;
    const uint16_t merge = window->merge;
    const uint16_t rows = (uint16_t)(merge == 1 ? window->length : window->length / merge);
    const int16_t limit = (int16_t)(merge == 1 ? INT16_MAX : INT16_MAX / merge);
    int status = ET_WAITING;
    for (; count; channel = 0) { /* a sample, or a part of one */
        const size_t rest = window->channels - channel, taken = count < rest ? count : rest;
        /* With the samples that a long hop skips, this is at most the hop or the length. */
        const uint16_t missing = (uint16_t)(window->length - state[SEEN]);
        const uint8_t is_used = missing <= (uint16_t)(rows * merge);
        const uint16_t phase = (uint16_t)(merge == 1 ? 0 : missing % merge);
        int16_t *const cells = window->samples + (size_t)state[ROW] * window->channels + channel;
        for (size_t n = 0; is_used && n < taken; n++) {
            const int16_t code = codes[n] > limit ? limit : codes[n] < -limit ? (int16_t)-limit : codes[n];
            cells[n] = phase ? (int16_t)(cells[n] + code) : code;
        }
        if (taken < rest) {
            return ET_WAITING;
        }
        codes += taken;
        count -= taken;
        if (is_used && (merge == 1 || phase == 1) && ++state[ROW] == rows) {
            state[ROW] = 0;
        }
        status = missing == 1 ? ET_OK : ET_WAITING;
        state[SEEN] += missing == 1 ? 1 - (int32_t)window->hop : 1;
    }
    return status;
}

int et_window_put(const et_window *window, size_t channel, int16_t code)
{
    return et_window_put_block(window, channel, 1, &code);
}

/* One channel of the ring, read from its oldest sample on. */
typedef struct {
    const int16_t *samples;
    size_t at, stride, end; /* counted in values */
    size_t count;
} series;

static inline int16_t next(series *s)
{
    const int16_t value = s->samples[s->at];
    s->at = s->at + s->stride == s->end ? 0 : s->at + s->stride;
    return value;
}

static int32_t sum(series *s, size_t count)
{
    int32_t total = 0;
    for (; count; count--) {
        total += next(s);
    }
    return total;
}

/* Of all the samples, for which the order does not matter. */
static int32_t total_of(const series *s)
{
    int32_t total = 0;
    for (size_t at = 0; at != s->end; at += s->stride) {
        total += s->samples[at];
    }
    return total;
}

static int16_t mean(int32_t total, size_t count) /* rounded down */
{
    const uint32_t raised = (uint32_t)total + (uint32_t)count * INT16_MAX;
    return (int16_t)((int32_t)(raised / count) - INT16_MAX);
}

static inline uint16_t distance(int16_t a, int16_t b)
{
    return (uint16_t)(a > b ? (uint16_t)a - (uint16_t)b : (uint16_t)b - (uint16_t)a);
}

/* A pass over all the samples ends where it began. Distances are halved to stay in range. */
static SEPARATE void statistics(series *s, int32_t *features)
{
    const int32_t total = total_of(s);
    const int16_t centre = mean(total, s->count);
    int16_t last = s->samples[s->at], least = last, most = last;
    uint32_t spread = 0, change = 0;
    for (size_t n = s->count; n; n--) {
        const int16_t value = next(s);
        spread += distance(value, centre);
        change += distance(value, last);
        least = value < least ? value : least;
        most = value > most ? value : most;
        last = value;
    }
    features[MEAN] = total;
    features[SPREAD] = (int32_t)(spread >> 1);
    features[MINIMUM] = least;
    features[MAXIMUM] = most;
    features[CHANGE] = (int32_t)(change >> 1);
}

static SMALL void add_square(uint64_t *power, int32_t value)
{
    *power += (uint64_t)((int64_t)value * value);
}

/* 256 for each doubling, in straight pieces; below 512 the value itself, as a noise floor. */
static void logarithms(const uint64_t *powers, int32_t *features)
{
    for (uint_fast8_t n = 0; n < 4; n++) {
        uint64_t wide = powers[n];
        int32_t result = 0;
        for (; wide >> 24; wide >>= 8) {
            result += 8 * 256;
        }
        uint32_t power = (uint32_t)wide;
        for (; power >= 512; power >>= 1) {
            result += 256;
        }
        features[n] = result + (int32_t)power;
    }
}

static SMALL int32_t hann(int16_t value, int16_t centre, uint8_t in_128ths)
{
    return ((int32_t)value - centre) * in_128ths >> 4;
}

/* Welch's method: a Hann window over eight samples, then the bins of their Fourier transform.
 * Segments overlap by half, and the window is zero at the first sample. */
static SEPARATE void band_powers(series *s, uint64_t *powers)
{
    if (s->count < SEGMENT) {
        return;
    }
    const int16_t centre = mean(total_of(s), s->count);
    int16_t a = 0, b = 0, c = 0;
    for (size_t halves = s->count / (SEGMENT / 2), n = 0; n < halves; n++) {
        const int32_t y1 = hann(a, centre, 19), y2 = hann(b, centre, 64), y3 = hann(c, centre, 109);
        const int32_t y4 = hann(next(s), centre, 128), y5 = hann(a = next(s), centre, 109);
        const int32_t y6 = hann(b = next(s), centre, 64), y7 = hann(c = next(s), centre, 19);
        if (n) {
            const int32_t real = (y1 - y3 - y5 + y7) * DIAGONAL, imaginary = (y1 + y3 - y5 - y7) * DIAGONAL;
            add_square(powers + 3, y2 + y4 + y6 - y1 - y3 - y5 - y7);
            add_square(powers + 1, y1 - y3 + y5 - y7);
            add_square(powers + 1, y4 - y2 - y6);
            add_square(powers, (real >> 8) - y4);
            add_square(powers + 2, (-real >> 8) - y4);
            add_square(powers, (imaginary >> 8) + y2 - y6);
            add_square(powers + 2, (-imaginary >> 8) + y2 - y6);
        }
    }
}

/* A Haar wavelet: the difference between neighbouring runs of samples. Two runs of one octave make
 * a run of the next. */
static SEPARATE void octave_powers(series *s, uint64_t *powers)
{
    int32_t earlier[4] = {0};
    for (size_t runs = s->count / 4, n = 0; n < runs; n++) {
        int32_t run = sum(s, 4);
        uint_fast8_t octave = 0;
        for (; octave < 4 && n >> octave & 1; octave++) {
            add_square(powers + octave, earlier[octave] - run);
            run += earlier[octave];
        }
        if (octave < 4) {
            earlier[octave] = run;
        }
    }
}

int32_t et_grouped_feature(const et_window *window, uint16_t number, et_feature_group *group)
{
    const uint_fast8_t kind = number % KINDS_PER_CHANNEL;
    const uint_fast8_t shared = kind >= OCTAVE1 ? OCTAVE1 : kind >= BAND1 ? BAND1 : MEAN;
    const uint_fast8_t first = kind >= RAW1 ? kind : shared;
    const uint16_t start = (uint16_t)(number - kind + first);
    if (group->first == start) {
        return group->features[kind - first];
    }
    group->first = start;
    series s;
    s.samples = window->samples + number / KINDS_PER_CHANNEL;
    s.stride = window->channels;
    s.count = window->length / window->merge;
    s.end = s.count * s.stride;
    s.at = (size_t)window->state[ROW] * s.stride;
    if (first >= RAW1) {
        const uint32_t eighths = (uint32_t)(kind - RAW1) * (uint32_t)s.count;
        const size_t skipped = (size_t)(eighths / RAW_PARTS);
        s.at = (s.at + skipped * s.stride) % s.end;
        group->features[0] = sum(&s, (size_t)((eighths + s.count) / RAW_PARTS) - skipped);
    } else if (first == MEAN) {
        statistics(&s, group->features);
    } else {
        uint64_t powers[4] = {0};
        (first == BAND1 ? band_powers : octave_powers)(&s, powers);
        logarithms(powers, group->features);
    }
    return group->features[kind - first];
}

int32_t et_feature(const et_window *window, uint16_t number)
{
    et_feature_group group;
    group.first = ET_NO_GROUP;
    return et_grouped_feature(window, number, &group);
}

void et_int8_features(const et_window *window, const et_inputs *inputs, uint8_t *values)
{
    et_feature_group group;
    group.first = ET_NO_GROUP;
    for (size_t n = 0; n < inputs->reads; n++) {
        const uint16_t number = ET_U16(inputs->column + 2 * n);
        values[n] = et_feature_code(inputs, n, et_grouped_feature(window, number, &group));
    }
}
