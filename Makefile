BIN := .venv/bin

.PHONY: demo test lint setup

demo:
	@scripts/setup.sh demo
	$(BIN)/edgetrain demo

test: lint
	$(BIN)/pytest -n auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@scripts/setup.sh test
