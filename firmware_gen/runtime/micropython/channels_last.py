@micropython.viper
def _channels_last(x: ptr8, y: ptr8, channels: int, positions: int):
    for channel in range(channels):
        for position in range(positions):
            y[position * channels + channel] = x[channel * positions + position]
