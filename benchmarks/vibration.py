"""Which weights are on a fan's blades: a spectrum beside the usual features."""

import argparse
from pathlib import Path

import numpy as np

import edgetrain as et
from benchmarks.published_data import find_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for accelerometer.csv")
    source = find_file(parser.parse_args().folder, "accelerometer.csv")
    # A recording ends only where the speed changes, so each speed is a group.
    how = et.ReadOptions(label="wconfid", group="pctid", window=128)
    splits = [et.prepare(source, how, seed=seed) for seed in range(3)]
    print("| Features | Accuracy at unseen speeds, 3 splits |\n|---|---|")
    for features in (None, ("spectrum",)):
        options = et.SparseOptions(features=features, method="set", epochs=20, precision="int8")
        scores = [et.evaluate(et.train(s.train, options).model, s.test)["accuracy"] for s in splits]
        print(f"| {','.join(features or ['the usual'])} | {np.mean(scores):.1%} |", flush=True)


if __name__ == "__main__":
    main()
