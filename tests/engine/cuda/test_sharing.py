"""A GPU that other threads, forked processes and other libraries' streams also reach."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hornbeam as hb
from hornbeam._engine.cuda_runtime.arrays import empty
from hornbeam._engine.cuda_runtime.gpu import Gpu, get_gpu
from tests import gpu_emulator, samples
from tests.children import in_child, needs_linux
from tests.engine.cuda.devices import Foreign, emulated_only

pytestmark = pytest.mark.slow

TABLE = samples.generated(rows=50, columns=4)
PARAMS = {"device": "cuda", "max_depth": 1, "max_bin": 4}


@emulated_only
def test_threads_that_start_a_gpu_together_get_the_same_one(monkeypatch):
    def slow_to_start(ordinal):
        time.sleep(0.05)
        return Gpu(ordinal)

    monkeypatch.setenv("GPU_EMULATOR_GPUS", "4")
    monkeypatch.setattr("hornbeam._engine.cuda_runtime.gpu.Gpu", slow_to_start)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(get_gpu, [3, 3])
    assert first is second


@emulated_only
@pytest.mark.parametrize("is_exported", [False, True])
def test_memory_that_another_library_had_is_reused_only_after_a_wait(is_exported, monkeypatch):
    monkeypatch.setenv("GPU_EMULATOR_GPUS", "5")
    gpu = Gpu(4)
    array = empty(gpu, 100, np.float32)
    if is_exported:
        assert array[1:].__cuda_array_interface__
    del array
    with gpu_emulator.recording() as events:
        for _ in range(2):
            empty(gpu, 100, np.float32)
    assert not events.sizes("allocate")
    assert events.waits == int(is_exported)


@needs_linux
def test_a_forked_child_predicts_on_the_cpu_and_says_why():
    model = TABLE.train(hb, PARAMS, 1)
    expected = model.predict(TABLE.matrix(hb))

    def predict():
        with pytest.warns(UserWarning, match="No GPU can be used, since this process was forked"):
            return model.predict(TABLE.matrix(hb))

    np.testing.assert_array_equal(in_child(predict), expected)


@needs_linux
def test_a_forked_child_is_refused_its_parents_memory():
    given = Foreign(TABLE.values)
    matrix = hb.DMatrix(given)

    def read_and_write():
        for use in (matrix.get_data, lambda: given._array.fill(TABLE.values)):
            with pytest.raises(ValueError, match="on cuda:0, which a forked process cannot use"):
                use()

    in_child(read_and_write)
