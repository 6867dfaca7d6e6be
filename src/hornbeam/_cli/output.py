"""Checking the names of output files, and writing rows as CSV or JSON."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hornbeam._cli.messages import writing_to_stdout
from hornbeam._engine import Array, HornbeamError, naming_file, replacing

_ROWS_PER_WRITE = 10_000
_FORMULA = re.compile(r"(?![-+]?[\d.]+([eE][-+]?\d+)?\Z)[-+=@\t\r].", re.DOTALL)
# Suffixes that promise no format, besides those such as `.2024` that start with no letter.
_NEUTRAL_SUFFIXES = (".out", ".dat", ".new", ".tmp", ".part")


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
    """`check_writable`, for a name that must suit CSV."""
    check_writable(path, flag, inputs)
    _check_suffix(path, flag, "plain CSV", ".csv", (".csv", ".txt", ".pred", ".preds"))


def check_json(path: str, flag: str, inputs: Iterable[str | None]) -> None:
    """`check_writable`, for a name that must suit JSON."""
    check_writable(path, flag, inputs)
    _check_suffix(path, flag, "JSON under --json", ".json", (".json",))


def check_model(path: str, flag: str, inputs: Iterable[str | None]) -> None:
    """`check_writable`, for a name that must suit a model."""
    check_writable(path, flag, inputs)
    suffixes = (".json", ".ubj", ".ubjson", ".model", ".bin", ".bst", ".xgb")
    _check_suffix(path, flag, "JSON or UBJSON", ".json or .ubj", suffixes)


def check_page(path: str, flag: str, inputs: Iterable[str | None]) -> None:
    """`check_writable`, for a name that must suit a web page."""
    check_writable(path, flag, inputs)
    _check_suffix(path, flag, "HTML", ".html", (".html", ".htm"))


def _check_suffix(path: str, flag: str, written: str, usual: str, taken: tuple[str, ...]) -> None:
    suffix = Path(path).suffix.lower()
    is_format = suffix[1:2].isalpha() or suffix == ".7z"
    if is_format and suffix not in (*taken, *_NEUTRAL_SUFFIXES):
        raise HornbeamError(f"{flag} writes {written}, not {suffix}. Name a {usual} file.")


def write_csv(path: str | None, columns: Mapping[str, Array]) -> None:
    """Write to the file, or to standard output. No text is left for a spreadsheet to run."""
    write_csv_chunks(path, [columns])


def write_csv_chunks(path: str | None, chunks: Iterable[Mapping[str, Array]]) -> None:
    """Like `write_csv`, for one chunk of rows after another."""
    _write(path, _csv_blocks(chunks))


def write_json_chunks(path: str | None, chunks: Iterable[Mapping[str, Array]]) -> None:
    """Like `write_csv_chunks`, as one JSON array with an object for each row."""
    _write(path, _json_blocks(chunks))


def _write(path: str | None, blocks: Iterable[str]) -> None:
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


def _csv_blocks(chunks: Iterable[Mapping[str, Array]]) -> Iterator[str]:
    for number, columns in enumerate(chunks):
        if number == 0:
            yield _csv_text([_cells(np.array(list(columns), object))])
        for start in range(0, len(next(iter(columns.values()))), _ROWS_PER_WRITE):
            block = [_cells(each[start : start + _ROWS_PER_WRITE]) for each in columns.values()]
            yield _csv_text(zip(*block, strict=True))


def _cells(values: Array) -> list[str]:
    """Numbers in the fewest digits that give them back, formulas after an apostrophe, and
    nothing where a value is masked."""
    cells: list[str] = np.ma.filled(values.astype(str), "").tolist()
    if values.dtype.kind not in "OU":
        return cells
    return [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]


def _json_blocks(chunks: Iterable[Mapping[str, Array]]) -> Iterator[str]:
    """Nothing is yielded before the first rows, so that a failure to read them writes nothing."""
    is_open = False
    for columns in chunks:
        for start in range(0, len(next(iter(columns.values()))), _ROWS_PER_WRITE):
            block = [_values(each[start : start + _ROWS_PER_WRITE]) for each in columns.values()]
            rows = (dict(zip(columns, row, strict=True)) for row in zip(*block, strict=True))
            yield (",\n" if is_open else "[\n") + ",\n".join(map(json.dumps, rows))
            is_open = True
    yield "\n]\n" if is_open else "[]\n"


def _values(values: Array) -> list[object]:
    """Python's values, with None for any that is masked or not finite."""
    if values.dtype.kind == "f":  # Through text, a float32 keeps its few digits.
        values = np.ma.masked_invalid(np.ma.filled(values, np.nan).astype(str).astype(np.float64))
    return list(values.tolist())


def _csv_text(rows: Iterable[Iterable[str]]) -> str:
    # Python 3.12 quotes a cell with a carriage return only if lines end in one too.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)
