def _quick_softmax(sums, scale):
    """With the exponential as a cubic in whole numbers."""
    rate, largest, powers = _f(scale[0] * 1512775), max(sums), []
    if not 256 <= rate < 65536:
        return _softmax(sums, scale)
    for each in sums:
        halvings = (largest - each) * int(rate)
        part = halvings >> 4 & 0xFFFF
        fall = part * (45323 - (part * (15145 - (part * 2590 >> 16)) >> 16)) >> 16
        powers.append(32768 - (fall >> 1) >> min(halvings >> 20, 16))
    share = _f(1 / _f(sum(powers)))
    return [_f(power * share) for power in powers]
