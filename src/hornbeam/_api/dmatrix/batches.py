"""`DataIter`: data that comes in batches."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hornbeam._api.dmatrix.building import read_dataset, with_info
from hornbeam._engine import Dataset, HornbeamError, Joiner, joined_values, within


class DataIter(ABC):
    """Subclass it to build a matrix from batches.

    `DMatrix` and `QuantileDMatrix` read them once, and hold them joined in memory.
    `ExtMemQuantileDMatrix` reads them up to three times, and holds their bins on disk.

    Args:
        cache_prefix: The folder of that cache and the start of its name, as in `/scratch/train`.
            By default it is in the system's folder for temporary files.
        release_data: Has no effect, since no batch is kept as it was given.
        on_host: Has no effect, since the cache is always a file.
        min_cache_page_bytes: Batches are joined into pages of at least this size, 32 MiB by
            default. With 0, they are never joined.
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
        """Go back to the first batch."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Call `input_data(data=..., label=...)` with a batch and return True, or else False.

        `input_data` takes the keywords of `DMatrix.set_info` too.
        """


def batches_of(
    iterator: DataIter, missing: float | None, nthread: int, *, copy: bool
) -> Iterator[tuple[Dataset, Any]]:
    """One pass: each batch with its `qid`. Without `copy`, it is good only until the next."""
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
    iterator.reset()


def read_batches(iterator: DataIter, missing: float | None, nthread: int) -> Dataset:
    if iterator.cache_prefix or iterator.min_cache_page_bytes:
        raise HornbeamError(
            "This iterator asks for a cache on disk, which only ExtMemQuantileDMatrix keeps. Use "
            "that class, or leave out cache_prefix to hold the data in memory."
        )
    joiner, batches = Joiner(), []
    for batch, query_ids in batches_of(iterator, missing, nthread, copy=True):
        joiner.add(batch, query_ids)
        batches.append(batch)
    return joiner.finish(nthread).with_features(joined_values(joiner.schema, batches))
