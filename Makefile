BIN := .venv/bin
# One worker more than there are cores, since many tests wait for an emulated serial line.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n $$(($$(nproc) + 1)) --dist worksteal
# What needs neither an emulator nor a long training run.
QUICK := tests/data tests/diagnosis tests/memory tests/model tests/scoring \
	tests/formats/test_released.py tests/formats/test_wire.py tests/formats/test_format_2.py \
	tests/parity/test_sparse_on_host.py tests/sparse/test_gradients.py tests/test_units_and_files.py
# These compile most of numba's kernels, one family each, so that the other tests find them cached.
KERNELS := tests/sparse/test_limits.py tests/onn/test_network.py

.PHONY: demo check test test-all test-arm bench lint setup linters kernel-tests

demo:
	@scripts/setup.sh demo
	$(BIN)/edgetrain demo

check: lint
	$(PYTEST) -m "not heavy" $(QUICK)

# What CI runs.
test:
	@scripts/setup.sh test $(MAKE) --no-print-directory -j2 --output-sync linters kernel-tests
	$(PYTEST) -m "not heavy" $(addprefix --ignore=,$(KERNELS))

kernel-tests:
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not heavy" $(KERNELS)

test-all: test
	@scripts/setup.sh all
	scripts/setup-heavy.sh
	$(PYTEST) -m heavy
	scripts/test-debian13.sh
	scripts/test-versions.sh

test-arm:
	@scripts/setup.sh arm
	scripts/test-arm.sh

# DATA is the folder of public data sets that docs/benchmarks.md describes; ONLY picks benchmarks.
bench:
	@scripts/setup.sh bench
	scripts/setup-heavy.sh micropython
	$(BIN)/python -m benchmarks.run_all $(if $(DATA),--data "$(DATA)") $(ONLY)

lint:
	@scripts/setup.sh test $(MAKE) --no-print-directory linters

linters:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@scripts/setup.sh test
