"""Users' arrays that are on a GPU. The CUDA runtime is imported only once there is one."""

import math
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from hornbeam._engine.arrays import DeviceArray, on_host
from hornbeam._engine.errors import HornbeamError, NoGPUError

_DLPACK_CUDA = 2


def is_on_gpu(data: Any) -> bool:
    """Whether it offers the CUDA array interface, or DLPack on a CUDA device."""
    if isinstance(data, np.ndarray):
        return False
    if hasattr(data, "__cuda_array_interface__"):
        return True
    if hasattr(data, "__dlpack_device__"):
        with suppress(AttributeError, TypeError):  # Arrow raises the latter for text and for nulls.
            return bool(data.__dlpack_device__()[0] == _DLPACK_CUDA)
    return False


def is_cudf(data: Any) -> bool:
    """Whether it is one of cuDF's frames or series."""
    cudf = sys.modules.get("cudf")
    return cudf is not None and isinstance(data, (cudf.DataFrame, cudf.Series))


def as_device_array(data: Any, what: str) -> Any:
    """A view of an array that is on a GPU."""
    try:
        from hornbeam._engine.cuda_runtime.interop import adopt

        return adopt(data)
    except NoGPUError as error:
        raise HornbeamError(f"{what} is on a GPU, but {error}.") from None
    except (TypeError, BufferError) as error:
        raise HornbeamError(f"{what} must hold real numbers, but {error}.") from None


def to_host(data: Any, what: str) -> Any:
    """A host copy of an array or frame that is on a GPU. Anything else is returned as it is."""
    if is_cudf(data):
        return data.to_pandas()
    return on_host(as_device_array(data, what)) if is_on_gpu(data) else data


def as_features(values: Any, marker: float, copy: bool) -> Any:
    """A device array as float32 in C order on the same GPU, with NaN for the marker."""
    if not math.isnan(marker):
        own = values.without(marker)
    else:
        own = values.astype("f4") if copy or values.dtype != np.float32 else values.contiguous()
    own.gpu.wait()  # The caller may go on to change its array, in a stream of its own.
    return own


def placed_like(data: Any, values: Any) -> Any:
    """The results for `data`, on its GPU and in its array library, or else on the host."""
    if not (is_cudf(data) or is_on_gpu(data)) or values.dtype.kind not in "biuf":
        return on_host(values)
    if is_cudf(data):
        if isinstance(values, DeviceArray):
            values.gpu.wait()
        return sys.modules["cupy"].asarray(values)  # cuDF imports it, for its own arrays.
    from hornbeam._engine.cuda_runtime.interop import like

    return like(data, values)
