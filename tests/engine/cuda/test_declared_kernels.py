"""The list of the variants whose PTX goes into a wheel."""

import json

import pytest

from hornbeam._engine.cuda_runtime.ptx import DECLARED_FILE, KERNELS
from hornbeam._engine.runtime.signatures import name_of
from tests.engine.cuda import tour

pytestmark = pytest.mark.slow


def test_it_is_current_and_has_every_kernel():
    """So every kernel also passes the emulator, which refuses arithmetic unlike a CPU's."""
    collected = tour.collect()
    assert collected == DECLARED_FILE.read_text(), "Run `make signatures`."
    assert {name for name, _, _ in json.loads(collected)} == set(map(name_of, KERNELS))
