"""Runs the benchmarks behind every figure in the docs, one at a time, into build/bench."""

import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# The page that shows the figures, and the commands. DATA is the folder of public data sets.
BENCHMARKS = {
    "docs/benchmarks.md": (
        "accuracy_per_byte",
        "byte_savers",
        "small_tables DATA",
        "wide_rows DATA",
        "published_table DATA --sets lung_discrete TOX_171 --runs 5",
        "published_table DATA --sets COIL20 --runs 3",
        "published_table DATA --sets Fashion-MNIST --runs 1"
        " --methods sf2sf-rand set sf2sf-ba sf2sf-5",
        "sensors DATA",
        "convolutions DATA",
        "conv_epoch",
        "events gestures DATA",
        "events words DATA",
        "anomalies DATA",
        "anomalies DATA --board arduino-uno",
        "anomalies DATA --board mps2-an386",
        "live_memory",
        "onnx_samples DATA",
        "imported_networks DATA",
        "imported_networks DATA --prune",
        "step_costs",
        "latency_limits",
        "micropython_speed DATA",
        "epoch_time",
        "epoch_parts",
        "training_memory",
        "large_table",
        "start_up",
        "combinations",
        "damaged_files",
        "keywords DATA",
        "vibration DATA",
        "wrong_labels DATA",
        "chip_kernels",
        "serial_bridge",
        "fuzz_frames",
        "learning nothing",
        "learning cost",
        "learning person DATA",
    ),
    "docs/onn-benchmarks.md": (
        "onn_denoise DATA",
        "onn_published DATA --tasks transformation",
        "onn_published DATA --tasks synthesis --folds 3 --control-folds 1 --gis-folds 1",
        "onn_published DATA --tasks denoising --epochs 12",
        "onn_step_costs",
        "onn_speed",
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="see docs/benchmarks.md")
    parser.add_argument("only", nargs="*", help="names of benchmarks; default: all")
    arguments = parser.parse_args()
    commands = [(page, line) for page, lines in BENCHMARKS.items() for line in lines]
    if unknown := set(arguments.only) - {line.split()[0] for _, line in commands}:
        parser.error(f"there is no benchmark {min(unknown)}")
    (results := ROOT / "build" / "bench").mkdir(parents=True, exist_ok=True)
    left = []
    for n, (page, line) in enumerate(commands):
        name, *words = line.split()
        if arguments.only and name not in arguments.only:
            continue
        if "DATA" in words and not arguments.data:
            left.append(f"{line}: give DATA=FOLDER")
            continue
        print(f"\n## {line}, for {page}\n", flush=True)
        words = [str(arguments.data.resolve()) if word == "DATA" else word for word in words]
        command = [sys.executable, "-m", f"benchmarks.{name}", *words]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        print(done.stdout, end="", flush=True)
        (results / f"{n:02}-{name}.md").write_text(done.stdout)
        left += [f"{line}: failed"] * bool(done.returncode)
    for problem in left:
        print(f"Not regenerated: {problem}", file=sys.stderr)
    return bool(left)


if __name__ == "__main__":
    sys.exit(main())
