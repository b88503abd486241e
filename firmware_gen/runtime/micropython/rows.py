def _scale(values, codes, count, columns, offsets, scales):
    value, step = _single, len(scales) > 1
    for n in range(count):
        value[0] = values[columns[n] if columns else n]
        if value[0] - value[0]:
            raise ValueError("a value is not finite")
        value[0] -= offsets[n * step]
        value[0] *= scales[n * step]
        value[0] += 0.5
        code = value[0]
        codes[n] = 255 if code >= 255 else int(code) if code > 0 else 0
