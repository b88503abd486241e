BIN := .venv/bin

.PHONY: demo test test-arm bench lint setup

demo:
	@scripts/setup.sh demo
	$(BIN)/edgetrain demo

test: lint
	$(BIN)/pytest -n auto --dist worksteal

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
