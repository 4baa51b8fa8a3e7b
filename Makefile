PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet $(COMPILE) --constraint constraints.txt --editable

.PHONY: reproduce site test bench setup lab .mypy .pytest

reproduce: .venv/.analysis  ## Execute every notebook in place. Needs no torch and no model.
	$(BIN)/dangerband reproduce

site: .venv/.analysis  ## Build site/index.html, which opens offline.
	$(BIN)/dangerband site

# The tests import a small part of what is installed, and compile that as they go.
unexport PYTHONDONTWRITEBYTECODE
test: COMPILE := --no-compile
# The tests run in two processes, whose threads would only wait for each other.
test: export OMP_NUM_THREADS := 1
test: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(MAKE) --no-print-directory --jobs 2 .mypy .pytest
	PYTHONSTARTUP=$(CURDIR)/tests/kernel_startup.py $(BIN)/pytest --nbval --nbval-current-env -n 2 --dist loadscope notebooks

# These two run side by side, since mypy alone would leave a core idle for a minute.
.mypy:
	$(BIN)/mypy

.pytest:
	$(BIN)/pytest -n 2 --dist worksteal

bench: .venv/.everything  ## Speed, memory and scaling. Run it on an idle machine.
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.parts
	$(BIN)/python -m benchmarks.harness
	$(BIN)/python -m benchmarks.memory SmolLM2-1.7B
	$(BIN)/python -m benchmarks.memory SmolLM3-3B
	$(BIN)/python -m benchmarks.scaling

setup: .venv/.everything .venv/.lab

# Rooted here and not in notebooks/, or their links to the docs would be dead.
lab: .venv/.lab
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Python 3.11 to 3.14 is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.analysis: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[generate,endpoint,cluster,frameworks,test]'
	@touch $@ .venv/.analysis

.venv/.lab: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[lab]'
	@touch $@ .venv/.analysis
