# Every target sets up what it needs in .venv. The reference, XGBoost 3.4.1, needs Python 3.12.
BIN := .venv/bin
PYENV_PYTHONS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9]*/bin/python)
PYTHON ?= $(shell for python in python3.12 python3 python3.13 $(PYENV_PYTHONS); do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
	&& echo $$python && break; done)

FUZZ_SECONDS ?= 180

.PHONY: demo test lint docs fuzz bench bench-growth bench-threads bench-memory bench-startup bench-losses

demo: .venv/package
	$(BIN)/hornbeam demo

test: .venv/tools
	$(BIN)/pytest --numprocesses=2

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/package
	$(BIN)/python docs/make_parameters.py

bench: .venv/tools
	$(BIN)/python -m benchmarks.speed $(WORKLOADS)

bench-threads bench-memory bench-startup bench-losses: bench-%: .venv/tools
	$(BIN)/python -m benchmarks.$*

bench-growth: .venv/package
	$(BIN)/python -m benchmarks.growth $(SIZES)

fuzz: .venv/package
	$(BIN)/python -m pip install --quiet --group fuzz
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m fuzz.readers -max_total_time=$(FUZZ_SECONDS)

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "Python 3.12 or later is needed: make PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/tools: .venv/package
	$(BIN)/python -m pip install --quiet --editable '.[plot]' --group dev
	touch $@
