@micropython.viper
def _add(a: ptr8, b: ptr8, y: ptr8, count: int, gain_a: int, gain_b: int, lift: int):
    for n in range(count):
        code = a[n] * gain_a + b[n] * gain_b + lift >> 16
        if code < 0:
            code = 0
        if code > 255:
            code = 255
        y[n] = code
