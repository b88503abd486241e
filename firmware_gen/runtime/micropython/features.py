# These read one channel of a window: rows[at], rows[at + stride] and so on, up to `end`.
@micropython.viper
def _sum(rows: ptr16, at: int, end: int, stride: int) -> int:
    total = 0
    while at < end:
        total += rows[at] - 32768
        at += stride
    return total


@micropython.viper
def _extreme(rows: ptr16, at: int, end: int, stride: int, sign: int) -> int:
    most = sign * rows[at]
    while at < end:
        if sign * rows[at] > most:
            most = sign * rows[at]
        at += stride
    return sign * most - 32768


@micropython.viper
def _distances(rows: ptr16, at: int, end: int, stride: int, origin: int, follows: int) -> int:
    """Half their sum: from the origin, or from the sample before."""
    halves = 0
    odd = 0
    while at < end:
        distance = rows[at] - origin
        if distance < 0:
            distance = 0 - distance
        halves += distance >> 1
        odd += distance & 1
        if follows:
            origin = rows[at]
        at += stride
    return halves + (odd >> 1)


@micropython.viper
def _band(rows: ptr16, at: int, end: int, stride: int, centre: int, band: int, parts: ptr32) -> int:
    """A Hann window over eight samples, then one bin of their transform. Counts the parts."""
    count = 0
    diagonal = 181 * (2 - band)  # 256 cos(45 degrees), for bands 1 and 3
    while at + 7 * stride < end:
        y1 = (rows[at + stride] - centre) * 19 >> 4
        y2 = (rows[at + 2 * stride] - centre) * 4
        y3 = (rows[at + 3 * stride] - centre) * 109 >> 4
        y4 = (rows[at + 4 * stride] - centre) * 8
        y5 = (rows[at + 5 * stride] - centre) * 109 >> 4
        y6 = (rows[at + 6 * stride] - centre) * 4
        y7 = (rows[at + 7 * stride] - centre) * 19 >> 4
        if band == 4:
            parts[count] = y2 + y4 + y6 - y1 - y3 - y5 - y7
            parts[count + 1] = 0
        elif band == 2:
            parts[count] = y4 - y2 - y6
            parts[count + 1] = y1 - y3 + y5 - y7
        else:
            parts[count] = ((y1 - y3 - y5 + y7) * diagonal >> 8) - y4
            parts[count + 1] = ((y1 + y3 - y5 - y7) * diagonal >> 8) + y2 - y6
        count += 2
        at += 4 * stride
    return count


@micropython.viper
def _octave(rows: ptr16, at: int, end: int, stride: int, half: int, parts: ptr32) -> int:
    """The differences between neighbouring runs of samples. Counts them."""
    count = 0
    run = half * stride
    while at + 2 * run - stride < end:
        difference = 0
        stop = at + run
        while at < stop:
            difference += rows[at] - rows[at + run]
            at += stride
        parts[count] = difference
        count += 1
        at += run
    return count


@micropython.viper
def _squares(parts: ptr32, count: int):
    """Their sum, in three pieces of 24 bits. Each part is below 2^23."""
    top = 0
    high = 0
    low = 0
    for n in range(count):
        part = parts[n] & 0xFFFFFF
        if part >> 23:
            part = 0x1000000 - part
        upper = part >> 12
        lower = part & 0xFFF
        cross = 2 * upper * lower
        low += lower * lower + ((cross & 0xFFF) << 12)
        high += upper * upper + (cross >> 12) + (low >> 24)
        top += high >> 24
        low &= 0xFFFFFF
        high &= 0xFFFFFF
    return top, high, low


def _logarithm(top, high, low):
    """256 for each doubling, in straight pieces; below 512 the value itself."""
    halvings, power = 0, top << 48 | high << 24 | low
    for step in (32, 16, 8, 4, 2, 1):
        if power >> step >= 256:
            halvings, power = halvings + step, power >> step
    return (halvings << 8) + power


def _feature(rows, number, parts):
    first, kind, count = number >> 5, number & 31, len(rows) // CHANNELS
    series = rows, first, len(rows), CHANNELS
    if kind >= 13:  # an eighth of the window
        at, end = ((kind - 13 + n) * count // 8 * CHANNELS + first for n in (0, 1))
        return _sum(rows, at, end, CHANNELS)
    if kind >= 9:
        return _logarithm(*_squares(parts, _octave(*(series + (4 << kind - 9, parts)))))
    if kind == 4:
        return _distances(*(series + (rows[first], 1)))
    if kind in (2, 3):
        return _extreme(*(series + (2 * kind - 5,)))
    if kind == 0:
        return _sum(*series)
    mean = _sum(*series) // count + 32768
    if kind == 1:
        return _distances(*(series + (mean, 0)))
    return _logarithm(*_squares(parts, _band(*(series + (mean, kind - 4, parts)))))


def _features(window, codes, numbers, offsets, scales, parts, spectrum=None):
    channel, plain = -1, 32 * CHANNELS
    for n, number in enumerate(numbers):
        if number < plain:
            feature = _feature(window.rows, number, parts)
        else:
            wanted, band = divmod(number - plain, len(spectrum.powers))
            if wanted != channel:
                channel, exponent = wanted, _welch(window.rows, wanted, spectrum)
            feature = _level(spectrum.powers[band], exponent)
        codes[n] = min(max(feature - offsets[n], 0) * scales[n] + (1 << 23) >> 24, 255)
