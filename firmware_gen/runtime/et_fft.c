/* A real frame is transformed as half as many complex numbers, which et_next_band untangles.
 * Every stage divides by its radix, so that int16 always holds the result. */
#include "et_fft.h"

typedef struct {
    int cosine, sine;
} turn;

/* `angle` is up to three quarters of the circle. */
static inline turn turn_by(et_address sine, size_t quarter, size_t angle)
{
    turn t;
    if (angle <= quarter) {
        t.cosine = ET_I16(sine + 2 * (quarter - angle));
        t.sine = ET_I16(sine + 2 * angle);
    } else if (angle <= 2 * quarter) {
        t.cosine = -ET_I16(sine + 2 * (angle - quarter));
        t.sine = ET_I16(sine + 2 * (2 * quarter - angle));
    } else {
        t.cosine = -ET_I16(sine + 2 * (3 * quarter - angle));
        t.sine = -ET_I16(sine + 2 * (angle - 2 * quarter));
    }
    return t;
}

uint8_t et_bit_length(uint16_t value)
{
    uint8_t bits = 0;
    for (; value; value >>= 1) {
        bits++;
    }
    return bits;
}

static uint8_t load(const et_bands *bands, const int16_t *samples, uint8_t least_bits)
{
    const size_t frame = bands->frame, half = frame / 2;
    int32_t mean = 0;
    int low = samples[0], high = low;
    for (const int16_t *at = samples; at != samples + frame; at += 2) {
        const int one = at[0], other = at[1];
        mean += (int32_t)one + other;
        if (one < low || other < low) {
            low = one < other ? one : other;
        }
        if (one > high || other > high) {
            high = one > other ? one : other;
        }
    }
    mean >>= et_bit_length((uint16_t)half);
    uint8_t bits = et_bit_length((uint16_t)((high - mean) | (mean - low)));
    bits = bits > least_bits ? bits : least_bits;

    /* The window is 1 - cos, and half a frame later 1 + cos. */
    int16_t *const work = bands->work;
    const uint8_t shift = (uint8_t)(bits + 1);
    const et_address sine = bands->sine;
    for (size_t n = 0, quarter = half / 2; n < half; n++) {
        const int32_t cosine =
            n <= quarter ? ET_I16(sine + 2 * (quarter - n)) : -ET_I16(sine + 2 * (n - quarter));
        work[n] = (int16_t)((samples[n] - mean) * (16384 - cosine) >> shift);
        work[n + half] = (int16_t)((samples[n + half] - mean) * (16384 + cosine) >> shift);
    }
    return bits;
}

static inline void put_turned(int16_t *to, int32_t real, int32_t imaginary, turn t)
{
    to[0] = (int16_t)((real * (int32_t)t.cosine + imaginary * (int32_t)t.sine + 32768) >> 16);
    to[1] = (int16_t)((imaginary * (int32_t)t.cosine - real * (int32_t)t.sine + 32768) >> 16);
}

/* Radix 4, on numbers that lie `gap` int16 apart. Its two middle results change places, which
 * leaves the whole transform in bit-reversed order. */
static void stage(const et_bands *bands, size_t gap, size_t angle_step)
{
    const size_t quarter = bands->frame / 4;
    int16_t *const work = bands->work;
    for (size_t first = 0, angle = 0; first < gap; first += 2, angle += angle_step) {
        const turn once = turn_by(bands->sine, quarter, angle);
        const turn twice = turn_by(bands->sine, quarter, 2 * angle);
        const turn thrice = turn_by(bands->sine, quarter, 3 * angle);
        for (size_t at = first; at < 4 * quarter; at += 4 * gap) {
            int16_t *const a = work + at, *const b = a + gap, *const c = b + gap, *const d = c + gap;
            const int32_t sr = (int32_t)a[0] + c[0], si = (int32_t)a[1] + c[1];
            const int32_t ur = (int32_t)a[0] - c[0], ui = (int32_t)a[1] - c[1];
            const int32_t tr = (int32_t)b[0] + d[0], ti = (int32_t)b[1] + d[1];
            const int32_t vr = (int32_t)b[1] - d[1], vi = (int32_t)d[0] - b[0];
            a[0] = (int16_t)((sr + tr + 2) >> 2);
            a[1] = (int16_t)((si + ti + 2) >> 2);
            put_turned(b, sr - tr, si - ti, twice);
            put_turned(c, ur + vr, ui + vi, once);
            put_turned(d, ur - vr, ui - vi, thrice);
        }
    }
}

