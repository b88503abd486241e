"""Models that go on learning on the chip: making them, their state, and a twin of the C."""
