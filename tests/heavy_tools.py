"""The tools that scripts/setup-heavy.sh fetches."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("EDGETRAIN_HEAVY") or Path(__file__).parents[1] / "build/heavy")


@pytest.fixture
def heavy_tools(monkeypatch):
    monkeypatch.setenv("PATH", f"{FOLDER / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if (sdk := FOLDER / "pico/usr/src/pico-sdk").is_dir():
        monkeypatch.setenv("PICO_SDK_PATH", str(sdk))
