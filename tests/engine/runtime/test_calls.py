import numpy as np

from hornbeam._engine.cpu.gradients import link_in_place
from hornbeam._engine.maths.links import Exp, Log
from hornbeam._engine.runtime.calls import Caller
from hornbeam._engine.runtime.threads import SINGLE_THREAD


def test_a_caller_follows_its_arguments_types():
    call = Caller()
    for link, twin in [(Exp(), np.exp), (Log(), np.log), (Exp(), np.exp)]:
        for dtype in (np.float32, np.float64, np.float64, np.float32):
            values = np.array([1, 2, 3], dtype)
            call(link_in_place, SINGLE_THREAD, 1, 1, link, values)
            np.testing.assert_allclose(values, twin([1, 2, 3]), rtol=1e-6)
