"""How many of twelve labels that were changed on purpose `check` names, among how many suspects."""

import argparse
import random
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from benchmarks.command_line import run
from benchmarks.published_data import find_file
from edgetrain.data.sources import DIGITS

CHANGED = 12
WAND_CHANGES = (("alpha", "beta"), ("beta", "gamma"), ("gamma", "_unknown"), ("_idle", "alpha"))
DIGIT_CHANGES = ((3, 8), (1, 7), (9, 4))


def rename_takes(source: Path, old: str, new: str, folder: Path, seed: int) -> set[str]:
    with zipfile.ZipFile(source) as archive:
        archive.extractall(folder)
    takes = random.Random(seed).sample(sorted(folder.glob(f"{old}.*")), CHANGED)
    return {take.rename(folder / take.name.replace(old, new, 1)).name for take in takes}


def relabel_rows(old: int, new: int, path: Path, seed: int) -> set[int]:
    rows = np.loadtxt(DIGITS, delimiter=",", skiprows=1)
    chosen = random.Random(seed).sample(np.flatnonzero(rows[:, -1] == old).tolist(), CHANGED)
    rows[chosen, -1] = new
    header = ",".join([*(f"p{n}" for n in range(rows.shape[1] - 1)), "digit"])
    np.savetxt(path, rows, "%g", ",", header=header, comments="")
    return {row + 2 for row in chosen}  # lines count from 1, after the header


def show(name: str, data: Path, changed: set[str] | set[int]) -> None:
    result = run("check", data)
    suspects = [each for each in result["findings"] if each["kind"] == "suspect-label"]
    named = {Path(each["file"]).name if data.is_dir() else each["line"] for each in suspects}
    figures = f"{len(named & changed)} | {len(suspects)} | {result['cpu_seconds']:.0f}"
    print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for the wand recordings")
    parser.add_argument("--seed", type=int, default=0, help="chooses the labels to change")
    given = parser.parse_args()
    wand = find_file(given.folder, "magic-wand-1_5sec.zip")
    print(f"| Changed | Named, of {CHANGED} | Suspects | CPU s |\n|---|---|---|---|")
    for old, new in WAND_CHANGES:
        with tempfile.TemporaryDirectory() as name:
            changed = rename_takes(wand, old, new, Path(name), given.seed)
            show(f"Wand, {old} to {new}", Path(name), changed)
    for digit, other in DIGIT_CHANGES:
        with tempfile.TemporaryDirectory() as name:
            table = Path(name, "digits.csv")
            show(
                f"Digits, {digit} to {other}", table, relabel_rows(digit, other, table, given.seed)
            )


if __name__ == "__main__":
    main()
