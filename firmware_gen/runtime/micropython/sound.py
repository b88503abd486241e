@micropython.viper
def _keep(ring: ptr16, at: int, frame: int, samples: ptr16, first: int, end: int) -> int:
    """The ring holds each sample twice, so that the last frame is always in one piece."""
    for n in range(first, end):
        raised = samples[n] + 32768 & 0xFFFF
        ring[at] = raised
        ring[at + frame] = raised
        at = at + 1 & frame - 1
    return at


def _whole(value):
    if value - value:
        _window.seen = 0
        raise ValueError("a value is not finite")
    return int(max(-32768, min(_f(value), 32767)))


def _as_sound(samples):
    if isinstance(samples, (bytes, bytearray)):
        return array("h", samples)
    if isinstance(samples, array) and len(bytes(samples[:1])) == 2:
        return samples
    return array("h", (_whole(value) for value in samples))


class _Sound:
    """The last window, as a row of mel bands for each frame. Frames line up with its end."""

    def __init__(self, rows, spectrum, step, silence, per_doubling):
        self.rows, self.spectrum, self.step = rows, spectrum, step
        self.coding = silence, per_doubling
        self.ring, self.at, self.seen = array("H", bytes(4 * spectrum.frame)), 0, 0

    def take(self, samples, first):
        """Takes samples from `first` up to the next frame's end, and returns where it stopped."""
        rows, spectrum, step = self.rows, self.spectrum, self.step
        bands = len(spectrum.powers)
        if self.seen == WINDOW:
            self.seen -= HOP
            gone = HOP // step * bands
            if gone < len(rows):
                rows[:-gone] = rows[gone:]
        later = min((WINDOW - self.seen - 1) // step, len(rows) // bands - 1)  # frames after it
        end = min(len(samples), first + WINDOW - later * step - self.seen)
        self.at = _keep(self.ring, self.at, spectrum.frame, samples, first, end)
        self.seen += end - first
        if self.seen == WINDOW - later * step:
            spectrum.clear()
            exponent, (silence, per_doubling) = (
                2 * spectrum.add(self.ring, self.at, 1, 0, 0),
                self.coding,
            )
            for n, power in enumerate(spectrum.powers):
                code = silence + (_level(power, exponent) * per_doubling + 128 >> 8)
                rows[len(rows) - (later + 1) * bands + n] = min(code, 255)
        return end

    def put(self, sample):
        self.take(_as_sound(sample), 0)
        return self.seen == WINDOW

    def put_all(self, values):
        samples, at = _as_sound(values), 0
        while at < len(samples):
            at = self.take(samples, at)
