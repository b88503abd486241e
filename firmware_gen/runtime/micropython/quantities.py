def _quantities(sums, scales, offsets):
    return [_f(_f(each * scales[n]) + offsets[n]) for n, each in enumerate(sums)]
