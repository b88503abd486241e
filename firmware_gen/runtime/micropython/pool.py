@micropython.viper
def _pool_patch(
    x: ptr8, y: ptr8, to: int, first: int, rows: int, run: int, line: int, channels: int, taps: int
):
    """The mean of so many `taps`, or with 0 the largest value."""
    for channel in range(channels):
        total = 0
        most = 0
        for row in range(rows):
            at = first + row * line + channel
            end = at + run
            while at < end:
                total += x[at]
                if x[at] > most:
                    most = x[at]
                at += channels
        if taps:
            most = (total + (taps >> 1)) // taps
        y[to + channel] = most


def _pool(x, y, sliding, is_mean):
    rows, columns, channels, kernel_rows, kernel_columns, down, across = sliding[:7]
    above, before, made_rows, made_columns = sliding[7:]
    line, to = columns * channels, 0
    for row in range(made_rows):
        top = max(row * down - above, 0)
        height = min(row * down - above + kernel_rows, rows) - top
        for column in range(made_columns):
            left = max(column * across - before, 0)
            width = min(column * across - before + kernel_columns, columns) - left
            first, taps = top * line + left * channels, height * width * is_mean
            _pool_patch(x, y, to, first, height, width * channels, line, channels, taps)
            to += channels
