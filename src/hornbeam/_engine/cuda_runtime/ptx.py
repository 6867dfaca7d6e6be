"""Where a kernel's PTX comes from: a wheel's archive, the cache, or the compiler.

PTX is NVIDIA's portable assembly language. The driver turns it into code for the GPU at hand.
"""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hornbeam._engine.runtime.interrupts import compile_uninterrupted
from hornbeam._engine.runtime.loading import cached_code
from hornbeam._engine.runtime.signatures import ENGINE, Variant, is_built_in
from hornbeam._extras import needing_extras

OLDEST_GPU = (7, 0)
"""The compute capability that kernels are compiled for. Their PTX serves every later one."""

WARP = 32
THREADS = 256
"""In a block, unless a launch says otherwise."""

DECLARED_FILE = Path(__file__).with_name("signatures.json")
ARCHIVE_PATH = Path(__file__).with_name("gpu_kernels.zip")

# Read at import, so that it matches the Python in memory even if an upgrade follows.
_ARCHIVE = zipfile.ZipFile(io.BytesIO(ARCHIVE_PATH.read_bytes())) if ARCHIVE_PATH.exists() else None

F = TypeVar("F", bound=Callable[..., None])

KERNELS: list[Callable[..., None]] = []


def gpu_kernel(body: F) -> F:
    """Mark a function that `Gpu.launch` takes. A wheel holds its declared variants."""
    KERNELS.append(body)
    return body


def entry_name(variant: Variant, most_threads: int) -> str:
    return f"gpu_{variant.symbol(f'{most_threads} threads')}"


def ptx_of(variant: Variant, most_threads: int) -> bytes:
    """A variant's PTX, for blocks of up to so many threads. Only the engine's own is cached."""
    name = entry_name(variant, most_threads)
    if _ARCHIVE and name in _ARCHIVE.namelist():
        return _ARCHIVE.read(name)

    @needing_extras(f"Compiling the GPU's kernel {variant.function.__name__} for these types")
    def compile_() -> bytes:
        from hornbeam._engine.cuda_runtime.ptx_compiler import compile_ptx

        return compile_ptx(variant, most_threads).encode()

    if variant.function.__module__.startswith(ENGINE) and is_built_in(variant.signature or ()):
        return cached_code(name, "GPU", compile_)
    return compile_uninterrupted(compile_)
