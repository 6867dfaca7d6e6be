"""`DataIter`: data that comes in batches."""

import itertools
import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._api.dmatrix.building import read_dataset, with_info
from hornbeam._collective import current_cluster
from hornbeam._engine import (
    LEAST_PAGE_BYTES,
    BatchJoiner,
    BatchLayout,
    Cache,
    Dataset,
    HornbeamError,
    join_on_disk,
    values_of,
    warn,
    within,
    writing_cache,
)


class DataIter(ABC):
    """The base class of iterators that feed a matrix one batch of rows at a time.

    A subclass defines `reset` and `next`. The matrix trains the model that the joined batches
    would, and what it keeps depends on its class:

    - `ExtMemQuantileDMatrix` reads them up to three times, and keeps their bins on disk.
    - `DMatrix` reads them once. It keeps their values on disk if there is a `cache_prefix`, and
      otherwise in memory.
    - `QuantileDMatrix` reads them once, keeps their bins in memory, and takes no `cache_prefix`.

    Args:
        cache_prefix: The folder of the cache and the start of its files' names, as in
            `/scratch/train`. By default, `ExtMemQuantileDMatrix` uses the system's folder for
            temporary files. The files are removed along with the matrix.
        release_data: Has no effect, since no batch is kept as it was given.
        on_host: Has no effect, since the cache is always a file.
        min_cache_page_bytes: `ExtMemQuantileDMatrix` joins batches into pages of at least this
            size, 32 MiB by default. With 0, they are never joined.

    Attributes:
        cache_prefix, on_host, min_cache_page_bytes: The arguments of those names.

    Examples:
        >>> import hornbeam as xgb
        >>> class Batches(xgb.DataIter):
        ...     def reset(self):
        ...         self.left = [([[1.0], [2.0]], [0, 1]), ([[3.0]], [1])]
        ...     def next(self, input_data):
        ...         if not self.left:
        ...             return False
        ...         X, y = self.left.pop(0)
        ...         input_data(data=X, label=y)
        ...         return True
        >>> xgb.DMatrix(Batches()).num_row()
        3
    """

    def __init__(
        self,
        cache_prefix: str | None = None,
        release_data: bool = True,
        *,
        on_host: bool = True,
        min_cache_page_bytes: int | None = None,
    ) -> None:
        self.cache_prefix, self.on_host = cache_prefix, on_host
        self.min_cache_page_bytes = min_cache_page_bytes

    @abstractmethod
    def reset(self) -> None:
        """Go back to the first batch. It is called before and after each pass."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Hand over the next batch, if there is one.

        Args:
            input_data: The function to call with the batch, as `input_data(data=X, label=y)`. It
                takes all the keywords of `DMatrix.set_info`.

        Returns:
            True if there was a batch, and False at the end.
        """


def cache_of(iterator: DataIter) -> Cache:
    """The cache on disk that an iterator asks for, checked."""
    import tempfile  # Here and below, since it is slow to import.

    given, least = os.fspath(iterator.cache_prefix or ""), iterator.min_cache_page_bytes
    if least is not None and least < 0:
        raise HornbeamError(f"min_cache_page_bytes must be 0 or more, not {least}.")
    prefix = Path(given or tempfile.gettempdir()).expanduser().absolute()
    if prefix.is_dir() or given.endswith(("/", os.sep)):
        prefix /= "hornbeam"
    if not prefix.parent.is_dir():
        raise HornbeamError(f"There is no folder '{prefix.parent}' for cache_prefix '{given}'.")
    return Cache(prefix, LEAST_PAGE_BYTES if least is None else int(least))


def batches_of(
    iterator: DataIter, missing: float | None, nthread: int, *, copy: bool
) -> Iterator[tuple[Dataset, Any]]:
    """Yield each batch of one pass, with its `qid`. Without `copy`, the next one may change it."""
    given: list[tuple[Dataset, Any]] = []
    numbers = itertools.count()

    def input_data(*, data: Any, **info: Any) -> None:
        if given and not copy:
            raise HornbeamError("next() must call input_data only once for each batch.")
        with within(f"batch {next(numbers)}"):
            batch = with_info(read_dataset(data, missing, nthread, copy=copy), info)
        given.append((batch, None if info.get("qid") is None else np.array(info["qid"])))

    iterator.reset()
    has_more = True
    while has_more:
        has_more = iterator.next(input_data)
        while given:
            yield given.pop(0)
    if next(numbers) == 0 and current_cluster().size > 1:  # Other ranks may have all the batches.
        yield read_dataset(np.empty((0, 0), np.float32), missing, nthread, copy=False), None
    iterator.reset()


def read_batches(
    iterator: DataIter, missing: float | None, nthread: int, keeps_values: bool
) -> Dataset:
    """Join one pass of batches, for a `DMatrix` that `keeps_values` or for a `QuantileDMatrix`."""
    if iterator.cache_prefix and not keeps_values:
        raise HornbeamError(
            "A QuantileDMatrix keeps no cache on disk. Use ExtMemQuantileDMatrix, or leave out "
            "the iterator's cache_prefix to hold the data in memory."
        )
    if iterator.min_cache_page_bytes:
        warn("min_cache_page_bytes is not used: only ExtMemQuantileDMatrix has pages.")
    if iterator.cache_prefix:
        return _join_in_cache(iterator, missing, nthread)
    joiner, batches = BatchJoiner(), []
    for batch, query_ids in batches_of(iterator, missing, nthread, copy=True):
        joiner.add(batch, query_ids)
        batches.append(batch)
    dataset, layout = joiner.finish(nthread)
    return dataset.with_features(layout.join(batches))


def _join_in_cache(iterator: DataIter, missing: float | None, nthread: int) -> Dataset:
    """Join the batches on disk. They wait in a file, as their codes depend on later batches."""
    import tempfile

    prefix, joiner, count = cache_of(iterator).prefix, BatchJoiner(), 0
    with writing_cache(prefix):
        waiting = tempfile.TemporaryFile(buffering=0, dir=prefix.parent)  # noqa: SIM115
    with waiting:
        for batch, query_ids in batches_of(iterator, missing, nthread, copy=False):
            joiner.add(batch, query_ids)
            if batch.rows:
                with writing_cache(prefix), open(waiting.fileno(), "wb", closefd=False) as file:
                    pickle.dump(
                        (BatchLayout.of(batch), values_of(batch.features)), file, protocol=5
                    )
                count += 1
        dataset, layout = joiner.finish(nthread)
        if not count:
            return dataset
        waiting.seek(0)
        with open(waiting.fileno(), "rb", closefd=False) as file:
            stored = (pickle.load(file) for _ in range(count))
            matrices = (layout.recoded(own.dataset(values)) for own, values in stored)
            return dataset.with_features(
                join_on_disk(matrices, layout.width, layout.is_sparse, prefix)
            )
