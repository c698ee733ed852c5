PYTHON ?= python3
BIN := .venv/bin

.PHONY: build test lint

build: .venv/.core
	$(BIN)/derive build

# Each core has a worker, so a library's own threads would only spin.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.core
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
