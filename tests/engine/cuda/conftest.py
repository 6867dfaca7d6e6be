import importlib.util

import pytest

HAS_NUMBA_CUDA = importlib.util.find_spec("numba_cuda") is not None  # macOS has no build of it.
if HAS_NUMBA_CUDA:
    from hornbeam._engine.cuda_runtime.driver import get_gpu
else:
    collect_ignore_glob = ["test_*.py"]

pytest.register_assert_rewrite("tests.engine.cuda.devices")


@pytest.fixture
def launches(monkeypatch):
    """Each launch's kernel, grid and arguments, in order."""
    gpu, found = get_gpu(0), []
    launch = gpu.launch
    monkeypatch.setattr(gpu, "launch", lambda *given: (found.append(given), launch(*given)))
    return found


@pytest.fixture
def downloads(monkeypatch):
    """The bytes in each copy from the GPU to the host."""
    gpu, found = get_gpu(0), []
    copy = gpu.copy

    def noting(target, source, to_gpu):
        found.extend([] if to_gpu else [source.nbytes])
        copy(target, source, to_gpu)

    monkeypatch.setattr(gpu, "copy", noting)
    return found


@pytest.fixture
def packed(monkeypatch):
    """Packed sums, however few the rows."""
    monkeypatch.setattr("hornbeam._engine.grow.grower.LEAST_PACKED_ROWS", 0)
