"""Data given as a file name: a saved matrix, or text with its format after a `?`."""

import codecs
import math
import os
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from hornbeam._api.dmatrix.building import read_dataset, with_info
from hornbeam._engine import Dataset, HornbeamError, load_dataset, not_built
from hornbeam._tabular.formats.libsvm import read_libsvm
from hornbeam._tabular.spellings import MISSING_MARKERS

_OPTIONS = {"libsvm": ("indexing_mode",), "csv": ("label_column", "weight_column", "delimiter")}


def read_file(uri: str | os.PathLike[str], missing: float | None, nthread: int) -> Dataset:
    """Read a saved matrix, or a text file named as `path?format=libsvm` or `path?format=csv`."""
    name, _, query = os.fspath(uri).rpartition("?")
    if not name or "format=" not in query:
        return load_dataset(Path(uri).expanduser(), missing, nthread)
    if "#" in query:
        raise not_built("a cache file after # in a file name")
    options = dict(parse_qsl(query, keep_blank_values=True))
    kind = options.pop("format", "")
    if kind not in _OPTIONS:
        raise HornbeamError(f"In '{uri}', format must be libsvm or csv, not {kind!r}.")
    if unknown := set(options) - set(_OPTIONS[kind]):
        raise HornbeamError(f"In '{uri}', {kind} takes {', '.join(_OPTIONS[kind])}, not {unknown}.")
    path = Path(name.removeprefix("file://")).expanduser()
    data, info = (_libsvm if kind == "libsvm" else _csv)(path, options)
    dataset = read_dataset(data, missing, nthread, copy=False)
    dataset.states_width = kind != "libsvm"
    return with_info(dataset, info)


def _whole_number(options: dict[str, str], name: str, default: int) -> int:
    try:
        return int(options.get(name, default))
    except ValueError:
        raise HornbeamError(f"{name} must be a whole number, not {options[name]!r}.") from None


def _libsvm(path: Path, options: dict[str, str]) -> tuple[Any, dict[str, Any]]:
    """The features and fields of a libsvm file.

    `indexing_mode` is 1 where indices count from 1, and -1 to assume so if none is 0.
    """
    mode = _whole_number(options, "indexing_mode", 0)
    table = read_libsvm(path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), str(path))
    has_zero = (table.matrix.indices == 0).any()
    if mode > 0 and has_zero:
        raise HornbeamError(
            f"'{path}' has the index 0, but indexing_mode says that they start at 1."
        )
    matrix = table.matrix[:, 1:] if mode and not has_zero else table.matrix
    return matrix, {"label": table.labels, "weight": table.weights, "qid": table.queries}


def _cell(text: str) -> float:
    return math.nan if text.strip().upper() in MISSING_MARKERS else float(text)


def _csv(path: Path, options: dict[str, str]) -> tuple[Any, dict[str, Any]]:
    """The features and fields of a CSV file of numbers with no header, as XGBoost reads one."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            if not any(map(str.strip, lines)):
                raise ValueError("it is empty.")
            lines.seek(0)
            delimiter = options.get("delimiter", ",")
            cells = np.loadtxt(
                lines, delimiter=delimiter, converters=_cell, quotechar='"', ndmin=2, comments=None
            )
    except (ValueError, TypeError) as error:
        raise HornbeamError(
            f"Cannot parse '{path}', which must be numbers with no header: {error}"
        ) from None
    columns = {name: _whole_number(options, f"{name}_column", -1) for name in ("label", "weight")}
    taken = {name: column for name, column in columns.items() if column >= 0}
    if max(columns.values()) >= cells.shape[1]:
        raise HornbeamError(
            f"'{path}' has {cells.shape[1]} columns, counted from 0, so not {taken}."
        )
    info = {name: cells[:, column] for name, column in taken.items()}
    return np.delete(cells, list(taken.values()), axis=1), info
