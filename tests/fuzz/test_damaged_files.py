import sys
from pathlib import Path

from tests.chips import run
from tests.fuzz.readers import KINDS

ROOT = Path(__file__).parents[2]


def test_no_reader_trips_over_a_damaged_file():
    lines = run(sys.executable, "-m", "tests.fuzz.readers", 40, cwd=ROOT).decode().splitlines()
    assert [line.partition(":")[0] for line in lines] == list(KINDS)
    assert all(line.endswith(" 0 faults") and " 0 refused" not in line for line in lines)
