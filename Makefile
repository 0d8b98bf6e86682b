PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet --constraint constraints.txt
DATA := $(wildcard notebooks/*.ipynb assets/models/* assets/logs/*)

.PHONY: lab test lint install chromium bench test-gpu test-arm64 conformance reference pins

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
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("layerscope needs Python 3.11 or later, and $(PYTHON) is %d.%d. Name another: make PYTHON=python3.12" % sys.version_info[:2])'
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

test-arm64:
	tests/on-arm64 $(ARGS)

conformance: $(VENV)/.test-tools install
	tests/oracle/setup
	$(BIN)/python -m tests.oracle layers $(ARGS)
	$(BIN)/pytest -m oracle

reference: install
	$(BIN)/python -m tools.reference

# Resolves the pins for each supported Python and platform. It needs uv.
pins:
	@set -e; for python in 3.11.0 3.12 3.13 3.14; do \
		for platform in x86_64-manylinux_2_36 aarch64-manylinux_2_36 aarch64-apple-darwin x86_64-pc-windows-msvc; do \
			echo "$$python $$platform"; MACOSX_DEPLOYMENT_TARGET=14.0 uv pip compile --quiet pyproject.toml --extra dask \
				--constraint constraints.txt --python-version $$python --python-platform $$platform --only-binary :all: > /dev/null; \
	done; done
