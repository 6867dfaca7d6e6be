"""The one import of numba-cuda, which turns a kernel into PTX or simulates it."""

import importlib.util
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from hornbeam._engine.errors import NoGPUError

if not importlib.util.find_spec("numba_cuda"):  # Numba has an older `cuda` of its own.
    raise NoGPUError("numba-cuda is not installed, which hornbeam[gpu] brings")
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # From NumPy 2.5.
    _cuda: Any = importlib.import_module("numba.cuda")

IS_SIMULATED = bool(numba.config.ENABLE_CUDASIM)
ENTRY = "kernel"
OLDEST = (7, 5)  # CUDA 13 compiles for nothing earlier. PTX for it serves every later GPU.

THREADS = 4 if IS_SIMULATED else 256
"""In a block. The simulator starts a Python thread for each."""

F = TypeVar("F", bound=Callable[..., None])
Capability = tuple[int, int]


class _SharedMemory:
    """Shared memory for the simulator, whose own lets racing threads each get a different array."""

    def __init__(self) -> None:
        self._by_place: dict[tuple[object, int], Any] = {}

    def array(self, length: int, dtype: Any) -> Any:
        if not length:
            return _cuda.shared.array(0, np.dtype(dtype))
        caller = sys._getframe(1)
        return self._by_place.setdefault((caller.f_code, caller.f_lasti), np.empty(length, dtype))


class _Simulated:
    """The simulator's `cuda` module, which it would give only to the launched function's module."""

    shared = _SharedMemory()

    def __getattr__(self, name: str) -> Any:
        return getattr(_cuda, name)


cuda: Any = _Simulated() if IS_SIMULATED else _cuda


KERNELS: list[Callable[..., None]] = []


def gpu_kernel(body: F) -> F:
    """Mark a function that `Gpu.launch` takes. It is compiled on its first launch."""
    KERNELS.append(body)
    return body


def _run(job: Callable[[], None]) -> None:
    with np.errstate(all="ignore"):
        job()


def simulate(job: Callable[[], None], blocks: int, threads: int, shared_bytes: int) -> None:
    with global_compiler_lock:  # The simulator can run only one kernel at a time.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1e-5)  # It spins at each barrier until Python switches threads.
        try:
            cuda.jit(_run)[blocks, threads, 0, shared_bytes](job)
        finally:
            sys.setswitchinterval(interval)


@contextmanager
def _with_attribute(module: ModuleType, name: str, value: object) -> Iterator[None]:
    """Set a module's attribute for the duration of a block."""
    namespace = vars(module)
    had_one, original = name in namespace, namespace.get(name)
    namespace[name] = value
    try:
        yield
    finally:
        if had_one:
            namespace[name] = original
        else:
            del namespace[name]


def compile_ptx(body: Callable[..., None], signature: Sequence[Any], threads: int) -> str:
    """Compile a kernel to PTX without fused multiply-adds, so that it rounds as a CPU does."""
    from numba.cuda import compiler, dispatcher
    from numba.cuda.cudadrv import nvvm

    from hornbeam._engine.runtime.compiler import register_functions

    register_functions()
    gpu = SimpleNamespace(compute_capability=OLDEST)
    with (
        global_compiler_lock,
        # numba-cuda asks the driver about the GPU for each callee, and NumPy 2.5 lacks a
        # function that it declares.
        _with_attribute(dispatcher, "get_current_device", lambda: gpu),
        _with_attribute(np, "row_stack", getattr(np, "row_stack", lambda: None)),
    ):
        compiled = compiler.compile_cuda(
            body, numba.void, signature, nvvm_options={"opt": 3, "fma": False}, cc=OLDEST
        )
        function = compiled.library.get_function(compiled.fndesc.llvm_func_name)
        compiler.kernel_fixup(function, debug=False)
        # With large blocks, few enough registers that a multiprocessor holds 1,024 threads.
        nvvm.set_launch_bounds(function, (threads, 1024 // threads if threads >= THREADS else 1))
        ptx: str = compiled.library.get_asm_str(cc=OLDEST)
    return ptx.replace(re.findall(r"\.entry (\w+)", ptx)[0], ENTRY)


def assemble(ptx: str, capability: Capability) -> bytes:
    """Machine code for a GPU. Its driver would refuse PTX from a toolkit newer than itself."""
    from cuda.bindings import nvjitlink

    linker, text = nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)]), ptx.encode() + b"\0"
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), ENTRY)
        nvjitlink.complete(linker)
        code = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, code)
    finally:
        nvjitlink.destroy(linker)
    return bytes(code)
