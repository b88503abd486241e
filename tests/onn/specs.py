"""Any valid small network, for hypothesis."""

from hypothesis import strategies as st

from tests.onn.networks import spec_of

_RESAMPLING = [(), ("none",), ("down", "up"), ("down", "none", "up"), ("down", "down", "up", "up")]


@st.composite
def specs(draw, sets=range(28), **options):
    layers = []
    for n, resample in enumerate([*(hidden := draw(st.sampled_from(_RESAMPLING))), "none"]):
        neurons = draw(st.integers(1, 6) if n < len(hidden) else st.sampled_from([1, 3]))
        order = draw(st.sampled_from([1, 1, 1, 2, 4]))
        choices = st.sampled_from(sets if order == 1 else [0, 7])
        chosen = draw(st.tuples(*[choices] * neurons))
        layers.append((draw(st.integers(1, 5)), chosen, order, resample))
    return spec_of(
        *layers,
        channels=draw(st.sampled_from([1, 3])),
        height=draw(st.integers(5, 12)),
        width=draw(st.integers(5, 35)),
        padding=draw(st.sampled_from(["edge", "zero"])),
        **{name: draw(strategy) for name, strategy in options.items()},
    )
