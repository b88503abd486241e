def _exp_nonpositive(x):
    """From float32 sums and products alone, which every port rounds alike."""
    x = max(x, -60)
    halvings = int(_f(_f(x * _f(-1442695 / 1000000)) + 0.5))
    rest = _f(x + _f(halvings * _f(6931472 / 10000000)))
    series = _f(1 / 720)
    for factorial in (120, 24, 6, 2, 1, 1):
        series = _f(_f(series * rest) + _f(1 / factorial))
    return series / (1 << halvings // 3) / (1 << (halvings + 1) // 3) / (1 << (halvings + 2) // 3)


def _softmax(sums, scale):
    values = _scaled(sums, scale)
    largest, total = max(values), 0
    powers = [_exp_nonpositive(_f(value - largest)) for value in values]
    for power in powers:
        total = _f(total + power)
    return [_f(power / total) for power in powers]


def _sigmoid(sums, scale):
    pairs = ((value, _exp_nonpositive(-abs(value))) for value in _scaled(sums, scale))
    return [_f((small if value < 0 else 1) / _f(small + 1)) for value, small in pairs]
