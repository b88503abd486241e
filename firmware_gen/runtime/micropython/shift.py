@micropython.viper
def _shift(sums: ptr32, y: ptr8, at: int, count: int, outputs: int, biases: ptr16, shifts: ptr8):
    """From sums to codes. It keeps a larger code that is there, which makes a max pool."""
    sign = 1
    sign <<= 31
    mask = sign + sign - 1
    made = 0
    for _ in range(count):
        for n in range(outputs):
            code = ((sums[made] & mask ^ sign) - sign >> shifts[n]) + biases[n] - 32768
            if code > 255:
                code = 255
            if code > y[at + made]:
                y[at + made] = code
            made += 1
