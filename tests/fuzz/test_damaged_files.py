import sys
from pathlib import Path

import pytest

from tests.chips import run
from tests.fuzz.readers import KINDS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("count", [6, pytest.param(40, marks=pytest.mark.heavy)])
def test_no_reader_trips_over_a_damaged_file(count):
    """In a process of its own, for the caps on memory and time."""
    output = run(sys.executable, "-m", "tests.fuzz.readers", count, cwd=ROOT)
    lines = output.decode().splitlines()
    assert [line.partition(":")[0] for line in lines] == list(KINDS)
    assert all(line.endswith(" 0 faults") and " 0 refused" not in line for line in lines)
