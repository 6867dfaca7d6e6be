"""The emulator finds the faults that the other tests count on it to find."""

import numpy as np
import pytest

from hornbeam._engine.cuda_runtime.arrays import zeros
from hornbeam._engine.cuda_runtime.gpu import Grid, get_gpu
from hornbeam._engine.cuda_runtime.grids import grid_thread
from hornbeam._engine.cuda_runtime.intrinsics import (
    atomic_add,
    barrier,
    block_index,
    shared_array,
    thread_index,
)
from tests.engine.cuda.devices import emulated_only
from tests.gpu_emulator.instructions import Instruction, Scope

pytestmark = [pytest.mark.slow, emulated_only]

BLOCKS, THREADS = 2, 64


def one_past_the_end(cells):
    cells[grid_thread() + 1] = 1


def blocks_that_share_a_cell(cells):
    cells[thread_index()] = block_index()


def a_read_of_what_others_add_to(cells):
    atomic_add(cells, 0, cells[0] + 1)


def atomics_of_two_sizes(cells):
    atomic_add(shared_array(np.int32), 0, np.int32(1))
    atomic_add(shared_array(np.int64), 0, 1)


def no_barrier(cells):
    shared = shared_array(np.int32)
    shared[thread_index()] = thread_index()
    cells[grid_thread()] = shared[THREADS - 1 - thread_index()]


def past_shared_memory(cells):
    shared_array(np.int64)[thread_index()] = 1


def a_barrier_for_some(cells):
    if thread_index() < 32:
        barrier()


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        (one_past_the_end, "outside this GPU's allocations"),
        (blocks_that_share_a_cell, "a race"),
        (a_read_of_what_others_add_to, "a race"),
        (atomics_of_two_sizes, "a race"),
        (no_barrier, "a race"),
        (past_shared_memory, "outside shared memory"),
        (a_barrier_for_some, "do not reach the same barrier"),
    ],
)
def test_a_faulty_kernel_fails(kernel, fault, capfd):
    gpu = get_gpu(0)
    cells = zeros(gpu, BLOCKS * THREADS, np.int64)
    with pytest.raises(ValueError, match="CUDA_ERROR_LAUNCH_FAILED"):
        gpu.launch(kernel, Grid(BLOCKS, THREADS, 4 * THREADS), (cells,))
    assert fault in capfd.readouterr().err


@pytest.mark.parametrize(
    "name", ["fma.rn.f64", "mad.rn.f32", "mul.f64", "add.f32", "div.approx.f32", "add.rn.ftz.f32"]
)
def test_an_instruction_that_may_round_otherwise_is_refused(name):
    with pytest.raises(NotImplementedError):
        Instruction(Scope(), f"{name} %r1, %r2, %r3, %r4").as_c()
