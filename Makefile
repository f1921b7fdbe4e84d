PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

BENCHMARKS ?= pipeline wide intake sources scorecard inference sampling overdue forecast losses alerts segments metrics strategy

.PHONY: run ui test lint bench install

run: install ## The main job, on the simulated lender in data/
	$(BIN)/credit-assets run data

ui: install ## Dagster's UI, schedules and sensor for data/
	$(BIN)/credit-assets ui data

test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadscope

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install .venv-peers/installed ## About an hour; BENCHMARKS=name picks one, ARGS=--quick shortens
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# The peers need an older pandas than ours.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@
