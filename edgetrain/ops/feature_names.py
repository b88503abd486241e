"""Which features a model computes from each channel of a window."""

import msgspec

# A feature's place in this list is its number in C and in the model file: only ever append.
KINDS = (
    *("mean", "spread", "minimum", "maximum", "change"),
    *(f"band{n}" for n in range(1, 5)),
    *(f"octave{n}" for n in range(1, 5)),
    *(f"raw{n}" for n in range(1, 9)),
)
KINDS_PER_CHANNEL = 32  # feature number = channel * this + kind, which leaves room for new kinds

GROUPS = {
    "mean": KINDS[:1],
    "stats": KINDS[:5],
    "bands": KINDS[5:9],
    "octaves": KINDS[9:13],
    "raw": KINDS[13:21],
    "spectrum": (),  # its bands are numbered after the other features of all channels
}


class Features(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The features themselves are the model's `input.column`."""

    merge: int = 1  # this many samples are added up into one, to save RAM; it divides the hop
    frame: int = 0  # samples in one transform, if there is a spectrum
    bands: int = 0  # of each channel's spectrum


def feature_numbers(channels: int, groups: tuple[str, ...], bands: int = 0) -> list[int]:
    kinds = sorted({KINDS.index(kind) for group in groups for kind in GROUPS[group]})
    plain = [channel * KINDS_PER_CHANNEL + kind for channel in range(channels) for kind in kinds]
    return [*plain, *range(channels * KINDS_PER_CHANNEL, channels * (KINDS_PER_CHANNEL + bands))]
