def _scaled(sums, scale):
    return [_f(each * scale[0]) for each in sums]
