@micropython.viper
def _sparse(
    x: ptr8,
    sums: ptr32,
    count: int,
    weights: ptr8,
    inputs: int,
    outputs: int,
    indices: ptr8,
    counts: ptr8,
):
    """For each of `count` vectors in `x`. An index is a place in a tile of 255 inputs."""
    made = 0
    for vector in range(count):
        stop = (vector + 1) * inputs
        place = 0
        tile = 0
        for _ in range(outputs):
            total = 0
            first = stop - inputs
            while first < stop:
                end = place + counts[tile]
                while place < end:
                    total += x[first + indices[place]] * (weights[place] - 128)
                    place += 1
                tile += 1
                first += 255
            sums[made] = total
            made += 1
