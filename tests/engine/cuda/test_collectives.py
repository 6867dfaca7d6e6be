"""A block's operations against NumPy's."""

import numpy as np
import pytest

from hornbeam._engine.cuda_runtime import collectives
from hornbeam._engine.cuda_runtime.arrays import empty, put
from hornbeam._engine.cuda_runtime.gpu import Grid, get_gpu
from hornbeam._engine.cuda_runtime.intrinsics import thread_index

pytestmark = pytest.mark.slow


def combine(values, out):
    thread = thread_index()
    out[0, thread], out[1, thread] = collectives.block_scan(values[thread])
    out[2, thread] = collectives.block_max(values[thread])
    out[3, thread] = collectives.block_argmax(float(values[thread] & 7), thread)[1]
    out[4, thread] = collectives.broadcast(values[thread], thread == 5)


def sort(entries):
    collectives.block_sort(entries)


@pytest.mark.parametrize("threads", [32, 96, 256, 512])
def test_every_thread_gets_the_result(threads):
    values = np.random.default_rng(threads).integers(-(2**53), 2**52, threads)
    gpu = get_gpu(0)
    out = empty(gpu, (5, threads), np.int64)
    gpu.launch(combine, Grid(1, threads), (put(gpu, values), out))
    expected = values.cumsum(), values.sum(), values.max(), np.argmax(values & 7), values[5]
    np.testing.assert_array_equal(out.to_host(), np.broadcast_arrays(*expected))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 64, 65, 1000])
def test_any_number_of_entries_is_sorted(count):
    values, gpu = np.random.default_rng(count).integers(-500, 500, count), get_gpu(0)
    gpu.launch(sort, Grid(1, 64), (entries := put(gpu, values),))
    np.testing.assert_array_equal(entries.to_host(), np.sort(values))
