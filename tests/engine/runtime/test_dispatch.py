"""Calling a kernel from Python: its arguments, its result and its variants."""

from typing import NamedTuple

import numpy as np
import pytest

from hornbeam._engine.runtime import signatures
from hornbeam._engine.runtime.binding import BoundKernel, call_each, empty_records
from hornbeam._engine.runtime.jit import kernel


class Line(NamedTuple):
    slope: float
    points: np.ndarray


def _total(line, shift):
    total = shift
    for row in range(line.points.shape[0]):
        total += line.slope * line.points[row, -1]
    return total


@kernel
def echo(number):
    return number, number > 0


def test_a_kernel_follows_its_arguments_types_and_layouts():
    total, points = kernel(_total), np.arange(12).reshape(4, 3)
    frozen = points.copy()
    frozen.flags.writeable = False
    for each in (points, points.astype(np.float32), points[::-2], points.T, frozen, points[:0]):
        assert total(Line(0.5, each), 1.0) == 1 + 0.5 * each[:, -1].sum()
    assert len(total.signatures) == 3


@pytest.mark.parametrize(
    "number", [-3, 2**63 - 1, np.int8(-3), np.uint64(2**64 - 1), 0.1, np.float32(0.1), np.True_]
)
def test_a_number_passes_in_and_out_unchanged(number):
    assert echo(number) == (number, number > 0)


def test_a_declared_signature_serves_narrower_arguments(monkeypatch):
    total, points = kernel(_total), np.ones((4, 3))
    declared = signatures.type_of(Line(0.5, points[::2])), "float64"
    monkeypatch.setitem(signatures.declared_lists(), signatures.name_of(_total), [declared])
    assert total(Line(2, points), 1) == 9
    assert total.signatures == {declared}


@pytest.mark.parametrize(
    ("argument", "error"),
    [
        (2**70, OverflowError),
        ("1", TypeError),
        (np.ones(3, ">f8"), TypeError),
        (np.zeros(25, np.uint8)[1:].view(np.float64), TypeError),
        (tuple(range(500)), RuntimeError),
    ],
)
def test_an_argument_that_compiled_code_cannot_read_is_refused(argument, error):
    with pytest.raises(error):
        echo(argument)


def test_an_exception_in_a_kernel_reaches_python():
    @kernel
    def check(number):
        if number < 0:
            raise ValueError

    assert check(1) is None
    with pytest.raises(RuntimeError, match="compiled kernel raised"):
        check(-1)


def test_python_and_compiled_code_call_the_same_bound_kernels():
    @kernel
    def fill(start, stop, line):
        for index in range(start, stop):
            line.points[index] += line.slope

    @kernel
    def count(start, stop, values):
        if stop > len(values):
            raise IndexError
        return start + (values[stop - 1] > 0)

    values, records = np.zeros(5), empty_records(2)
    steps = [BoundKernel(fill, Line(0.5, values)), BoundKernel(count, values)]
    for step, record in zip(steps, records, strict=True):
        step.write(record)
    run = kernel(lambda steps, start, stop: call_each(steps, start, stop))
    assert (call_each(steps, 1, 3), run(records, 2, 4)) == (2, 3)
    assert values.tolist() == [0, 0.5, 1, 0.5, 0]
    with pytest.raises(RuntimeError, match="compiled kernel raised"):
        run(records[1:], 0, 6)
