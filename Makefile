PYTHON ?= python3
BIN := .venv/bin

.PHONY: build test lint

build: .venv/.core
	$(BIN)/derive build

test: .venv/.dev
	$(BIN)/pytest -n auto --dist loadfile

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
