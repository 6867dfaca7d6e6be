"""One GPU: its memory, and the copies and kernels that are queued on it in order."""

import ctypes
import functools
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, suppress
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, NamedTuple

from hornbeam._engine.arrays import Array
from hornbeam._engine.cuda_runtime import driver
from hornbeam._engine.cuda_runtime.arguments import flatten, signature_of
from hornbeam._engine.cuda_runtime.ptx import OLDEST_GPU, THREADS, ptx_of
from hornbeam._engine.errors import HornbeamError, NoGPUError
from hornbeam._engine.runtime.signatures import Variant

_MAX_SPARE_BYTES = 2**28  # Freeing waits for every kernel, so blocks are kept for their next use.
_PINNED_BYTES = 2**23
_ALIGNMENT = 64
_PROCESSOR_COUNT, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76  # Of `CUdevice_attribute`.
_DEVICE_ORDINAL = 9  # Of `CUpointer_attribute`.
_STARTING = threading.Lock()  # Starting a GPU is slow, and threads must all get the same `Gpu`.


class Grid(NamedTuple):
    blocks: int
    threads: int = THREADS
    shared_bytes: int = 0


class OutOfGpuMemoryError(HornbeamError, MemoryError):
    """The GPU refused an allocation."""


class Gpu:
    """A GPU in its primary context and default stream, where CuPy and PyTorch also work.

    Copies pass through a buffer of pinned memory, so that the host need not wait for them.
    """

    def __init__(self, ordinal: int) -> None:
        device = driver.query(c_int, "cuDeviceGet", ordinal)
        self.processors, major, minor = (
            driver.query(c_int, "cuDeviceGetAttribute", attribute, device)
            for attribute in (_PROCESSOR_COUNT, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        if (major, minor) < OLDEST_GPU:
            raise NoGPUError(
                f"the GPU is too old: its compute capability is {major}.{minor}, and "
                f"{OLDEST_GPU[0]}.{OLDEST_GPU[1]} or later is needed"
            )
        self.ordinal, self._process = ordinal, os.getpid()
        self._context = driver.query(c_void_p, "cuDevicePrimaryCtxRetain", device)
        self._functions: dict[Hashable, int] = {}
        self._lock = threading.RLock()  # The garbage collector may release memory at any point.
        self._spare: dict[int, list[int]] = defaultdict(list)  # Addresses, by their size.
        self._exported: set[int] = set()  # Addresses that other libraries' streams may still use.
        self._spare_bytes = self._pinned_used = 0
        self._pinned = self._new_address("cuMemHostAlloc", _PINNED_BYTES, 0)
        self._downloads: list[tuple[Array, int]] = []  # Targets, and their pinned addresses.

    def _refuse_forked(self) -> None:
        """A forked child can use neither its parent's context nor its pinned memory."""
        if os.getpid() != self._process:
            raise HornbeamError(
                f"The data is on cuda:{self.ordinal}, which a forked process cannot use. "
                "Start processes with multiprocessing's 'spawn' method."
            )

    def _locked(self) -> AbstractContextManager[Any]:
        self._refuse_forked()
        return self._lock

    def _call(self, name: str, *arguments: Any) -> None:
        """Call the driver in this GPU's context, and then restore the thread's own."""
        self._refuse_forked()
        driver.call("cuCtxPushCurrent_v2", self._context)
        try:
            driver.call(name, *arguments)
        finally:
            driver.call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def _new_address(self, name: str, *arguments: Any) -> int:
        address = c_size_t()
        self._call(name, byref(address), *arguments)
        return address.value

    def allocate(self, size: int) -> int:
        """The address of so many bytes, which `release` takes back."""
        with self._locked():
            with suppress(IndexError):
                address = self._spare[size].pop()
                self._spare_bytes -= size
                if address in self._exported:
                    self.wait()
                    self._exported.remove(address)
                return address
            try:
                return self._new_address("cuMemAlloc_v2", size)
            except driver.DriverError as error:
                if error.status != driver.OUT_OF_MEMORY:
                    raise
            if not any(self._spare.values()):
                raise self._out_of_memory(size)
            self._free_spare()
            return self.allocate(size)

    def _out_of_memory(self, size: int) -> OutOfGpuMemoryError:
        free, total = c_size_t(), c_size_t()
        self._call("cuMemGetInfo_v2", byref(free), byref(total))
        return OutOfGpuMemoryError(
            f"cuda:{self.ordinal} is out of memory: {size / 2**20:,.0f} MiB more is needed, and "
            f"{free.value / 2**20:,.0f} of its {total.value / 2**20:,.0f} MiB is free. Free some, "
            "or use device='cpu', which gives the same model."
        )

    def mark_exported(self, address: int) -> None:
        """Note that another library has an allocation, which its streams may read after release."""
        self._exported.add(address)

    def release(self, address: int, size: int) -> None:
        if os.getpid() != self._process:
            return
        with self._lock:
            self._spare[size].append(address)
            self._spare_bytes += size
            if self._spare_bytes > _MAX_SPARE_BYTES:
                self._free_spare()

    def _free_spare(self) -> None:
        spare, self._spare, self._spare_bytes = self._spare, defaultdict(list), 0
        for addresses in spare.values():
            for address in addresses:
                self._call("cuMemFree_v2", address)
                self._exported.discard(address)

    def _reserve_pinned(self, size: int) -> int:
        if self._pinned_used + size > _PINNED_BYTES:
            self._finish_copies()
        address = self._pinned + self._pinned_used
        self._pinned_used += size + -size % _ALIGNMENT
        return address

    def upload(self, address: int, source: Array) -> None:
        """Queue a copy of a contiguous array, which the caller may then change."""
        if source.nbytes > _PINNED_BYTES:
            self._call("cuMemcpyHtoD_v2", address, source.ctypes.data, source.nbytes)
            return
        with self._locked():
            pinned = self._reserve_pinned(source.nbytes)
            ctypes.memmove(pinned, source.ctypes.data, source.nbytes)
            self._call("cuMemcpyHtoDAsync_v2", address, pinned, source.nbytes, None)

    def download(self, target: Array, address: int) -> None:
        """Queue a copy to a contiguous array, which holds it after `finish_downloads`."""
        if target.nbytes > _PINNED_BYTES:
            self._call("cuMemcpyDtoH_v2", target.ctypes.data, address, target.nbytes)
            return
        with self._locked():
            pinned = self._reserve_pinned(target.nbytes)
            self._call("cuMemcpyDtoHAsync_v2", pinned, address, target.nbytes, None)
            self._downloads.append((target, pinned))

    def finish_downloads(self) -> None:
        """Wait for the queued copies to the host, if there are any."""
        with self._locked():
            if self._downloads:
                self._finish_copies()

    def _finish_copies(self) -> None:
        self._call("cuStreamSynchronize", None)
        for target, pinned in self._downloads:
            ctypes.memmove(target.ctypes.data, pinned, target.nbytes)
        self._downloads.clear()
        self._pinned_used = 0

    def clear(self, address: int, size: int) -> None:
        """Queue the zeroing of so many bytes."""
        self._call("cuMemsetD8Async", address, 0, size, None)

    def launch(self, body: Callable[..., None], grid: Grid, arguments: tuple[Any, ...]) -> None:
        """Queue a kernel. The first launch with each signature loads that variant."""
        (kinds, words), most_threads = flatten(arguments), max(grid.threads, THREADS)
        function = self._functions.get(key := (body, most_threads, kinds))
        if function is None:
            ptx = ptx_of(Variant(body, signature_of(arguments)), most_threads)
            module = self._new_address("cuModuleLoadData", ptx)
            function = self._new_address("cuModuleGetFunction", module, body.__name__.encode())
            self._functions[key] = function
        shape = grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes
        self._call("cuLaunchKernel", function, *shape, None, byref(c_char_p(words)), None)

    def wait(self) -> None:
        """Wait until the work of every stream has ended, other libraries' too."""
        self._call("cuCtxSynchronize")


@functools.cache
def _start_gpu(ordinal: int) -> Gpu:
    count = len(driver.visible_gpus())
    if ordinal >= count:
        raise HornbeamError(f"There is no cuda:{ordinal}: the last GPU here is cuda:{count - 1}.")
    return Gpu(ordinal)


def get_gpu(ordinal: int) -> Gpu:
    driver.start()
    with _STARTING:
        return _start_gpu(ordinal)


def gpu_holding(address: int) -> Gpu:
    if not address:
        return get_gpu(0)
    driver.start()
    return get_gpu(driver.query(c_int, "cuPointerGetAttribute", _DEVICE_ORDINAL, address))
