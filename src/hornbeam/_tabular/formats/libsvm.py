"""libsvm files: a label, then `index:value` for each value that is present."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._engine import F64, HornbeamError
from hornbeam._tabular.formats import cells
from hornbeam._tabular.formats.table import NoRowsError
from hornbeam._tabular.spellings import missing_number

# A label with an optional weight, an optional query, and the pairs.
_ROW = re.compile(rb"([^\s:]+)(?::([^\s:]+))?(?:\s+qid:(\S+))?((?:\s+\d{1,9}:[^\s:]+)*+)")
_ROW_START = re.compile(r"\s*[-+.\d][^\s,;]*\s+(qid|\d+):[^\s:]+(\s|$)")
_COMMENT_OR_BARE_LABEL = re.compile(r"\s*[-+.\d]*\s*(#.*\n?)?")


@dataclass(frozen=True)
class SparseTable:
    """The rows of a libsvm file. Column `i` of the CSR matrix is the file's index `i`."""

    source: str
    matrix: Any
    labels: F64
    weights: F64 | None
    queries: list[str] | None

    @property
    def rows(self) -> int:
        return len(self.labels)

    def numbers(self, missing: str | None = None, width: int | None = None) -> Any:
        """The matrix, cut or padded to `width` columns, with NaN for the missing value."""
        if missing is not None and missing_number(missing) is None:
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
    """Whether a file's first row is libsvm's. Such files are named `.txt`, `.train` or nothing."""
    with text.open(encoding="utf-8") as lines:
        rows = (line for line in lines if not _COMMENT_OR_BARE_LABEL.fullmatch(line))
        return bool(_ROW_START.match(next(rows, "")))


def read_libsvm(lines: Iterable[bytes], name: str, first_line: int = 1) -> SparseTable:
    """Parse the lines of the file `name`. A line's indices may come in any order."""
    labels, weights, pairs, queries = array("d"), array("d"), array("d"), []
    row_starts, line_numbers = array("q", [0]), array("q")
    for number, line in enumerate(lines, first_line):
        if not (content := line.partition(b"#")[0].strip()):
            continue
        if not (row := _ROW.fullmatch(content)):
            raise _malformed(name, number)
        label, weight, query, entries = row.groups()
        try:
            labels.append(float(label))
            pairs.extend(map(float, entries.replace(b":", b" ").split()))
            if weight:
                weights.append(float(weight))
        except ValueError:
            raise _malformed(name, number) from None
        if query:
            queries.append(query.decode(errors="replace"))
        row_starts.append(len(pairs) // 2)
        line_numbers.append(number)
    if not labels:
        raise NoRowsError(f"'{name}' is empty.")
    for what, count in (("a weight after the label", len(weights)), ("a qid", len(queries))):
        if 0 < count < len(labels):
            raise HornbeamError(f"Only {count:,} of the lines in '{name}' have {what}.")
    matrix = _sorted_matrix(np.asarray(pairs), np.asarray(row_starts), name, line_numbers)
    row_weights = np.asarray(weights) if weights else None
    return SparseTable(name, matrix, np.asarray(labels), row_weights, queries or None)


def _malformed(name: str, line: int) -> HornbeamError:
    return HornbeamError(
        f"cannot read '{name}' as libsvm: line {line:,} is not a numeric label followed by "
        "index:value pairs, with numbers as values and indices of up to 9 digits."
    )


def _sorted_matrix(pairs: F64, row_starts: Any, name: str, line_numbers: "array[int]") -> Any:
    """A CSR matrix with sorted indices, from indices and values in turn."""
    from scipy.sparse import csr_matrix

    indices = pairs[::2].astype(np.int32)
    shape = len(row_starts) - 1, indices.max(initial=0) + 1
    matrix = csr_matrix((pairs[1::2].copy(), indices, row_starts), shape)
    matrix.sort_indices()
    if not matrix.has_canonical_format:
        repeats = np.flatnonzero(np.diff(matrix.indices) == 0) + 1
        entry = np.setdiff1d(repeats, row_starts)[0]
        line = line_numbers[int(np.searchsorted(row_starts, entry)) - 1]
        raise HornbeamError(
            f"cannot read '{name}' as libsvm: line {line:,} has the index "
            f"{matrix.indices[entry]} twice. Keep one of its values."
        )
    return matrix
