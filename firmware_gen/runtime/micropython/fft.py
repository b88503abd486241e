@micropython.viper
def _load_frame(
    rows: ptr16, at: int, stride: int, frame: int, bits: int, work: ptr16, cosine: ptr16
) -> int:
    """Takes the mean away, scales to 14 bits, and applies a Hann window. Returns the bits that the
    samples took, which are at least `bits`."""
    mean = 0
    for n in range(frame):
        mean += rows[at + n * stride]
    mean = mean // frame
    for n in range(frame):
        size = rows[at + n * stride] - mean
        if size < 0:
            size = 0 - size
        while size >> bits:
            bits += 1
    for n in range(frame):
        cos = cosine[n] - 32768
        if cos < 0:
            cos += 1  # so that it is halved towards zero
        work[n] = ((rows[at + n * stride] - mean) * (16384 - (cos >> 1)) >> bits + 1) + 32768
    return bits


@micropython.viper
def _transform(work: ptr16, frame: int, cosine: ptr16):
    """Of pairs, as complex numbers, into bit-reversed order. Each stage divides by its radix."""
    gap = frame >> 2
    angle_step = 2
    while gap >= 2:
        start = 0
        while start < frame:
            a = start
            angle = 0
            while a < start + gap:
                b = a + gap
                c = b + gap
                d = c + gap
                sr = work[a] + work[c]
                si = work[a + 1] + work[c + 1]
                tr = work[b] + work[d]
                ti = work[b + 1] + work[d + 1]
                ur = work[a] - work[c]
                ui = work[a + 1] - work[c + 1]
                vr = work[b + 1] - work[d + 1]
                vi = work[d] - work[b]
                work[a] = sr + tr + 2 >> 2
                work[a + 1] = si + ti + 2 >> 2
                for turns in range(1, 4):
                    if turns == 1:
                        to = c
                        x = ur + vr
                        y = ui + vi
                    elif turns == 2:
                        to = b
                        x = sr - tr
                        y = si - ti
                    else:
                        to = d
                        x = ur - vr
                        y = ui - vi
                    if gap == 2:  # the last stage turns nothing
                        work[to] = (x + 2 >> 2) + 32768
                        work[to + 1] = (y + 2 >> 2) + 32768
                    else:
                        cos = cosine[angle * turns] - 32768
                        sin = cosine[angle * turns - (frame >> 2) & frame - 1] - 32768
                        work[to] = ((x >> 1) * cos + (y >> 1) * sin + 32768 >> 16) + 32768
                        work[to + 1] = ((y >> 1) * cos - (x >> 1) * sin + 32768 >> 16) + 32768
                a += 2
                angle += angle_step
            start += 4 * gap
        gap >>= 2
        angle_step <<= 2
    if gap == 1:
        for n in range(frame >> 1):
            a = (n >> 1 << 2) + (n & 1)
            x = work[a]
            y = work[a + 2]
            work[a] = x + y >> 1
            work[a + 2] = (x - y >> 1) + 32768


@micropython.viper
def _add_bands(
    work: ptr16,
    frame: int,
    cosine: ptr16,
    places: ptr16,
    ends: ptr16,
    weights: ptr16,
    powers: ptr32,
    bands: int,
    dropped: int,
):
    """Adds each band's power to `powers`. A band rises over one slope and falls over the next."""
    half = frame >> 1
    risen = 0
    for slope in range(bands + 1):
        total = risen
        risen = 0
        n = ends[slope] + 1
        while n <= ends[slope + 1]:
            a = places[n]
            b = places[half - n]
            dr = work[a] - work[b]
            di = work[a + 1] + work[b + 1] - 65536
            cos = cosine[n] - 32768
            sin = cosine[n - (frame >> 2) & frame - 1] - 32768
            x = work[a] + work[b] - 65536 + 2 * (cos * di - sin * dr + 32768 >> 16)
            y = work[a + 1] - work[b + 1] - 2 * (cos * dr + sin * di + 32768 >> 16)
            power = x * x + y * y
            weight = weights[n]
            total += power
            risen += (power >> 16) * weight + ((power & 0xFFFF) * weight >> 16 & 0xFFFF)
            n += 1
        if slope:
            powers[slope - 1] = powers[slope - 1] + (total - risen + (1 << dropped >> 1) >> dropped)


def _bit_length(value):
    bits = 0
    while value >> bits:
        bits += 1
    return bits


def _level(power, exponent):
    """The logarithm of power * 2^exponent, with 256 for each doubling."""
    whole = _bit_length(power + 1) - 1
    part = (power + 1 << 8 >> whole) - 256
    return max((whole + exponent - 24) * 256 + part + ((part * (256 - part) >> 6) * 22 >> 8), 0)


class _Spectrum:
    def __init__(self, cosine, places, ends, weights):
        self.frame, self.tables = len(cosine), (cosine, places, ends, weights)
        self.work = array("H", bytes(2 * self.frame))
        self.powers = array("I", bytes(4 * (len(ends) - 2)))

    def clear(self):
        for n in range(len(self.powers)):
            self.powers[n] = 0

    def add(self, rows, at, stride, bits, dropped):
        """Adds one frame's bands to `powers`, and returns the bits that its samples took."""
        work, frame, powers = self.work, self.frame, self.powers
        cosine, places, ends, weights = self.tables
        bits = _load_frame(rows, at, stride, frame, bits, work, cosine)
        _transform(work, frame, cosine)
        _add_bands(work, frame, cosine, places, ends, weights, powers, len(powers), dropped)
        return bits
