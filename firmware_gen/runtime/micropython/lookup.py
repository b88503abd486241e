@micropython.viper
def _look_up(x: ptr8, y: ptr8, table: ptr8, count: int):
    for n in range(count):
        y[n] = table[x[n]]
