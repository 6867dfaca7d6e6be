"""Reading files chunk by chunk, so that each column has one type in all of them."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from hornbeam._engine import HornbeamError, warn
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.cuts import lack_of_rows
from hornbeam._tabular.diagnostics import WarningFilter
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in, map_chunks
from hornbeam._tabular.samples import Data, name_of_data, parts_of

T = TypeVar("T")

Source = Callable[[ChunkReader, list[str]], Iterable[tuple[Any, ChunkSummary]]]
"""Reads and keeps each chunk of some files, and gives a handle to it with its summary, in order."""


class Scanned(NamedTuple):
    """A file, a folder, a pattern or some samples that have been read."""

    name: str
    chunks: list[Any]  # The source's handles.
    summary: ChunkSummary


def scan(source: Source, reader: ChunkReader, data: Data) -> Scanned:
    """Read all of the files, so that each column has one type in all their chunks."""
    chunks: list[Any] = []
    summary, empty = None, []
    for name, sample in parts_of(data):
        rows, own_reader = 0, replace(reader, roles=replace(reader.roles, sample=sample))
        for chunk, own in source(own_reader, files_in(name)):
            chunks.append(chunk)
            summary, rows = own if summary is None else summary.merged(own), rows + own.rows
        if not rows:
            empty.append(name)
    assert summary is not None
    _check_empty(data, empty, reader.roles.cut)
    if summary.is_uniform or reader.columns is not None:
        return Scanned(name_of_data(data), chunks, summary)
    chunks.clear()  # Such as where a column of text is empty in one chunk.
    again = scan(source, replace(reader, columns=summary.columns), data)
    return again._replace(summary=summary)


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
    """Apply `read` to each chunk of each file, with its warnings filtered."""
    warnings = WarningFilter()
    for name in files:
        with closing(map_chunks(read, name, dialect, memory)) as results:
            while True:
                with warnings.applied(name):
                    result = next(results, None)
                if result is None:
                    break
                yield result
