# Every target sets up what it needs in .venv. The reference, XGBoost 3.4.1, needs Python 3.12.
BIN := .venv/bin
GPU_PYTHON := .venv-gpu/bin/python
WHEEL_PYTHON := .venv-wheel/bin/python
SOURCES := $(shell find src build_backend -type f -not -name '*.pyc')
PYENV_PYTHONS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9]*/bin/python)
PYTHON ?= $(shell for python in python3.12 python3 python3.13 $(PYENV_PYTHONS); do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
	&& echo $$python && break; done)

FUZZ_SECONDS ?= 180

.PHONY: demo test test-slow test-all wheel test-wheel signatures test-gpu test-gpu-emulated lint docs manual fuzz bench bench-gpu bench-accuracy bench-explanations bench-growth bench-jobs bench-predictors bench-reading bench-reweighting bench-threads bench-memory bench-startup bench-losses bench-disk bench-dask bench-spark

demo: .venv/package
	$(BIN)/hornbeam demo

test: .venv/tools
	$(BIN)/pytest --numprocesses=2 -m 'not slow'

test-slow: .venv/tools
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup -m slow

test-all: test test-slow test-wheel

wheel: dist/.built

test-wheel: .venv-wheel/package
	$(WHEEL_PYTHON) -m pytest tests/wheel

signatures: .venv/tools
	$(BIN)/python build_backend/collect_signatures.py
	$(BIN)/python -m tests.engine.cuda.tour

test-gpu-emulated: .venv/tools
	$(BIN)/pytest tests/engine/cuda

# These two need an NVIDIA GPU, and the first needs the CUDA toolkit's compute-sanitizer.
test-gpu: export GPU_TEST_DRIVER = real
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
	$(MAKE) manual

manual: .venv/tools
	rm -rf docs/_api
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/_build

bench: .venv/tools
	$(BIN)/python -m benchmarks.speed $(WORKLOADS)

bench-explanations bench-jobs bench-memory bench-losses bench-disk bench-reading bench-spark: bench-%: .venv/tools
	$(BIN)/python -m benchmarks.$*

bench-threads: .venv/tools
	$(BIN)/python -m benchmarks.threads
	$(BIN)/python -m benchmarks.projection

bench-predictors: .venv/tools
	$(BIN)/python -m pip install --quiet --group predictors
	$(BIN)/python -m benchmarks.predictors

bench-startup: .venv-wheel/package
	$(WHEEL_PYTHON) -m pip install --quiet --group reference
	$(WHEEL_PYTHON) -m benchmarks.startup

bench-dask: .venv/tools
	$(BIN)/python -m benchmarks.cluster

bench-reweighting: .venv/tools
	$(BIN)/python -m pip install --quiet --group physics
	$(BIN)/python -m benchmarks.reweighting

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
	$(BIN)/python -m pip install --quiet --editable '.[dask,hep,onnx,plot,spark]' --group dev
	$(BIN)/python -m pip install --quiet --no-deps --group forecast
	touch $@

# The wheels are built here, and then installed here as a user would install them.
.venv-wheel/tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv .venv-wheel
	$(WHEEL_PYTHON) -m pip install --quiet 'pip>=25.1'
	$(WHEEL_PYTHON) -m pip install --quiet --group wheel
	touch $@

dist/.built: .venv-wheel/tools README.md $(SOURCES)
	rm -f dist/*.whl
	$(WHEEL_PYTHON) build_backend/hornbeam_build.py
	touch $@

.venv-wheel/package: dist/.built
	$(WHEEL_PYTHON) -m pip uninstall --quiet --yes hornbeam
	$(WHEEL_PYTHON) -m pip install --quiet "$$(echo dist/hornbeam-*.whl)[dask]"
	touch $@

# XGBoost's GPU build cannot share an environment with xgboost-cpu.
.venv-gpu/tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv .venv-gpu
	$(GPU_PYTHON) -m pip install --quiet 'pip>=25.1'
	$(GPU_PYTHON) -m pip install --quiet --editable . --group gpu
	touch $@
