class _Window:
    """The last window as rows, oldest first. A row is the sum of `merge` samples' codes, raised by
    `lift` and divided by `step`."""

    def __init__(self, rows, merge, offsets, scales, limit, lift, step, most):
        self.rows, self.merge, self.totals = rows, merge, [0] * CHANNELS
        self.coding = offsets, scales, limit, lift, step, most
        self.seen = 0

    def put(self, sample):
        """Tells whether the sample completes a window."""
        rows, merge, totals, value = self.rows, self.merge, self.totals, _single
        offsets, scales, limit, lift, step, most = self.coding
        if self.seen == WINDOW:
            self.seen -= HOP
            gone = HOP // merge * CHANNELS
            if gone < len(rows):
                rows[:-gone] = rows[gone:]
        used = self.seen - WINDOW % merge  # rows line up with the window's end
        for channel in range(CHANNELS):
            value[0] = sample[channel]
            if value[0] - value[0]:
                self.seen = 0
                raise ValueError("a value is not finite")
            if used >= 0:
                value[0] -= offsets[channel]
                value[0] *= scales[channel]
                code = int(max(-limit, min(value[0], limit)))
                total = totals[channel] = code + (totals[channel] if used % merge else 0)
                rows[used // merge * CHANNELS + channel] = max(0, min((total + lift) // step, most))
        self.seen += 1
        return self.seen == WINDOW

    def put_all(self, values):
        for at in range(0, INPUTS, CHANNELS):
            self.put(values[at : at + CHANNELS])
