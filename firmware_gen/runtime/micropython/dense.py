@micropython.viper
def _dense(x: ptr8, sums: ptr32, count: int, weights: ptr8, inputs: int, outputs: int):
    """For each of `count` vectors in `x`."""
    made = 0
    for vector in range(count):
        first = vector * inputs
        end = first + inputs
        lift = 0
        for at in range(first, end):
            lift += x[at] << 7
        place = 0
        for _ in range(outputs):
            total = 0 - lift
            at = first
            while at + 3 < end:
                total += (
                    x[at] * weights[place]
                    + x[at + 1] * weights[place + 1]
                    + x[at + 2] * weights[place + 2]
                    + x[at + 3] * weights[place + 3]
                )
                at += 4
                place += 4
            while at < end:
                total += x[at] * weights[place]
                at += 1
                place += 1
            sums[made] = total
            made += 1
