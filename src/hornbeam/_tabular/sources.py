"""Reading files chunk by chunk, so that each column has one type in all of them."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from hornbeam._tabular.chunk_reader import ChunkReader, ChunkSummary
from hornbeam._tabular.diagnostics import WarningFilter
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in, map_chunks

T = TypeVar("T")

Source = Callable[[ChunkReader, list[str]], Iterable[tuple[Any, ChunkSummary]]]
"""Reads and keeps each chunk of some files, and gives a handle to it with its summary, in order."""


class Scanned(NamedTuple):
    """A file, a folder or a pattern that has been read."""

    name: str
    chunks: list[Any]  # The source's handles.
    summary: ChunkSummary


def scan(source: Source, reader: ChunkReader, data: str) -> Scanned:
    """Read all of the files, so that each column has one type in all their chunks."""
    chunks: list[Any] = []
    summary = None
    for chunk, own in source(reader, files_in(data)):
        chunks.append(chunk)
        summary = own if summary is None else reader.merged(summary, own)
    assert summary is not None
    if summary.is_uniform or reader.columns is not None:
        return Scanned(data, chunks, summary)
    chunks.clear()  # Such as where a column of text is empty in one chunk.
    again = scan(source, replace(reader, columns=summary.columns), data)
    return again._replace(summary=summary)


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
