"""One pass over a matrix for the values that need care: missing, zero and infinite."""

import operator
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I64, DeviceArray
from hornbeam._engine.data.layouts import Matrix, shape_of
from hornbeam._engine.data.numbers import read_only
from hornbeam._engine.runtime.intrinsics import atomic_add
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, span, tasks_for


class ValueCounts(NamedTuple):
    """How many of a matrix's cells are missing, zero and infinite."""

    missing: int  # NaN, or absent from a sparse matrix.
    zeros: int
    infinite: int


@parallel
def _count(task: int, worker: int, tasks: int, flat: F32, counts: I64) -> None:
    start, stop = span(task, tasks, len(flat))
    values = flat[start:stop]
    missing = zeros = infinite = 0
    for index in range(len(values)):
        missing += values[index] != values[index]
        zeros += values[index] == np.float32(0)
        infinite += abs(values[index]) == np.float32(np.inf)
    atomic_add(counts, 0, missing)
    atomic_add(counts, 1, zeros)
    atomic_add(counts, 2, infinite)


def count_values(pool: ThreadPool, matrix: Matrix) -> ValueCounts:
    """Count the matrix's special values, on the device that holds it."""
    if isinstance(matrix.values, DeviceArray):
        return ValueCounts(*matrix.values.tally())
    flat, (rows, width) = read_only(matrix.values.reshape(-1)), shape_of(matrix)
    counts = np.array([rows * width - len(flat), 0, 0], np.int64)
    tasks = tasks_for(pool, len(flat), least=2**18)
    _count(pool, tasks, tasks, flat, counts)
    return ValueCounts(*counts.tolist())


def add_counts(one: ValueCounts, other: ValueCounts) -> ValueCounts:
    """The counts of two parts of a matrix together."""
    return ValueCounts(*map(operator.add, one, other))
