"""Sources: they read files chunk by chunk, and keep the chunks in memory or on disk."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from hornbeam._engine import naming_file
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.chunk_reader import ChunkReader, ChunkSummary
from hornbeam._tabular.diagnostics import WarningFilter
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in, map_chunks

T = TypeVar("T")


class Source(Protocol):
    """A place for the chunks of files."""

    def read(self, reader: ChunkReader, files: list[str]) -> Iterable[tuple[Any, ChunkSummary]]:
        """Read and keep each chunk, and give a handle to it with its summary, in order."""


class Scanned(NamedTuple):
    """A file, a folder or a pattern that has been read."""

    name: str
    chunks: list[Any]  # The source's handles.
    summary: ChunkSummary


def scan(source: Source, reader: ChunkReader, data: str) -> Scanned:
    """Read all of the files, so that each column has one type in all their chunks."""
    chunks: list[Any] = []
    summary = None
    for chunk, own in source.read(reader, files_in(data)):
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
    memory: int | None,
    warnings: WarningFilter,
) -> Generator[T, None, None]:
    """Apply `read` to each chunk of each file, with its warnings filtered."""
    for name in files:
        with closing(map_chunks(read, name, dialect, memory)) as results:
            while True:
                with warnings.applied(name):
                    result = next(results, None)
                if result is None:
                    break
                yield result


class MemorySource:
    """A source that keeps each file in memory as one chunk, which is its own handle."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def read(self, reader: ChunkReader, files: list[str]) -> Iterator[tuple[Chunk, ChunkSummary]]:
        return read_chunks(reader, files, self._dialect, None, WarningFilter())


@dataclass
class DiskSource:
    """A source that keeps chunks in a scratch folder, so that files are parsed only once."""

    dialect: Dialect
    memory: int
    scratch: Path
    _count: int = 0

    def read(self, reader: ChunkReader, files: list[str]) -> Iterator[tuple[Path, ChunkSummary]]:
        def keep(table: Table | SparseTable) -> tuple[Path, ChunkSummary]:
            chunk, summary = reader(table)
            self._count += 1
            path = self.scratch / f"chunk-{self._count}"
            with naming_file(path), path.open("wb") as file:
                pickle.dump(chunk, file, pickle.HIGHEST_PROTOCOL)
            return path, summary

        return read_chunks(keep, files, self.dialect, self.memory, WarningFilter())

    def load(self, path: Path) -> Chunk:
        with path.open("rb") as file:
            chunk: Chunk = pickle.load(file)
        return chunk
