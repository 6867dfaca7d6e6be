# Every target sets up what it needs in .venv. The reference, XGBoost 3.4.1, needs Python 3.12.
BIN := .venv/bin
GPU_PYTHON := .venv-gpu/bin/python
PYENV_PYTHONS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9]*/bin/python)
PYTHON ?= $(shell for python in python3.12 python3 python3.13 $(PYENV_PYTHONS); do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
	&& echo $$python && break; done)

FUZZ_SECONDS ?= 180

.PHONY: demo test test-gpu lint docs fuzz bench bench-gpu bench-accuracy bench-growth bench-threads bench-memory bench-startup bench-losses bench-disk bench-dask

demo: .venv/package
	$(BIN)/hornbeam demo

test: .venv/tools
	$(BIN)/pytest --numprocesses=2

# These two need an NVIDIA GPU, and the first needs the CUDA toolkit's compute-sanitizer.
test-gpu: export NUMBA_ENABLE_CUDASIM = 0
test-gpu: .venv-gpu/tools
	$(GPU_PYTHON) -m pytest --numprocesses=4 tests/engine/cuda
	for tool in memcheck racecheck synccheck; do \
		GPU_TEST_ROWS=5000 compute-sanitizer --tool $$tool --error-exitcode 1 \
		$(GPU_PYTHON) -m pytest tests/engine/cuda/test_same_bytes.py tests/engine/cuda/test_predictions.py \
		|| exit 1; done

bench-gpu: .venv-gpu/tools
	$(GPU_PYTHON) -m benchmarks.gpu

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/tools
	$(BIN)/python docs/make_parameters.py
	$(BIN)/python docs/make_stubs.py

bench: .venv/tools
	$(BIN)/python -m benchmarks.speed $(WORKLOADS)

bench-threads bench-memory bench-startup bench-losses bench-disk: bench-%: .venv/tools
	$(BIN)/python -m benchmarks.$*

bench-dask: .venv/tools
	$(BIN)/python -m benchmarks.cluster

bench-accuracy: .venv/tools
	$(BIN)/python -m pip install --quiet --group accuracy
	$(BIN)/python -m benchmarks.accuracy $(TABLES)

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
	$(BIN)/python -m pip install --quiet --editable '.[dask,gpu,plot]' --group dev
	$(BIN)/python -m pip install --quiet --no-deps --group forecast
	touch $@

# XGBoost's GPU build cannot share an environment with xgboost-cpu.
.venv-gpu/tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv .venv-gpu
	$(GPU_PYTHON) -m pip install --quiet 'pip>=25.1'
	$(GPU_PYTHON) -m pip install --quiet --editable '.[gpu]' --group gpu
	touch $@
