import sys
from pathlib import Path

import pytest

from tests.chips import run
from tests.fuzz.readers import KINDS

ROOT = Path(__file__).parents[2]
NAMES = list(KINDS)
TABLES, RECORDINGS = NAMES.index("table"), NAMES.index("recordings")
# Each share has a process of its own, for its caps, and trains only the models that it needs.
SHARES = {
    "models": NAMES[:TABLES],
    "tables": NAMES[TABLES:RECORDINGS],
    "recordings and pictures": NAMES[RECORDINGS:],
}


@pytest.mark.parametrize("share", SHARES)
def test_no_reader_trips_over_a_damaged_file(share):
    output = run(sys.executable, "-m", "tests.fuzz.readers", 15, *SHARES[share], cwd=ROOT)
    lines = output.decode().splitlines()
    assert [line.partition(":")[0] for line in lines] == SHARES[share]
    assert all(line.endswith(" 0 faults") and " 0 refused" not in line for line in lines)
