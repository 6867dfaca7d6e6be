"""The compile cache, through one tiny kernel in a copy of the engine, which a test may change."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import hornbeam

pytestmark = pytest.mark.slow

KERNEL = """
from hornbeam._engine.callee import step
from hornbeam._engine.runtime.jit import kernel

@kernel
def tiny(number):
    return number + step()
"""
CALLEE = """
from hornbeam._engine.runtime.jit import inline

@inline
def step():
    return 1
"""
RUN = """
import sys
from hornbeam._engine.tiny import tiny
print(tiny(1), "compiled" if "numba" in sys.modules else "loaded")
"""


class Installation:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.engine = folder / "hornbeam" / "_engine"
        unwanted = shutil.ignore_patterns("libkernels.*")
        shutil.copytree(Path(hornbeam.__file__).parent, self.engine.parent, ignore=unwanted)
        (self.engine / "__init__.py").write_text("")
        (self.engine / "tiny.py").write_text(KERNEL)
        (self.engine / "callee.py").write_text(CALLEE)

    def run(self, copies=1, **settings):
        own = {"PYTHONPATH": str(self.folder), "HORNBEAM_CACHE_DIR": str(self.cache)}
        command = [sys.executable, "-B", "-W", "error", "-c", RUN]
        options = {"env": os.environ | own | settings, "stdout": subprocess.PIPE, "text": True}
        started = [subprocess.Popen(command, cwd=self.folder, **options) for _ in range(copies)]
        return {each.communicate(timeout=120)[0].strip() for each in started}

    def entries(self):
        return list(self.cache.glob("*/*tiny*"))


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)


def test_first_runs_at_once_share_an_entry_which_an_upgrade_or_damage_retires(installed):
    assert installed.run(copies=3) <= {"2 compiled", "2 loaded"}
    [entry] = installed.entries()
    assert installed.run() == {"2 loaded"}

    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    assert installed.run() == {"2 compiled"}
    assert entry.read_bytes() != damaged

    (installed.engine / "callee.py").write_text(CALLEE.replace("return 1", "return 5"))
    assert installed.run() == {"6 compiled"}


def test_a_home_that_cannot_be_written_costs_only_time(installed):
    (home := installed.folder / "home").touch()  # Not even root can make a folder in a file.
    places = {"HOME": str(home), "XDG_CACHE_HOME": "", "HORNBEAM_CACHE_DIR": ""}
    assert installed.run(**places) == {"2 compiled"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_folder_that_anyone_can_write_is_not_used(installed):
    installed.cache.mkdir()
    installed.cache.chmod(0o777)
    assert installed.run() == {"2 compiled"}
    assert not installed.entries()


def test_old_folders_are_pruned_but_not_recent_ones_or_other_files(installed):
    ages = {f"kernels-{days:020x}": days for days in (0, 2, 3, 40, 41)} | {"kernels-of-mine": 99}
    for name, days in ages.items():
        (installed.cache / name).mkdir(parents=True)
        (installed.cache / name / "entry").touch()
        os.utime(installed.cache / name, (time.time() - days * 86_400,) * 2)
    installed.run()
    assert [days for name, days in ages.items() if (installed.cache / name).exists()] == [0, 2, 99]
