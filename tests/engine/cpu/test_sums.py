"""The reducer and the sort, against Python's and NumPy's."""

import math

import numpy as np
import pytest

import hornbeam as hb
from hornbeam._engine.cpu.columns import sort_columns
from hornbeam._engine.cpu.device import CpuDevice
from hornbeam._engine.runtime.threads import get_thread_pool


def test_totals_are_the_same_in_any_order_and_on_any_threads():
    rng = np.random.default_rng(0)
    values = rng.normal(size=100_000) * 10.0 ** rng.integers(-3, 9, 100_000)
    totals = {CpuDevice(get_thread_pool(n)).total(rng.permutation(values)) for n in (1, 2, 5)}
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(math.fsum(values), rel=1e-12)


def test_one_huge_value_leaves_the_others_their_bits():
    values = np.append(np.full(100_000, 1 / 3), 1e9)
    assert CpuDevice(get_thread_pool(1)).total(values) - 1e9 == pytest.approx(100_000 / 3, rel=1e-8)


@pytest.mark.parametrize("rows", [1, 40, 3000])
def test_columns_are_sorted_with_equal_values_in_the_order_of_their_rows(rows):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 3)).astype(np.float32) * np.float32([1, 1e30, 1e-40])
    values[:, 0] = values[:, 0].round(1)
    values[1::7, 1] = np.nan
    columns = sort_columns(get_thread_pool(2), hb.DMatrix(values)._dataset.features)
    for entries, column in zip(
        np.split(columns.entries, columns.starts[1:]), values.T, strict=False
    ):
        expected = np.argsort(column, kind="stable")[: np.isfinite(column).sum()]
        np.testing.assert_array_equal(entries & 0xFFFFFFFF, expected)
