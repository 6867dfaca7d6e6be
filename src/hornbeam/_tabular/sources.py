"""Reading files chunk by chunk, so that each column has one type in all of them."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hornbeam._engine import HornbeamError, warn
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.cuts import lack_of_rows
from hornbeam._tabular.diagnostics import WarningFilter, warn_of_empty_files
from hornbeam._tabular.formats import (
    Dialect,
    NoRowsError,
    SparseTable,
    Table,
    files_in,
    map_chunks,
    partition_keys,
)
from hornbeam._tabular.samples import Data, name_of_data, names_in, parts_of

T = TypeVar("T")

Source = Callable[[ChunkReader, list[str]], Iterable[tuple[Any, ChunkSummary]]]
"""Reads and keeps each chunk of some files, and gives a handle to it with its summary, in order."""


class Scanned(NamedTuple):
    """A file, a folder, a pattern or some samples that have been read."""

    name: str
    chunks: list[Any]  # The source's handles.
    summary: ChunkSummary
    partition_keys: Sequence[str] = ()  # The columns that the folders' names gave.


def scan(source: Source, reader: ChunkReader, data: Data) -> Scanned:
    """Read all of the files, so that each column has one type in all their chunks."""
    parts = [(name, sample, files_in(name)) for name, sample in parts_of(data)]
    reader = replace(reader, has_other_files=sum(len(files) for *_, files in parts) > 1)
    if isinstance(data, str):  # The keys of samples would give their classes away.
        reader = replace(reader, partition_keys=partition_keys(parts[0][2]))
    chunks: list[Any] = []
    summary, empty = None, []
    for name, sample, files in parts:
        rows, own_reader = 0, replace(reader, roles=replace(reader.roles, sample=sample))
        for chunk, own in source(own_reader, files):
            chunks.append(chunk)
            summary = own if summary is None else summary.merged(own)
            rows += own.rows
        if not rows:
            empty.append(name)
    _check_empty(data, empty, reader.roles.cut)
    assert summary is not None
    is_settled = all(each.name != "infer" for each in summary.columns.types)
    if (summary.is_uniform and is_settled) or reader.columns is not None:
        summary.require_one_reading()
        return Scanned(name_of_data(data), chunks, summary, reader.partition_keys)
    if pipes := [name for name in names_in(data) if Path(name).is_fifo()]:
        raise HornbeamError(
            f"'{pipes[0]}' is a pipe, but must be read again, since its chunks do not all show "
            "the same type, date format or decimal mark for a column. Save it as a file first."
        )
    chunks.clear()  # Such as where a column of text is empty in one chunk.
    labels = "text" if summary.target.distinct.dtype == object else reader.labels
    again = scan(source, replace(reader, columns=summary.columns, labels=labels), data)
    return again._replace(summary=replace(summary, target=again.summary.target))


def _check_empty(data: Data, empty: list[str], cut: str | None) -> None:
    """Refuse data or a class with no rows. One sample among others of its class only warns."""
    fault, parts = lack_of_rows(cut), parts_of(data)
    filled = {sample.label for name, sample in parts if sample and name not in empty}
    for name, sample in parts:
        if name in empty:
            if sample is None or sample.label not in filled:
                raise HornbeamError(f"'{name}' {fault}.")
            warn(f"'{name}' {fault}.")


def read_chunks(
    read: Callable[[Table | SparseTable], T],
    files: list[str],
    dialect: Dialect,
    memory: int | None = None,
) -> Generator[T, None, None]:
    """Apply `read` to each chunk of each file that has rows, with its warnings filtered."""
    warnings, empty = WarningFilter(), []
    for name in files:
        try:
            with closing(map_chunks(read, name, dialect, memory)) as results:
                while True:
                    with warnings.applied(name):
                        result = next(results, None)
                    if result is None:
                        break
                    yield result
        except NoRowsError:
            empty.append(name)
            if len(empty) == len(files):
                raise
    warn_of_empty_files(empty)
