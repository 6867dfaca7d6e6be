"""Reading cuDF's frames of numbers where they are. Any other goes through pandas, on the host."""

import math
from typing import Any

from hornbeam._engine import Features, is_cudf, read_features
from hornbeam._tabular.columns import FEATURE_TYPES, name_of


def is_gpu_frame(data: Any) -> bool:
    return is_cudf(data) and data.ndim == 2


def names_of(frame: Any) -> list[str]:
    return [name_of(label) for label in frame.columns]


def holds_numbers(frame: Any) -> bool:
    """Whether there are cells, and all columns are numbers or booleans."""
    return bool(frame.size) and all(dtype.kind in FEATURE_TYPES for dtype in frame.dtypes)


def read_numbers(frame: Any, missing: float | None) -> Features:
    """Such a frame's features, on its GPU."""
    values = frame.astype("float32").to_cupy(na_value=math.nan)
    features = read_features(values, missing, copy=False, diagnose=False)
    types = [FEATURE_TYPES[dtype.kind] for dtype in frame.dtypes]
    return features._replace(names=names_of(frame), types=types)
