@micropython.viper
def _clear(y: ptr8, count: int):
    for n in range(count):
        y[n] = 0


def _layer(x, y, add_up, matrix, finish, scaling):
    add_up(x, _sums, 1, *matrix)
    _clear(y, matrix[2])
    finish(_sums, y, 0, 1, matrix[2], *scaling)
