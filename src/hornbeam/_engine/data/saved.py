"""A dataset as a file: a NumPy `.npz` archive of plain arrays, with a description in JSON."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.adapters import read_features
from hornbeam._engine.data.categories import as_categories
from hornbeam._engine.data.dataset import FIELDS, Dataset
from hornbeam._engine.data.kinds import read_kinds, write_kinds
from hornbeam._engine.data.layouts import Dense
from hornbeam._engine.data.value_checks import refuse_infinities
from hornbeam._engine.errors import HornbeamError, NewerFormatError
from hornbeam._engine.runtime.files import replacing

if TYPE_CHECKING:
    from zipfile import ZipFile

FORMAT_VERSION = 1
_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_STORED = 0
_XGBOOST_MAGIC = (0xFFFFAB01).to_bytes(4, "little")
_CATEGORY_TYPES = (
    "object",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
# What zipfile, NumPy's header parser and the checks below raise on a damaged file.
_FAULTS = (ValueError, TypeError, LookupError, OverflowError, RuntimeError, EOFError, OSError)


def save_dataset(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write the dataset to a file, atomically."""
    matrix = dataset.require_values("save_binary")
    description = {
        "format": FORMAT_VERSION,
        "shape": [dataset.rows, dataset.width],
        "states_width": dataset.states_width,
        "names": dataset.names,
        "types": dataset.types,
        "levels": [[at, each.dtype.name, each.tolist()] for at, each in dataset.categories.items()],
    }
    if dataset.kinds:
        description["kinds"] = write_kinds(dataset.kinds)
    arrays: dict[str, Any] = {"values": matrix.values, **dataset.fields}
    if not isinstance(matrix, Dense):
        arrays |= {"starts": matrix.starts, "features": matrix.features}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, hornbeam=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)


def load_dataset(path: Path, missing: float | None, nthread: int) -> Dataset:
    """Read and check a file from `save_dataset`."""
    import zipfile  # It is slow to import, and most programs save no matrix.
    from tokenize import TokenError

    with path.open("rb") as file:
        if file.read(len(_XGBOOST_MAGIC)) == _XGBOOST_MAGIC:
            raise HornbeamError(
                f"'{path}' is XGBoost's own binary matrix, which hornbeam does not read. "
                "Build the DMatrix from the original data."
            )
        file.seek(0)
        is_archive = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    if not is_archive:
        raise HornbeamError(
            f"'{path}' is not a file from save_binary. For text, add ?format=libsvm or "
            "?format=csv to the name."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            return _dataset(_arrays(archive, path.stat().st_size), missing, nthread)
    except NewerFormatError:
        raise
    except (*_FAULTS, SyntaxError, TokenError, zipfile.BadZipFile) as error:
        raise HornbeamError(f"'{path}' is not a valid saved matrix: {error}") from None


def _arrays(archive: "ZipFile", size: int) -> dict[str, Any]:
    """Like `np.load`, which would allocate whatever size a header claims."""
    if sum(member.compress_size for member in archive.infolist()) > size:
        raise ValueError("its parts claim more bytes than it has.")
    arrays = {}
    for member in archive.infolist():
        if member.compress_type != _ZIP_STORED:
            raise ValueError("it is compressed.")
        with archive.open(member) as file:
            np.lib.format.read_magic(file)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            flat = np.frombuffer(file.read(), dtype)
        arrays[Path(member.filename).stem] = flat.reshape(shape, order="F" if is_fortran else "C")
    return arrays


def _dataset(arrays: dict[str, Any], missing: float | None, nthread: int) -> Dataset:
    """Build the dataset from a file's arrays, through the checks that the user's own get."""
    description = json.loads(arrays["hornbeam"].tobytes())
    if description["format"] > FORMAT_VERSION:
        raise NewerFormatError("The saved matrix", description["format"], FORMAT_VERSION)
    data = arrays["values"]
    if "starts" in arrays:
        import scipy.sparse

        parts = (data, arrays["features"], arrays["starts"])
        data = scipy.sparse.csr_array(parts, shape=tuple(description["shape"]))
    dataset = Dataset(read_features(data, missing, copy=False, diagnose=False), nthread)
    dataset.states_width = bool(description["states_width"])
    dataset.set_names(description["names"])
    dataset.set_types(description["types"])
    dataset.kinds = read_kinds(description.get("kinds"))
    if not all(0 <= feature < dataset.width for feature in dataset.kinds):
        raise ValueError("it gives a kind to a feature that it lacks.")
    dataset.categories = {}
    for feature, dtype, values in description["levels"]:
        dataset.categories[feature] = _read_categories(dataset, feature, dtype, values)
    for name in FIELDS:
        if name in arrays:
            dataset.set_field(name, arrays[name])
    refuse_infinities(dataset)
    return dataset


def _read_categories(dataset: Dataset, feature: int, dtype: str, values: list[Any]) -> Array:
    if dtype not in _CATEGORY_TYPES or len(set(values)) < len(values):
        raise ValueError(f"the categories of feature {feature} are not distinct integers or text.")
    if not (isinstance(dataset.features, Dense) and feature >= 0 and dataset.categorical[feature]):
        raise ValueError(f"feature {feature} has categories, but is not categorical.")
    codes = dataset.features.values[:, feature]
    if np.any((codes < 0) | (codes >= len(values)) | (codes > np.floor(codes))):
        raise ValueError(f"the categories of feature {feature} do not fit its codes.")
    return as_categories(np.array(values, dtype), str(feature))
