@micropython.viper
def _multiply(
    sums: ptr32,
    y: ptr8,
    at: int,
    count: int,
    outputs: int,
    biases: ptr32,
    multipliers: ptr32,
    zero: int,
):
    """As _shift, but by a multiplier in 2^-32ths. It multiplies by 16-bit halves."""
    sign = 1
    sign <<= 31
    mask = sign + sign - 1
    made = 0
    for _ in range(count):
        for n in range(outputs):
            total = (sums[made] + biases[n] & mask ^ sign) - sign
            high = multipliers[n] >> 16
            low = multipliers[n] & 0xFFFF
            one = (total >> 16) * low
            other = (total & 0xFFFF) * high
            middle = (one & 0xFFFF) + (other & 0xFFFF) + ((total & 0xFFFF) * low >> 16 & 0xFFFF)
            code = (
                (total >> 16) * high + (one >> 16) + (other >> 16) + (middle + 32768 >> 16) + zero
            )
            if code > 255:
                code = 255
            if code > y[at + made]:
                y[at + made] = code
            made += 1
