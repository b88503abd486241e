"""Runs the benchmarks behind every figure in the docs, into build/bench.

Results are kept by the version of the code, so a pass that was stopped goes on where it was.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.processor import processor_name
from edgetrain.files import write_file

ROOT = Path(__file__).parents[1]
MEASURED = ("edgetrain", "firmware_gen", "boards")

# DATA is the folder of public data sets.
BENCHMARKS = (
    "accuracy_per_byte",
    "byte_savers",
    "small_tables DATA",
    "wide_rows DATA",
    "published_table DATA --sets lung_discrete TOX_171 --runs 5",
    "published_table DATA --sets COIL20 --runs 3",
    *(
        f"published_table DATA --sets Fashion-MNIST --runs 1 --methods {method}"
        for method in ("sf2sf-rand", "set", "sf2sf-ba", "sf2sf-5")
    ),
    "sensors DATA",
    "body_or_features DATA",
    "body_or_features DATA --few",
    "convolutions DATA fashion-2KiB fashion-8KiB",
    "convolutions DATA fashion-32KiB",
    "convolutions DATA fashion-uno cifar-16KiB",
    "convolutions DATA wand-8KiB watch-8KiB",
    "conv_epoch",
    "events gestures DATA",
    "events words DATA",
    "anomalies DATA",
    "anomalies DATA --board arduino-uno",
    "anomalies DATA --board mps2-an386",
    "live_memory",
    "long_sound",
    "near_copies",
    "published_networks DATA",
    "imported_networks DATA",
    "imported_networks DATA --prune",
    "step_costs",
    "host_speed DATA",
    "latency_limits",
    "micropython_speed DATA",
    "epoch_time",
    "epoch_parts",
    "pi_loops",
    "training_memory",
    "large_table",
    "start_up",
    "combinations",
    "damaged_files",
    "keywords DATA",
    "wake_word DATA",
    "wake_word DATA --clips 20",
    "vibration DATA",
    "wrong_labels DATA",
    "chip_kernels",
    "serial_bridge",
    "fuzz_frames",
    "learning nothing",
    "learning cost",
    *(f"practice {name} DATA" for name in ("small-watch", "watch", "fsdd", "uwave")),
    "float_practice small-watch DATA",
    *(f"fleets {part} DATA" for part in ("rounds", "new-class", "sparse", "scale")),
    "onn_denoise DATA",
    "onn_published DATA --tasks transformation",
    "onn_published DATA --tasks synthesis --folds 3 --control-folds 1 --gis-folds 1",
    "onn_published DATA --tasks denoising --folds 3 --rates 0.00003 0.0001 0.0003 0.001",
    "onn_step_costs",
    "onn_speed",
)
# These read a clock, so they run last and alone. The others share the cores.
TIMED = {
    "conv_epoch",
    "epoch_parts",
    "epoch_time",
    "large_table",
    "host_speed",
    "micropython_speed",
    "near_copies",
    "onn_speed",
    "start_up",
}


def code_version(root: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for folder in MEASURED for path in (root / folder).rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


def result_file(results: Path, line: str) -> Path:
    return results / (re.sub(r"\W+", "-", line.replace(" DATA", "")) + ".md")


def run_benchmark(line: str, data: Path | None, results: Path) -> str | None:
    """Returns why there is no result, if there is none."""
    name, *words = line.split()
    if "DATA" in words and not data:
        return f"{line}: give DATA=FOLDER"
    words = [str(data) if word == "DATA" else word for word in words]
    command, start = [sys.executable, "-m", f"benchmarks.{name}", *words], time.perf_counter()
    # A library's own threads would take the next benchmark's core.
    threads = {} if name in TIMED else {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | threads, stdout=subprocess.PIPE, text=True
    )
    seconds = time.perf_counter() - start
    result = f"## {line}\n\n{seconds:.0f} s on {processor_name()}\n\n{done.stdout}"
    print(result, flush=True)
    if done.returncode:
        return f"{line}: failed"
    write_file(result_file(results, line), result)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=lambda name: Path(name).resolve(), help="see docs/benchmarks.md"
    )
    parser.add_argument(
        "only", nargs="*", help="benchmarks to run again; default: all that are left"
    )
    arguments = parser.parse_args()
    names = {line: line.split()[0] for line in BENCHMARKS}
    if unknown := set(arguments.only) - set(names.values()):
        parser.error(f"there is no benchmark {min(unknown)}")
    (results := ROOT / "build" / "bench" / code_version(ROOT)).mkdir(parents=True, exist_ok=True)
    if arguments.only:
        lines = [line for line in names if names[line] in arguments.only]
    else:
        lines = [line for line in names if not result_file(results, line).exists()]
    print(f"Running {len(lines)} of {len(names)} into {results.relative_to(ROOT)}\n", flush=True)
    run = partial(run_benchmark, data=arguments.data, results=results)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = list(pool.map(run, (line for line in lines if names[line] not in TIMED)))
    problems += [run(line) for line in lines if names[line] in TIMED]
    for problem in filter(None, problems):
        print(f"Not regenerated: {problem}", file=sys.stderr)
    return any(problems)


if __name__ == "__main__":
    sys.exit(main())
