"""`DataIter`: data that comes in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._dmatrix.building import read_dataset, with_info
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.deriving import join_batches
from hornbeam._engine.errors import not_built


class DataIter(ABC):
    """Subclass it to build a matrix from batches, which it then holds joined in memory.

    Each batch is copied as it comes, so `release_data` changes nothing. The other arguments
    describe a cache on disk, and a matrix refuses an iterator that asks for one.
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


def read_batches(iterator: DataIter, missing: float | None, nthread: int) -> Dataset:
    if iterator.cache_prefix or iterator.min_cache_page_bytes:
        raise not_built(
            "training from a cache on disk", "Leave out cache_prefix to hold it in memory."
        )
    batches, query_ids = [], []

    def input_data(*, data: Any, **info: Any) -> None:
        batches.append(with_info(read_dataset(data, missing, nthread, copy=True), info))
        if info.get("qid") is not None:
            query_ids.append(np.array(info["qid"]))

    iterator.reset()
    while iterator.next(input_data):
        pass
    iterator.reset()
    return join_batches(batches, query_ids)
