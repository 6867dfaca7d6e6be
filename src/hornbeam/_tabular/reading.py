"""`read_table`: the command line's reader, for Python."""

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError, holding_warnings, warn
from hornbeam._extras import needing_extras
from hornbeam._tabular.chunk import Chunk, concatenate
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.formats import Dialect
from hornbeam._tabular.formats.dates import check_format
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.sources import read_chunks, scan

if TYPE_CHECKING:
    import pandas as pd

# A flag in a message, with any value after it.
_FLAG = re.compile(
    r"--(sep|decimal|skip|encoding|date-format|missing|category|ignore|feature|cut)\b"
    r"(?: ('[^']*'|\d+|cp1252|utf-16)| COL\b)?"
)


def read_table(
    path: str | os.PathLike[str],
    *,
    category: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    feature: str | Sequence[str] = (),
    cut: str | None = None,
    missing: float | str | None = None,
    date_format: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
) -> "pd.DataFrame":
    """Read a CSV, TSV, Parquet, ROOT or libsvm file as a frame, as `hornbeam train` reads it.

    Each column becomes numbers, text or dates. Numbers may be written as a spreadsheet saves them,
    such as `$1,250.50`, `(3.5)`, `1.234,5 €` or `12.5%`, which is 12.5. Dates may be ISO 8601, have
    the day or the month first, be months such as `Mar-2018`, and end in `UTC` or an offset. The
    separator, the decimal mark and a title above the header are detected. Nothing that is ambiguous
    is guessed: one error lists every such column, and the argument that settles it.

    Args:
        path: A file with a header, compressed or not. A folder, or a pattern such as `logs/*.csv`,
            gives the rows of all its files in the order of their names. A tree in a ROOT file is
            `file.root:Events`, and needs the extra `hep`.
        category: The columns to take as categories, although they hold numbers or dates.
        ignore: The columns to leave out, which are then not parsed.
        feature: The only columns to read, in this order. `Jet_pt[1]` is the second element of each
            list in a column, and is missing where the list is shorter.
        cut: A condition that the rows must pass, such as `nJet >= 2 && abs(Jet_eta[0]) < 2.5`.
        missing: A number or a word that marks a missing cell in any column, such as -999. Empty
            cells, `NA`, `N/A`, `#N/A`, `NaN`, `NULL` and `?` are always missing.
        date_format: A format in the notation of `strptime`, such as `%d/%m/%y`, to try before the
            usual ones. It also settles whether the day or the month is first.
        sep: The separator. By default it is detected among comma, semicolon, tab and `|`.
        decimal: The decimal mark, `.` or `,`. By default the cells must show it.
        skip: The number of lines above the header. By default it is detected.
        encoding: The text encoding, such as `cp1252`. The default is UTF-8.

    Returns:
        A frame that the estimators and `DMatrix` take as it is. Numbers are `float64`, or `int64`
        if all are whole and none is missing. Text is strings, and the columns in `category` are
        categorical. Dates are `datetime64` in UTC with no zone, and times of day are `timedelta64`.
        A libsvm file gives `label`, any `weight` and `qid`, and sparse columns `f0`, `f1`, etc.

    Raises:
        XGBoostError: If the file has no header or is malformed, or if a column is ambiguous or
            mixes numbers or dates with other text. It is a `ValueError`.

    Examples:
        >>> import pathlib
        >>> import hornbeam as xgb
        >>> lines = ["month,price,rate", 'Mar-2018,"$1,250.50",4.5%', "Apr-2018,($80.00),5%"]
        >>> _ = pathlib.Path("sales.csv").write_text("\\n".join(lines))
        >>> xgb.read_table("sales.csv")
               month   price  rate
        0 2018-03-01  1250.5   4.5
        1 2018-04-01   -80.0   5.0
    """
    name, categories = os.fspath(path), _names(category)
    marker = None if missing is None else str(missing)
    roles = Roles(
        categories=categories,
        ignore=_names(ignore),
        features=_names(feature),
        cut=cut,
        missing=marker,
        date_format=date_format,
    )
    try:
        with needing_extras("read_table"), holding_warnings() as warnings:
            if date_format is not None:
                check_format(date_format)
            source = partial(read_chunks, dialect=Dialect(sep, decimal, skip, encoding))
            scanned = scan(source, ChunkReader(roles), name)
            scanned.summary.columns.warn_if_unused(date_format, name)
    except HornbeamError as error:
        raise HornbeamError(_with_keywords(str(error))) from None
    for message in dict.fromkeys(warnings):
        warn(_with_keywords(message))
    chunk = concatenate(scanned.chunks, name)
    return _sparse_frame(chunk) if chunk.is_sparse else _plain_frame(chunk.features, categories)


def _names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _with_keywords(message: str) -> str:
    """A message that names `date_format=` where the command line's names `--date-format`."""

    def keyword(flag: re.Match[str]) -> str:
        name, value = flag[1].replace("-", "_"), flag[2] or ""
        return f"{name}={value!r}" if value[:1].isalpha() else f"{name}={value}"

    return _FLAG.sub(keyword, message)


def _plain_frame(frame: Any, categories: list[str]) -> "pd.DataFrame":
    """The frame with the types that pandas gives text and whole numbers."""
    import pandas as pd

    named = {name.strip().casefold() for name in categories}
    columns = {}
    for name, series in frame.items():
        values = series.values
        if isinstance(values, pd.Categorical) and name.casefold() not in named:
            values = np.asarray(values)
        elif values.dtype == np.float64:
            values = _as_integers_if_whole(name, values)
        columns[name] = values
    return pd.DataFrame(columns, copy=False)


def _as_integers_if_whole(name: str, values: F64) -> Array:
    sizes = abs(values[~np.isnan(values)])
    if (np.floor(sizes) != sizes).any():
        return values
    if 2**53 <= sizes.max(initial=0) < 2**64:
        warn(
            f"column {name!r} has whole numbers of over 15 digits, which float64 may have rounded. "
            "If they are identifiers, keep their digits with category=."
        )
    is_exact = len(sizes) == len(values) and sizes.max() < 2**53
    return values.astype(np.int64) if is_exact else values


def _sparse_frame(chunk: Chunk) -> "pd.DataFrame":
    """A libsvm file's rows as sparse columns, in which an absent entry is NaN."""
    import pandas as pd

    fields = {"label": chunk.labels, "weight": chunk.weights, "qid": chunk.queries}
    columns = {name: values for name, values in fields.items() if values is not None}
    matrix = chunk.features.tocsc()
    for feature in range(matrix.shape[1]):
        entries = slice(*matrix.indptr[feature : feature + 2])
        values = np.full(chunk.rows, np.nan)
        values[matrix.indices[entries]] = matrix.data[entries]
        columns[f"f{feature}"] = pd.arrays.SparseArray(values)
    return pd.DataFrame(columns)
