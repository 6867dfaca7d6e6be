"""A stand-in for NVIDIA's driver, which runs a kernel's real PTX on the CPU.

A launch fails on an access outside an allocation, a misaligned one, a race, or a barrier that not
all threads reach. It counts instructions and copies, and says nothing of their time. These settings
of the environment describe the machine:

| `GPU_EMULATOR_...` | Default | Meaning                                |
| ------------------ | ------- | -------------------------------------- |
| `DRIVER`           | 13000   | As `cuDriverGetVersion` gives it       |
| `GPUS`             | 2       | How many there are                     |
| `CAPABILITY`       | 90      | Their compute capability, times 10     |
| `PROCESSORS`       | 2       | The multiprocessors of each            |
| `BYTES`            | 8 GiB   | The memory of each                     |
"""

import ctypes
import functools
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_SOURCES = Path(__file__).parent
_ROOT = _SOURCES.parents[1]
_BLOCKING = ("wait", "free", "pageable_upload", "pageable_download")


@functools.cache
def _folder():
    """Where the driver and the translated kernels are kept, for these sources."""
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCES.glob("*.*")))
    digest = hashlib.sha256(sources + f"{sys.executable} {_ROOT}".encode()).hexdigest()[:16]
    return _ROOT / ".pytest_cache" / "gpu-emulator" / digest


def _build(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:  # Other processes may be building too.
        script, library = Path(name, "translate.sh"), Path(name, "libcuda.so.1")
        root, python = shlex.quote(str(_ROOT)), shlex.quote(sys.executable)
        script.write_text(f'cd {root} && exec {python} -S -m {__name__}.translation "$1"\n')
        flags = ["-O2", "-Wall", "-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
        sources = [_SOURCES / "driver.c", _SOURCES / "machine.c"]
        subprocess.run(["gcc", *flags, f'-DFOLDER="{folder}"', "-o", library, *sources], check=True)
        for path in (script, library):
            path.replace(folder / path.name)


@functools.cache
def _driver():
    path = _folder() / "libcuda.so.1"
    if not path.exists():
        _build(_folder())
    return ctypes.CDLL(path)


def install():
    """Load the stand-in. Whatever asks this process for NVIDIA's driver then gets it."""
    _driver()


class Launch(NamedTuple):
    kernel: str
    ptx: Path
    gpu: int
    blocks: int
    threads: int
    longest: int  # The instructions of the thread that ran the most.
    total: int


class Events:
    """What the driver was asked to do."""

    def __init__(self):
        self.launches, self._sizes = [], []

    def _add(self, line):
        kind, *values = line.split()
        if kind == "launch":
            kernel, digest, *counts = values
            self.launches.append(Launch(kernel, _folder() / f"{digest}.ptx", *map(int, counts)))
        else:
            self._sizes.append((kind, int(values[0])))

    def sizes(self, *kinds):
        """The bytes in each event of these kinds: those of `driver.c`'s notes."""
        return [size for kind, size in self._sizes if kind in kinds]

    @property
    def waits(self):
        """How often the host blocked until the GPU had done its work."""
        return len(self.sizes(*_BLOCKING))


@contextmanager
def recording():
    """The `Events` of a block, which are filled in as it ends."""
    events = Events()
    with tempfile.NamedTemporaryFile("r") as log:
        _driver().record_events(os.fsencode(log.name))
        try:
            yield events
        finally:
            _driver().record_events(None)
        for line in log:
            events._add(line)
