"""NVIDIA's driver library, which is all that a GPU needs installed."""

import ctypes
import functools
import os
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from hornbeam._engine.errors import HornbeamError, NoGPUError

OLDEST_CUDA = (12, 0)
OUT_OF_MEMORY = 2

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_PARAMETERS: dict[str, list[Any]] = {
    "cuCtxPopCurrent_v2": [c_void_p],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxSynchronize": [],
    "cuDeviceGet": [c_void_p, c_int],
    "cuDeviceGetAttribute": [c_void_p, c_int, c_int],
    "cuDeviceGetCount": [c_void_p],
    "cuDeviceGetUuid_v2": [c_void_p, c_int],
    "cuDevicePrimaryCtxRetain": [c_void_p, c_int],
    "cuDriverGetVersion": [c_void_p],
    "cuInit": [c_uint],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p],
    "cuMemAlloc_v2": [c_void_p, c_size_t],
    "cuMemFree_v2": [c_void_p],
    "cuMemGetInfo_v2": [c_void_p, c_void_p],
    "cuMemHostAlloc": [c_void_p, c_size_t, c_uint],
    "cuMemcpyDtoHAsync_v2": [c_void_p, c_void_p, c_size_t, c_void_p],
    "cuMemcpyDtoH_v2": [c_void_p, c_void_p, c_size_t],
    "cuMemcpyHtoDAsync_v2": [c_void_p, c_void_p, c_size_t, c_void_p],
    "cuMemcpyHtoD_v2": [c_void_p, c_void_p, c_size_t],
    "cuMemsetD8Async": [c_void_p, ctypes.c_ubyte, c_size_t, c_void_p],
    "cuModuleGetFunction": [c_void_p, c_void_p, c_char_p],
    "cuModuleLoadData": [c_void_p, c_char_p],
    "cuPointerGetAttribute": [c_void_p, c_int, c_void_p],
    "cuStreamSynchronize": [c_void_p],
}


class DriverError(HornbeamError):
    """A call to the driver failed with the code `status`."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@functools.cache
def _function(name: str) -> Any:
    function = getattr(ctypes.CDLL(_LIBRARY), name)
    function.argtypes = _PARAMETERS[name]
    return function


def _status_name(status: int) -> str:
    name = c_char_p()
    ctypes.CDLL(_LIBRARY).cuGetErrorName(status, byref(name))
    return name.value.decode() if name.value else f"error {status}"


def call(name: str, *arguments: Any) -> None:
    """Call one of the driver's functions. Raises `DriverError` if it fails."""
    if status := _function(name)(*arguments):
        raise DriverError(f"The GPU's driver reports {_status_name(status)} in {name}.", status)


def query(kind: type[Any], name: str, *arguments: Any) -> int:
    """Call a function whose first parameter receives its result, which has the C type `kind`."""
    result = kind()
    call(name, byref(result), *arguments)
    return int(result.value)


@functools.cache
def _start() -> int:
    """Returns the id of the process that started the driver."""
    try:
        version = query(c_int, "cuDriverGetVersion")
    except OSError:
        raise NoGPUError("NVIDIA's driver was not found") from None
    except DriverError as error:
        raise NoGPUError(f"NVIDIA's driver reports {_status_name(error.status)}") from None
    major, minor = version // 1000, version % 1000 // 10
    if (major, minor) < OLDEST_CUDA:
        raise NoGPUError(
            f"NVIDIA's driver is too old: it is for CUDA {major}.{minor}, and "
            f"{OLDEST_CUDA[0]}.{OLDEST_CUDA[1]} or later is needed"
        )
    if status := _function("cuInit")(0):
        raise NoGPUError(f"NVIDIA's driver reports {_status_name(status)}")
    return os.getpid()


def start() -> None:
    """Start the driver in this process. Raises `NoGPUError` if it is absent, old or has no GPU."""
    if _start() != os.getpid():
        raise NoGPUError("this process was forked from one that had started NVIDIA's driver")


def visible_gpus() -> list[bytes]:
    """The UUID of each GPU that this process may use, by its ordinal."""
    start()
    found = []
    for ordinal in range(query(c_int, "cuDeviceGetCount")):
        uuid = ctypes.create_string_buffer(16)
        call("cuDeviceGetUuid_v2", uuid, query(c_int, "cuDeviceGet", ordinal))
        found.append(uuid.raw)
    return found
