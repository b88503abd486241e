@micropython.viper
def _global_mean(x: ptr8, y: ptr8, size: int, channels: int, shifts: ptr8):
    for channel in range(channels):
        total = 1 << shifts[channel] >> 1
        at = channel
        while at < size:
            total += x[at]
            at += channels
        total >>= shifts[channel]
        if total > 255:
            total = 255
        y[channel] = total
