"""Choosing the processor level, and the same bytes at each."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hornbeam._engine import HornbeamError
from hornbeam._engine.runtime import dispatch, processor
from tests import jobs

pytestmark = pytest.mark.slow

DIGESTS = Path(jobs.__file__).with_name("digests.txt").read_text().splitlines()

needs_x86 = pytest.mark.skipif(not processor.IS_X86, reason="names x86-64's levels")


@pytest.mark.parametrize("name", jobs.JOBS)
def test_kernels_compiled_on_demand_give_the_recorded_bytes(name):
    assert f"{name} {jobs.digest(name)}" in DIGESTS


@needs_x86
def test_with_no_more_than_sse2_the_bytes_are_the_same():
    environment = os.environ | {"HORNBEAM_CPU_LEVEL": "x86-64"}
    command = [sys.executable, jobs.__file__, "packed"]
    assert subprocess.check_output(command, env=environment, text=True).strip() in DIGESTS


@needs_x86
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
def test_the_level_agrees_with_the_kernels_flags():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    assert dispatch.x86_level() == 1 + sum(f in flags for f in ("sse4_2", "avx2", "avx512vl"))


@needs_x86
@pytest.mark.parametrize(
    ("limit", "chosen"), [("", "x86-64-v3"), ("x86-64-v2", "x86-64-v2"), ("x86-64-v4", "x86-64-v3")]
)
def test_the_setting_can_lower_the_level_and_never_raise_it(monkeypatch, limit, chosen):
    monkeypatch.setenv("HORNBEAM_CPU_LEVEL", limit)
    assert processor.choose_level(lambda: 3) == chosen


def test_an_unknown_level_is_refused(monkeypatch):
    monkeypatch.setenv("HORNBEAM_CPU_LEVEL", "haswell")
    with pytest.raises(HornbeamError, match=r"HORNBEAM_CPU_LEVEL must be one of .* 'haswell'"):
        processor.choose_level(lambda: 3)
