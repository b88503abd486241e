@micropython.viper
def _watch_codes(state: ptr16, settings: ptr16, codes: ptr16, first: int, end: int):
    """`state` has the samples that events must still wait, and then for each channel its last
    code, how often that came, and whether it came by a jump. `settings` ends with a 1 for each
    channel that is watched."""
    # Viper loses the types of a tuple of constants, or of four values.
    extreme, jump = settings[0], settings[1]
    length, channels = settings[4], settings[5]
    at = first
    while at < end:
        frozen = 32767
        longest = has_jumped = 0
        for n in range(channels):
            own, raised = 1 + 3 * n, codes[at + n] + 32768 & 0xFFFF
            step, run = raised - state[own], state[own + 1]
            if run == 0 or step != 0:
                state[own + 2] = 1 if run != 0 and (step >= jump or step + jump <= 0) else 0
                state[own] = raised
                run = 0
            if run < 32767:
                run += 1
            state[own + 1] = run
            if run < frozen:
                frozen = run
            if settings[6 + n]:
                has_jumped |= state[own + 2]
                if run > longest and (raised >= 32768 + extreme or raised + extreme <= 32768):
                    longest = run
        if has_jumped and frozen > longest:
            longest = frozen
        if longest > settings[3]:
            state[0] = length
        elif state[0] > 1:
            state[0] = state[0] - 1
        else:
            state[0] = 1 if longest > settings[2] or frozen >= length or frozen == 32767 else 0
        at += channels


class _Watch:
    """Notices samples that are frozen or at a rail."""

    def __init__(self, settings, offsets, scales):
        self.settings, self.scaling = settings, (offsets, scales)
        self.codes = array("h", bytes(2 * CHANNELS))
        self.reset()

    def reset(self):
        self.state = array("H", bytes(2 + 6 * CHANNELS))

    def take(self, codes, first, end):
        _watch_codes(self.state, self.settings, codes, first, end)

    def put(self, sample):
        offsets, scales = self.scaling
        for n in range(CHANNELS):
            code = _f(_f(_f(sample[n]) - offsets[n]) * scales[n])
            self.codes[n] = int(max(-32768, min(code, 32767)))
        self.take(self.codes, 0, CHANNELS)
