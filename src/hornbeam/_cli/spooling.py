"""Pieces in a scratch folder, so that their files are parsed once however often they are read."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._cli import fitting
from hornbeam._cli.examples import Examples
from hornbeam._cli.features import Features
from hornbeam._cli.pieces import Reader
from hornbeam._cli.streaming import Store, Take
from hornbeam._cli.task import Task
from hornbeam._engine import LEAST_PAGE_BYTES, naming_file, warn
from hornbeam._tabular.formats import Dialect, SparseTable, Table, map_pieces
from hornbeam.core import DataIter, DMatrix, ExtMemQuantileDMatrix

_PAGES_IN_MEMORY = 16  # As a share of the limit: a page is built from a few copies of its values.
_BYTES_PER_ROW, _BYTES_PER_OUTPUT = 12, 16


class Batches(DataIter):
    """From a function that gives the arguments of each batch."""

    def __init__(self, batches: Callable[[], Iterator[dict[str, Any]]], **cache: Any) -> None:
        super().__init__(**cache)
        self._batches = batches

    def reset(self) -> None:
        self._left = self._batches()

    def next(self, input_data: Callable[..., None]) -> bool:
        if batch := next(self._left, None):
            input_data(**batch)
        return batch is not None


def _load(path: Path) -> Examples:
    with path.open("rb") as file:
        examples: Examples = pickle.load(file)
    return examples


class Spool(Store[list[Path]]):
    """With `memory`, matrices are on disk too."""

    def __init__(self, scratch: Path, dialect: Dialect, memory: int | None) -> None:
        self._scratch, self._dialect, self._memory = scratch, dialect, memory
        self._paths: list[Path] = []

    def read(self, reader: Reader, files: list[str], take: Take) -> list[Path]:
        def keep(table: Table | SparseTable) -> None:
            examples, summary = reader(table)
            take(table.source, summary)
            self._paths.append(self._scratch / f"piece-{len(self._paths)}")
            with naming_file(self._paths[-1]), self._paths[-1].open("wb") as file:
                pickle.dump(examples, file, pickle.HIGHEST_PROTOCOL)

        self._clear()
        for name in files:
            list(map_pieces(keep, name, self._dialect, self._memory))
        return self._paths

    def _clear(self) -> None:
        while self._paths:
            self._paths.pop().unlink()

    def matrix(
        self,
        pieces: list[Path],
        task: Task,
        features: Features,
        class_weight: str | None,
        **options: Any,
    ) -> DMatrix:
        def batches(weights: list[Any] | None = None) -> Iterator[dict[str, Any]]:
            for number, path in enumerate(pieces):
                batch = _load(path).arguments(task, features)
                yield batch if weights is None else batch | {"weight": weights[number]}

        weights = None
        if class_weight:
            parts = [(batch.get("label"), batch["weight"]) for batch in batches()]
            codes, given = zip(*parts, strict=True)
            joined = None if given[0] is None else np.concatenate(given)
            weighted = task.class_weighted(class_weight, np.concatenate(codes), joined)
            weights = np.split(weighted, np.cumsum(list(map(len, codes))))
        if self._memory is None:
            matrix = DMatrix(Batches(partial(batches, weights)), missing=options["missing"])
        else:
            least = min(LEAST_PAGE_BYTES, self._memory // _PAGES_IN_MEMORY)
            cache = {"cache_prefix": self._scratch, "min_cache_page_bytes": least}
            matrix = ExtMemQuantileDMatrix(Batches(partial(batches, weights), **cache), **options)
        self._clear()
        return matrix

    def job(self, job: fitting.Job) -> fitting.Job:
        if self._memory is None:
            return job
        rows = sum(matrix.num_row() for matrix in job.matrices.values())
        needed = rows * (
            _BYTES_PER_ROW + _BYTES_PER_OUTPUT * int(job.parameters.get("num_class", 1))
        )
        if needed > self._memory:
            warn(
                f"the labels and gradients of {rows:,} rows stay in memory, and take about "
                f"{needed / 1e6:,.1f} MB, which is more than --memory-limit."
            )
        return job
