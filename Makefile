BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --dist worksteal
# What needs neither an emulator nor a long training run.
QUICK := tests/data tests/diagnosis tests/memory tests/model tests/scoring \
	tests/formats/test_released.py tests/formats/test_wire.py tests/formats/test_format_2.py \
	tests/parity/test_sparse_on_host.py tests/sparse/test_gradients.py tests/test_units_and_files.py

.PHONY: demo check test test-all test-arm bench lint setup

demo:
	@scripts/setup.sh demo
	$(BIN)/edgetrain demo

check: lint
	$(PYTEST) -m "not heavy" $(QUICK)

# What CI runs.
test: lint
	$(PYTEST) -m "not heavy"

test-all: test
	@scripts/setup.sh all
	$(PYTEST) -m heavy
	scripts/test-debian13.sh
	scripts/test-versions.sh

test-arm:
	@scripts/setup.sh arm
	scripts/test-arm.sh

# DATA is the folder of public data sets that docs/benchmarks.md describes; ONLY picks benchmarks.
bench:
	@scripts/setup.sh bench
	$(BIN)/python benchmarks/run_all.py $(if $(DATA),--data "$(DATA)") $(ONLY)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@scripts/setup.sh test
