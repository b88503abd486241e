"""Benchmarks run rarely, so a rename in the source could break one unnoticed."""

import importlib
from pathlib import Path

import pytest

from benchmarks.run_all import BENCHMARKS, TIMED, code_version, result_file

NEED_THE_BENCH_EXTRA = {"chip_kernels", "onn_speed"}
NAMES = {line.split()[0] for line in BENCHMARKS}


@pytest.mark.parametrize("name", sorted(NAMES - NEED_THE_BENCH_EXTRA))
def test_a_benchmark_finds_what_it_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_each_command_has_a_result_file_of_its_own():
    assert len({result_file(Path(), line) for line in BENCHMARKS}) == len(BENCHMARKS)
    assert TIMED <= NAMES


def test_results_outlive_compiling_but_not_a_change_of_the_code(tmp_path):
    (cache := tmp_path / "edgetrain" / "__pycache__").mkdir(parents=True)
    (source := cache.with_name("train.py")).write_text("epochs = 1")
    before = code_version(tmp_path)
    (cache / "train.nbc").write_text("compiled")
    assert code_version(tmp_path) == before
    source.write_text("epochs = 2")
    assert code_version(tmp_path) != before
