@micropython.viper
def _look_up_chosen(x: ptr8, y: ptr8, table: ptr8, count: int, columns: ptr16):
    for n in range(count):
        y[n] = table[x[columns[n]]]


def _scale_pixels(values, codes, count, columns, offsets, scales, table):
    """Bytes need no floats, since a table holds the code of each."""
    if not isinstance(values, (bytes, bytearray)):
        _scale(values, codes, count, columns, offsets, scales)
    elif columns:
        _look_up_chosen(values, codes, table, count, columns)
    else:
        _look_up(values, codes, table, count)
