def _welch(rows, channel, spectrum):
    """Adds up frames that overlap by half or more. Returns the exponent of their powers."""
    spare = len(rows) // CHANNELS - spectrum.frame
    steps = -(-spare // (spectrum.frame // 2))
    dropped = _bit_length(steps // 4)  # four frames fit in 32 bits
    high, low = (_extreme(rows, channel, len(rows), CHANNELS, sign) for sign in (1, -1))
    bits = _bit_length(high - low)
    spectrum.clear()
    for step in range(steps + 1):
        start = step * spare // max(1, steps)
        spectrum.add(rows, start * CHANNELS + channel, CHANNELS, bits, dropped)
    return 2 * bits + dropped
