"""The variants that are compiled ahead. `conftest.py` checks that they serve every test."""

import subprocess
import sys
from pathlib import Path

import pytest

from hornbeam._engine.runtime import signatures
from hornbeam._engine.runtime.dispatch import KERNELS

pytestmark = pytest.mark.slow

BUILD_BACKEND = Path(__file__).parents[3] / "build_backend"


def test_the_declared_signatures_are_current():
    source = "from collect_signatures import collect; print(collect(), end='')"
    command = [sys.executable, "-c", source]
    collected = subprocess.check_output(command, cwd=BUILD_BACKEND, text=True)
    assert collected == signatures.DECLARED_FILE.read_text(), "Run `make signatures`."


def test_every_kernel_of_the_engine_is_compiled_ahead():
    own = {
        name
        for name, kernel in KERNELS.items()
        if kernel.function.__module__.startswith(signatures.ENGINE) and not kernel.baseline
    }
    assert own == set(signatures.declared_lists())
