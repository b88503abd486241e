def _anomaly(sums, codes, scale, deviations):
    """How badly the network copies its inputs, over the threshold."""
    total = 0
    for n, copy in enumerate(sums):
        miss = _f(_f(copy * scale[0]) - _f(_f(codes[n] * deviations[0]) - deviations[1]))
        total = _f(total + _f(miss * miss))
    return [_f(total / scale[1])]
