"""Our own `exp` and `log`, compiled and in plain Python, against the C library's."""

import math

import numpy as np
import pytest

from hornbeam._engine.cpu.device import CpuDevice
from hornbeam._engine.maths import elementary
from hornbeam._engine.maths.links import Exp, Log
from hornbeam._engine.runtime.threads import SINGLE_THREAD

SPREAD = np.linspace(-700, 700, 2001) + 1e-3
NEAR_ZERO = np.geomspace(1e-12, 1, 200)


@pytest.mark.parametrize(
    ("ours", "theirs", "points"),
    [
        (elementary.exp, math.exp, [*SPREAD[:-1], *NEAR_ZERO]),
        (elementary.log, math.log, [*np.exp(SPREAD), *(1 + NEAR_ZERO)]),
        (elementary.log1p, math.log1p, [*NEAR_ZERO, *(-NEAR_ZERO / 2), 1e-300]),
    ],
)
def test_results_are_within_a_few_last_places(ours, theirs, points):
    np.testing.assert_allclose(list(map(ours, points)), list(map(theirs, points)), rtol=1e-15)


def test_compiled_code_gives_plain_pythons_bits():
    device, powers = CpuDevice(SINGLE_THREAD), [elementary.exp(x) for x in SPREAD]
    assert device.link(Exp(), SPREAD.copy()).tolist() == powers
    assert device.link(Log(), np.array(powers)).tolist() == list(map(elementary.log, powers))
