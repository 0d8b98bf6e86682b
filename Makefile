PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet --constraint constraints.txt
DATA := $(wildcard notebooks/*.ipynb assets/models/* assets/logs/*)

.PHONY: lab test lint install chromium bench test-gpu conformance reference

lab: install
	$(BIN)/layerscope lab --allow-root $(ARGS)

test: lint chromium
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)/.test-tools install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/.data

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.dependencies: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable . hatchling editables
	touch $@

$(VENV)/.test-tools: $(VENV)/.dependencies
	$(PIP) --no-build-isolation --editable '.[test]'
	touch $@

# An editable install copies the notebooks and samples, so a change to them needs another.
$(VENV)/.data: $(VENV)/.dependencies $(DATA)
	$(PIP) --no-deps --no-build-isolation --editable .
	touch $@

chromium: $(VENV)/.test-tools
	@.ci/install-chromium $(BIN)/playwright

bench: chromium install
	@set -e; for name in $(or $(ONLY),$(filter-out gpu,$(basename $(notdir $(wildcard benchmarks/[a-z]*.py))))); do \
		echo "== $$name"; $(BIN)/python -m benchmarks.$$name; done

# For a GPU machine as it comes: its own Python and torch, with no installation, Jupyter or network.
test-gpu:
	PYTHONPATH=engine:workbench $(PYTHON) -m pytest -m cuda tests/engine/runtime
	PYTHONPATH=engine:workbench $(PYTHON) -m benchmarks.gpu

conformance: $(VENV)/.test-tools install
	tests/oracle/setup
	$(BIN)/python -m tests.oracle layers $(ARGS)
	$(BIN)/pytest -m oracle

reference: install
	$(BIN)/python -m tools.reference
