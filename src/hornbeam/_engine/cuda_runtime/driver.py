"""One GPU: its memory, and kernels launched on it in order.

numba-cuda's own launch inspects every array on every call, which takes longer than most of a
level's kernels run. So they are loaded and launched through the driver.
"""

import functools
import hashlib
import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.cuda_runtime import ptx_compiler
from hornbeam._engine.cuda_runtime.arguments import flatten, for_python, signature_of
from hornbeam._engine.errors import HornbeamError, NoGPUError
from hornbeam._engine.runtime.loading import cached_code

_REUSED_BYTES = 2**16  # Freeing waits for every kernel, so small blocks are kept for the next use.


class Grid(NamedTuple):
    blocks: int
    threads: int = ptx_compiler.THREADS
    shared_bytes: int = 0


class OutOfGpuMemoryError(HornbeamError, MemoryError):
    """The GPU refused an allocation."""


class Gpu(ABC):
    """One GPU, real or simulated."""

    ordinal: int
    processors: int
    """Its multiprocessors, each of which runs some blocks at once."""

    @abstractmethod
    def allocate(self, size: int) -> tuple[int, Callable[[], object]]:
        """The address of so many bytes, and a function that frees them."""

    @abstractmethod
    def copy(self, target: Array, source: Array, to_gpu: bool) -> None:
        """Copy between contiguous arrays of one size, once all earlier kernels have ended."""

    @abstractmethod
    def launch(self, body: Callable[..., None], grid: Grid, arguments: tuple[Any, ...]) -> None: ...

    @abstractmethod
    def wait(self) -> None:
        """Wait until the work of every stream has ended, other libraries' too."""


class SimulatedGpu(Gpu):
    """numba-cuda's simulator as a GPU, whose addresses are those of ordinary memory."""

    ordinal, processors = 0, 1

    def allocate(self, size: int) -> tuple[int, Callable[[], object]]:
        memory = np.full(size, 0x5A, np.uint8)  # A GPU's new memory is not blank either.
        return memory.ctypes.data, lambda: memory

    def copy(self, target: Array, source: Array, to_gpu: bool) -> None:
        target[...] = source

    def launch(self, body: Callable[..., None], grid: Grid, arguments: tuple[Any, ...]) -> None:
        ptx_compiler.simulate(functools.partial(body, *for_python(arguments)), *grid)

    def wait(self) -> None:
        pass


def _machine_code(
    body: Callable[..., None], threads: int, capability: ptx_compiler.Capability, signature: Any
) -> bytes:
    def compile_() -> bytes:
        return ptx_compiler.assemble(ptx_compiler.compile_ptx(body, signature, threads), capability)

    key = body.__module__, signature, threads, capability
    versions = version("numba-cuda"), version("cuda-bindings")
    digest = hashlib.sha256(repr((key, versions)).encode()).hexdigest()
    return cached_code(f"gpu_{body.__name__}_{digest[:16]}", "GPU", compile_)


def _checked(outcome: tuple[Any, ...]) -> Any:
    """The result of a driver call, which returns a status first. Raises if that is an error."""
    if outcome[0]:
        raise HornbeamError(f"The GPU's driver reports {outcome[0].name}.")
    return outcome[-1]


class RealGpu(Gpu):
    """A GPU behind NVIDIA's driver, in the primary context and default stream, as CuPy is."""

    def __init__(self, driver: Any, ordinal: int) -> None:
        device = _checked(driver.cuDeviceGet(ordinal))
        self.processors, major, minor = (
            _checked(driver.cuDeviceGetAttribute(getattr(driver.CUdevice_attribute, name), device))
            for name in (
                "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
                "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
                "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
            )
        )
        self._capability = major, minor
        if self._capability < ptx_compiler.OLDEST:
            raise NoGPUError(f"the GPU's compute capability, {major}.{minor}, is too old")
        self.ordinal, self._driver, self._process = ordinal, driver, os.getpid()
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(device))
        self._functions: dict[Hashable, Any] = {}
        self._spare: dict[int, list[int]] = defaultdict(list)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the driver in this GPU's context, and then restore the thread's own."""
        _checked(self._driver.cuCtxPushCurrent(self._context))
        try:
            return function(*arguments)
        finally:
            self._driver.cuCtxPopCurrent()

    def allocate(self, size: int) -> tuple[int, Callable[[], object]]:
        if size > _REUSED_BYTES:
            address = self._new_memory(size)
            return address, lambda: self._free(address)
        size = 1 << size.bit_length()
        spare = self._spare[size]
        try:
            address = spare.pop()
        except IndexError:
            address = self._new_memory(size)
        return address, lambda: spare.append(address)

    def _new_memory(self, size: int) -> int:
        outcome = self._call(self._driver.cuMemAlloc, size)
        if outcome[0] == self._driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            _, free, total = self._call(self._driver.cuMemGetInfo)
            raise OutOfGpuMemoryError(
                f"cuda:{self.ordinal} is out of memory: {size / 2**20:,.0f} MiB more is needed, "
                f"and {free / 2**20:,.0f} of its {total / 2**20:,.0f} MiB is free. Free some, or "
                "use device='cpu', which gives the same model."
            )
        return int(_checked(outcome))

    def _free(self, address: int) -> None:
        if os.getpid() == self._process:
            self._call(self._driver.cuMemFree, address)

    def copy(self, target: Array, source: Array, to_gpu: bool) -> None:
        copy = self._driver.cuMemcpyHtoD if to_gpu else self._driver.cuMemcpyDtoH
        _checked(self._call(copy, target.ctypes.data, source.ctypes.data, source.nbytes))

    def launch(self, body: Callable[..., None], grid: Grid, arguments: tuple[Any, ...]) -> None:
        driver, (kinds, words) = self._driver, flatten(arguments)
        function = self._functions.get(key := (body, grid.threads, kinds))
        if function is None:
            code = _machine_code(body, grid.threads, self._capability, signature_of(arguments))
            module = _checked(self._call(driver.cuModuleLoadData, code))
            found = self._call(driver.cuModuleGetFunction, module, ptx_compiler.ENTRY.encode())
            function = self._functions[key] = _checked(found)
        first = words.ctypes.data
        places = np.arange(first, first + words.nbytes, words.itemsize)
        shape = grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes
        _checked(self._call(driver.cuLaunchKernel, function, *shape, 0, places.ctypes.data, 0))

    def wait(self) -> None:
        _checked(self._call(self._driver.cuCtxSynchronize))


def _started_driver() -> Any:
    from cuda.bindings import driver

    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise NoGPUError("NVIDIA's driver was not found") from None
    if status:
        raise NoGPUError(f"NVIDIA's driver reports {status.name}")
    return driver


@functools.cache
def _gpu_of_process(ordinal: int, process: int) -> Gpu:
    driver = None if ptx_compiler.IS_SIMULATED else _started_driver()
    count = _checked(driver.cuDeviceGetCount()) if driver else 1
    if ordinal >= count:
        raise HornbeamError(f"There is no cuda:{ordinal}: the last GPU here is cuda:{count - 1}.")
    return RealGpu(driver, ordinal) if driver else SimulatedGpu()


def get_gpu(ordinal: int) -> Gpu:
    return _gpu_of_process(ordinal, os.getpid())


def gpu_holding(address: int) -> Gpu:
    if ptx_compiler.IS_SIMULATED or not address:
        return get_gpu(0)
    driver = _started_driver()
    ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return get_gpu(int(_checked(driver.cuPointerGetAttribute(ordinal, address))))
