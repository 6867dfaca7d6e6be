"""Writing results."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hornbeam._cli.messages import writing_to_stdout
from hornbeam._engine import Array, HornbeamError, naming_file, replacing

_ROWS_PER_WRITE = 10_000
_NOT_CSV = {".parquet", ".tsv", ".xlsx", ".json", ".ubj", ".gz", ".zst", ".bz2", ".xz", ".zip"}
_FORMULA = re.compile(r"(?![-+]?[\d.]+([eE][-+]?\d+)?\Z)[-+=@\t\r].", re.DOTALL)


def check_writable(path: str, flag: str, inputs: Iterable[str | None]) -> None:
    """Refuse, before the work is done, a path that cannot or must not take its result."""
    target = Path(path).expanduser()
    if target.is_dir() or path.endswith(("/", os.sep)):
        raise HornbeamError(f"{flag} '{path}' is a folder. Name a file.")
    if target.exists() and not target.is_file():
        return  # A pipe or a device.
    for source in (Path(each).expanduser() for each in inputs if each):
        if target.exists() and source.exists() and target.samefile(source):
            raise HornbeamError(f"{flag} '{path}' would overwrite an input. Name another file.")
    folder = target.resolve().parent
    if not folder.is_dir():
        raise HornbeamError(f"cannot write '{path}': there is no folder '{folder}'.")
    if not os.access(folder, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise HornbeamError(f"cannot write '{path}': it or its folder is read-only.")


def check_csv(path: str, flag: str, inputs: Iterable[str | None]) -> None:
    check_writable(path, flag, inputs)
    if Path(path).suffix.lower() in _NOT_CSV:
        raise HornbeamError(f"{flag} writes plain CSV, not {Path(path).suffix}. Name a .csv file.")


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write_csv(path: str | None, columns: Mapping[str, Array]) -> None:
    """Write to the file, or to standard output. Pass users' text through `as_text` first."""
    write_parts(path, [columns])


def write_parts(path: str | None, parts: Iterable[Mapping[str, Array]]) -> None:
    """Like `write_csv`, for one run of rows after another."""
    blocks = _csv_blocks(parts)
    if path is None:
        for block in blocks:
            with writing_to_stdout():
                sys.stdout.write(block)
        return
    with (
        naming_file(path),
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", newline="") as stream,
    ):
        stream.writelines(blocks)


def _csv_blocks(parts: Iterable[Mapping[str, Array]]) -> Iterator[str]:
    for number, columns in enumerate(parts):
        if number == 0:
            yield _csv_text([list(columns)])
        for start in range(0, len(next(iter(columns.values()))), _ROWS_PER_WRITE):
            # NumPy prints the fewest digits that give the same float32 back.
            rows = slice(start, start + _ROWS_PER_WRITE)
            block = [each[rows].astype(str).tolist() for each in columns.values()]
            yield _csv_text(zip(*block, strict=True))


def _csv_text(rows: Iterable[Iterable[str]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()
