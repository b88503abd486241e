@micropython.viper
def _gather(
    x: ptr8,
    patches: ptr8,
    top: int,
    left: int,
    step: int,
    count: int,
    rows: int,
    line: int,
    kernel_rows: int,
    kernel_line: int,
    outside: int,
):
    """Copies `count` patches along one row. Distances along a row count values, not columns."""
    made = 0
    for _ in range(count):
        for row in range(top, top + kernel_rows):
            start = row * line
            inside = line
            if row < 0 or row >= rows:
                inside = 0
            for at in range(left, left + kernel_line):
                if at >= 0 and at < inside:
                    patches[made] = x[start + at]
                else:
                    patches[made] = outside
                made += 1
        left += step


def _conv(x, y, add_up, matrix, finish, scaling, sliding, pool, outside):
    rows, columns, channels, kernel_rows, kernel_columns, down, across = sliding[:7]
    above, left, made_rows, count = sliding[7:]
    filters, step = matrix[2], pool * across * channels
    sizes = step, count, rows, columns * channels, kernel_rows, kernel_columns * channels, outside
    _clear(y, made_rows * count * filters)
    for row in range(made_rows * pool):
        for rival in range(pool):
            _gather(x, _patches, row * down - above, (rival * across - left) * channels, *sizes)
            add_up(_patches, _sums, count, *matrix)
            finish(_sums, y, row // pool * count * filters, count, filters, *scaling)
