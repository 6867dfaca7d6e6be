"""Where a kernel's PTX comes from: the cache, or else the compiler.

PTX is NVIDIA's portable assembly language. The driver turns it into code for the GPU at hand.
"""

from collections.abc import Callable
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

F = TypeVar("F", bound=Callable[..., None])

KERNELS: list[Callable[..., None]] = []


def gpu_kernel(body: F) -> F:
    """Mark a function that `Gpu.launch` takes. It is compiled on its first launch."""
    KERNELS.append(body)
    return body


def ptx_of(variant: Variant, most_threads: int) -> bytes:
    """A variant's PTX, for blocks of up to so many threads. Only the engine's own is cached."""

    @needing_extras("Compiling kernels for a GPU")
    def compile_() -> bytes:
        from hornbeam._engine.cuda_runtime.ptx_compiler import compile_ptx

        return compile_ptx(variant, most_threads).encode()

    if variant.function.__module__.startswith(ENGINE) and is_built_in(variant.signature or ()):
        return cached_code(f"gpu_{variant.symbol(f'{most_threads} threads')}", "GPU", compile_)
    return compile_uninterrupted(compile_)
