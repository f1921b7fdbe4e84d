PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run ui test lint install

run: install ## The main job, on the simulated lender in data/
	$(BIN)/credit-assets run data

ui: install ## Dagster's UI, schedules and sensor for data/
	$(BIN)/credit-assets ui data

test: install
	$(BIN)/pytest -q -n auto --dist loadscope

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
