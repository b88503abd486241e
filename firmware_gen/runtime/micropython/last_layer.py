def _last_layer(x, add_up, matrix, biases, shifts):
    add_up(x, _sums, 1, *matrix)
    return [max(-32768, min((_sums[n] >> shifts[n]) + b, 32767)) for n, b in enumerate(biases)]
