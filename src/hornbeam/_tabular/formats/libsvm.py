"""libsvm files: a label, then `index:value` for each value that is present."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats import cells

_LINE = re.compile(r"\s*[-+.\d][^\s,;]*\s+(qid|\d+):[^\s:]+(\s|$)")
_SILENT_LINE = re.compile(r"\s*[-+.\d]*\s*(#.*\n?)?")
_QUERY_ID = re.compile(rb"^[^#\n]*?\sqid:(\S+)", re.MULTILINE)
_LINES_PER_BLOCK = 1000


@dataclass(frozen=True)
class SparseTable:
    """A libsvm file. Column `i` of the CSR matrix is the file's index `i`."""

    source: str
    matrix: Any
    labels: NDArray[np.float64]
    queries: list[bytes]  # The `qid` of each line that has one.
    is_whole: bool = True  # As for a `Table`.

    @property
    def rows(self) -> int:
        return len(self.labels)

    def numbers(self, missing: str | None = None, width: int | None = None) -> Any:
        """The matrix, cut or padded to `width` columns, with NaN for the missing value."""
        if missing is not None and cells.missing_number(missing) is None:
            raise HornbeamError(f"--missing must be a number for a libsvm file, not {missing!r}.")
        matrix = self.matrix.copy()
        if width is not None:
            matrix.resize(matrix.shape[0], width)
        cells.blank_missing(matrix.data, missing)
        if (entry := cells.first_too_large(matrix.data)) is not None:
            row = np.searchsorted(matrix.indptr, entry, side="right")
            raise HornbeamError(
                f"feature {matrix.indices[entry]} of '{self.source}' holds "
                f"{matrix.data[entry]:g} in row {row:,}. {cells.TOO_LARGE}"
            )
        return matrix


def looks_like_libsvm(text: Path) -> bool:
    """The format has no suffix of its own: such files are named `.txt`, `.train` or nothing."""
    with text.open(encoding="utf-8") as lines:
        # A comment, or a label with no features, says nothing about the format.
        telling = (line for line in lines if not _SILENT_LINE.fullmatch(line))
        return bool(_LINE.match(next(telling, "")))


def read_libsvm(text: Path, name: str) -> SparseTable:
    content = text.read_bytes()
    try:
        matrix, labels = _parse(content)
    except (ValueError, OverflowError) as error:
        raise HornbeamError(
            f"cannot read '{name}' as libsvm: {_first_bad_line(text)}: {error}. "
            "A line is a numeric label, then index:value pairs in rising order of index."
        ) from error
    if not len(labels):
        raise HornbeamError(f"'{name}' is empty.")
    # scikit-learn's own reading of them takes quadratic time.
    queries = _QUERY_ID.findall(content) if b"qid:" in content else []
    return SparseTable(name, matrix, labels, queries)


def _parse(content: bytes) -> tuple[Any, NDArray[np.float64]]:
    from sklearn.datasets import load_svmlight_file

    matrix, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    return matrix, labels


def _first_bad_line(text: Path) -> str:
    """scikit-learn names no line, so parse again: by blocks, then the bad block by lines."""
    lines = text.read_bytes().split(b"\n")
    start = 0
    for step in (_LINES_PER_BLOCK, 1):
        while start < len(lines) - 1 and _parses(lines[start : start + step]):
            start += step
    return f"line {start + 1:,}"


def _parses(lines: list[bytes]) -> bool:
    try:
        _parse(b"\n".join(lines))
    except (ValueError, OverflowError):
        return False
    return True
