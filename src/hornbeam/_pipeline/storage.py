"""Where training keeps its rows. Memory and disk are here, and a Dask cluster in `cluster`."""

import itertools
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hornbeam._api.signed_weights import set_signed_weights
from hornbeam._engine import LEAST_PAGE_BYTES, naming_file, warn
from hornbeam._pipeline.data import MatrixEncoder
from hornbeam._tabular.chunk import Chunk, concatenate
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.formats import Dialect, SparseTable, Table
from hornbeam._tabular.sources import Scanned, read_chunks
from hornbeam.core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix
from hornbeam.training import train

_PAGES_IN_MEMORY = 16  # As a share of the limit: a page is built from a few copies of its values.
_BYTES_PER_ROW, _BYTES_PER_OUTPUT = 12, 16


class Storage(Protocol):
    """All that differs between training in memory, from disk and on a cluster."""

    def source(self, reader: ChunkReader, files: list[str]) -> Iterable[tuple[Any, ChunkSummary]]:
        """Read and keep each chunk, and give a handle to it with its summary, in order."""

    def matrix(self, part: Scanned, encoder: MatrixEncoder, binning: dict[str, Any]) -> Any:
        """Build a matrix, and free the chunks. `binning` has `max_bin`, `missing` and `ref`."""

    def train(
        self, parameters: dict[str, Any], matrix: Any, rounds: int, **options: Any
    ) -> Booster:
        """Like `hornbeam.train`."""

    def scores(self, booster: Booster, evals: Sequence[tuple[Any, str]]) -> dict[str, float]:
        """Each metric on each matrix, under names such as `valid-auc`."""


class _Local:
    """Training in this process."""

    def train(
        self, parameters: dict[str, Any], matrix: Any, rounds: int, **options: Any
    ) -> Booster:
        return train(parameters, matrix, rounds, **options)

    def scores(self, booster: Booster, evals: Sequence[tuple[Any, str]]) -> dict[str, float]:
        _, *fields = booster.eval_set(evals).split("\t")
        return {name: float(score) for name, _, score in (each.rpartition(":") for each in fields)}


class InMemory(_Local):
    """Storage that keeps the rows' values in memory, so every tree method and booster works."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def source(self, reader: ChunkReader, files: list[str]) -> Iterator[tuple[Chunk, ChunkSummary]]:
        return read_chunks(reader, files, self._dialect)

    def matrix(self, part: Scanned, encoder: MatrixEncoder, binning: dict[str, Any]) -> DMatrix:
        arguments = encoder.arguments(concatenate(part.chunks, part.name).grouped())
        part.chunks.clear()
        if encoder.class_weight:
            arguments["weight"] = encoder.weights(arguments["label"], arguments["weight"])
        weights = arguments.pop("weight")
        if weights is None or weights.min() >= 0:
            return DMatrix(**arguments, weight=weights)
        matrix = DMatrix(**arguments)
        set_signed_weights(matrix._dataset, weights)
        return matrix


class OnDisk(_Local):
    """Storage that keeps chunks, and then pages of bins, in a scratch folder."""

    def __init__(self, dialect: Dialect, memory: int, scratch: Path) -> None:
        self._dialect, self._memory, self._scratch = dialect, memory, scratch
        self._paths = (scratch / f"chunk-{number}" for number in itertools.count())

    def source(self, reader: ChunkReader, files: list[str]) -> Iterator[tuple[Path, ChunkSummary]]:
        def keep(table: Table | SparseTable) -> tuple[Path, ChunkSummary]:
            (chunk, summary), path = reader(table), next(self._paths)
            with naming_file(path), path.open("wb") as file:
                pickle.dump(chunk, file, pickle.HIGHEST_PROTOCOL)
            return path, summary

        return read_chunks(keep, files, self._dialect, self._memory)

    def matrix(self, part: Scanned, encoder: MatrixEncoder, binning: dict[str, Any]) -> DMatrix:
        weights: list[Any] = []

        def batches() -> Iterator[dict[str, Any]]:
            for number, path in enumerate(part.chunks):
                with path.open("rb") as file:
                    batch = encoder.arguments(pickle.load(file))
                yield batch | {"weight": weights[number]} if weights else batch

        if encoder.class_weight:
            labels, given = zip(*((x["label"], x["weight"]) for x in batches()), strict=True)
            joined = None if given[0] is None else np.concatenate(given)
            ends = np.cumsum([len(each) for each in labels])
            weights = np.split(encoder.weights(np.concatenate(labels), joined), ends)
        self._warn_if_over_limit(part.summary.kept, encoder.task.parameters().get("num_class", 1))
        page_bytes = min(LEAST_PAGE_BYTES, self._memory // _PAGES_IN_MEMORY)
        iterator = _BatchIterator(batches, self._scratch, page_bytes)
        matrix = ExtMemQuantileDMatrix(iterator, **binning)
        for path in part.chunks:
            path.unlink()
        return matrix

    def _warn_if_over_limit(self, rows: int, outputs: int) -> None:
        needed = rows * (_BYTES_PER_ROW + _BYTES_PER_OUTPUT * outputs)
        if needed > self._memory:
            warn(
                f"the labels and gradients of {rows:,} rows stay in memory, and take about "
                f"{needed / 1e6:,.1f} MB, which is more than --memory-limit."
            )


class _BatchIterator(DataIter):
    """A `DataIter` over a function that yields the arguments of each batch."""

    def __init__(
        self, batches: Callable[[], Iterator[dict[str, Any]]], scratch: Path, page_bytes: int
    ) -> None:
        super().__init__(str(scratch / "pages"), min_cache_page_bytes=page_bytes)
        self._batches = batches

    def reset(self) -> None:
        self._remaining = self._batches()

    def next(self, input_data: Callable[..., None]) -> bool:
        if batch := next(self._remaining, None):
            input_data(**batch)
        return batch is not None


@contextmanager
def on_disk(dialect: Dialect, memory: int) -> Iterator[OnDisk]:
    """Storage in a temporary folder, which is read through about `memory` bytes."""
    with tempfile.TemporaryDirectory(prefix="hornbeam-") as scratch:
        yield OnDisk(dialect, memory, Path(scratch))