/* The last stage turns nothing, and has the radix that is left: 4 or 2. */
static void last_stage(int16_t *at, const int16_t *end, size_t gap)
{
    for (; gap == 2 && at != end; at += 8) {
        const int32_t sr = (int32_t)at[0] + at[4] + 2, si = (int32_t)at[1] + at[5] + 2;
        const int32_t ur = (int32_t)at[0] - at[4] + 2, ui = (int32_t)at[1] - at[5] + 2;
        const int32_t tr = (int32_t)at[2] + at[6], ti = (int32_t)at[3] + at[7];
        const int32_t vr = (int32_t)at[3] - at[7], vi = (int32_t)at[6] - at[2];
        at[0] = (int16_t)((sr + tr) >> 2), at[1] = (int16_t)((si + ti) >> 2);
        at[2] = (int16_t)((sr - tr) >> 2), at[3] = (int16_t)((si - ti) >> 2);
        at[4] = (int16_t)((ur + vr) >> 2), at[5] = (int16_t)((ui + vi) >> 2);
        at[6] = (int16_t)((ur - vr) >> 2), at[7] = (int16_t)((ui - vi) >> 2);
    }
    for (; at != end; at += 4) {
        const int32_t ar = (int32_t)at[0] + 1, ai = (int32_t)at[1] + 1, br = at[2], bi = at[3];
        at[0] = (int16_t)((ar + br) >> 1), at[1] = (int16_t)((ai + bi) >> 1);
        at[2] = (int16_t)((ar - br) >> 1), at[3] = (int16_t)((ai - bi) >> 1);
    }
}

uint8_t et_fft(const et_bands *bands, const int16_t *samples, uint8_t least_bits)
{
    const uint8_t bits = load(bands, samples, least_bits);
    size_t gap = bands->frame / 4;
    for (size_t angle_step = 2; gap > 2; gap /= 4, angle_step *= 4) {
        stage(bands, gap, angle_step);
    }
    last_stage(bands->work, bands->work + bands->frame, gap);
    return bits;
}

/* Counts up in a number whose bits are reversed. `top` is its highest. */
static inline size_t next_reversed(size_t reversed, size_t top)
{
    for (; reversed & top; top >>= 1) {
        reversed ^= top;
    }
    return reversed | top;
}

void et_start_bands(const et_bands *bands, et_band_reader *reader)
{
    reader->rising = reader->edge = 0;
    reader->bin = ET_U16(bands->edges) / 16;
    reader->mirror = 0;
    for (size_t n = reader->bin; n; n--) {
        reader->mirror = (uint16_t)next_reversed(reader->mirror, bands->frame / 4);
    }
    (void)et_next_band(bands, reader); /* the first slope only rises */
}

uint32_t et_next_band(const et_bands *bands, et_band_reader *reader)
{
    const et_address edge = bands->edges + 2 * (size_t)reader->edge++, sine = bands->sine;
    const size_t from = ET_U16(edge), to = ET_U16(edge + 2), quarter = bands->frame / 4;
    const int16_t *const work = bands->work;
    const uint32_t step = UINT32_MAX / (uint32_t)(to - from);
    size_t bin = reader->bin, reversed = reader->mirror;
    uint32_t total = reader->rising, rising = 0, climbed = (uint32_t)(16 * bin + 16 - from) * step;
    for (; bin < to / 16; climbed += 16 * step) {
        /* Reversed, half - bin is the complement of bin - 1. */
        const int16_t *const b = work + 2 * (2 * quarter - 1 - reversed);
        reversed = next_reversed(reversed, quarter);
        const int16_t *const a = work + 2 * reversed;
        const int is_low = ++bin <= quarter;
        const size_t angle = is_low ? bin : 2 * quarter - bin;
        const int32_t size = ET_I16(sine + 2 * (quarter - angle)), s = ET_I16(sine + 2 * angle);
        const int32_t c = is_low ? size : -size, dr = (int32_t)a[0] - b[0], di = (int32_t)a[1] + b[1];
        const int32_t x = (int32_t)a[0] + b[0] + ((c * di - s * dr + 8192) >> 14);
        const int32_t y = (int32_t)a[1] - b[1] - ((c * dr + s * di + 8192) >> 14);
        const uint32_t power = (uint32_t)(x * x + y * y);
        const uint16_t weight = (uint16_t)(climbed >> 16);
        total += power;
        rising += (power >> 16) * weight + ((power & 0xFFFF) * weight >> 16);
    }
    reader->bin = (uint16_t)bin;
    reader->mirror = (uint16_t)reversed;
    reader->rising = rising;
    return total - rising;
}

int16_t et_level(uint32_t power, uint8_t exponent)
{
    int doublings = exponent + 8 - 24;
    for (power++; power >> 17; power >>= 8) {
        doublings += 8;
    }
    for (; power >= 512; power >>= 1) {
        doublings++;
    }
    for (; power < 256; power <<= 1) {
        doublings--;
    }
    /* From one doubling to the next, a parabola is within 0.05 dB of the logarithm. */
    const int part = (int)power - 256;
    const int curve = (part * (256 - part) >> 6) * 22 >> 8;
    return (int16_t)(doublings < 0 ? 0 : doublings * 256 + part + curve);
}
