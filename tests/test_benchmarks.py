"""Benchmarks run rarely, so a rename in the source could break one unnoticed."""

import importlib

import pytest

from benchmarks.run_all import BENCHMARKS

NEED_THE_BENCH_EXTRA = {"chip_kernels", "onn_speed"}
NAMES = {line.split()[0] for lines in BENCHMARKS.values() for line in lines}


@pytest.mark.parametrize("name", sorted(NAMES - NEED_THE_BENCH_EXTRA))
def test_a_benchmark_finds_what_it_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
