"""A Dask array, frame or series as a list of partitions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dask


class Partitions(NamedTuple):
    """Delayed objects or futures, in the order of their rows."""

    parts: list[Any]

    @classmethod
    def of(cls, collection: Any, argument: str) -> "Partitions":
        """The partitions of a collection, each of whole rows. `argument` names it in an error."""
        if isinstance(collection, Partitions):
            return collection
        if not hasattr(collection, "to_delayed"):
            raise TypeError(
                f"{argument} must be a Dask array, frame or series, not "
                f"{type(collection).__name__}."
            )
        if not hasattr(collection, "chunks"):
            return cls(collection.to_delayed())
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return cls(list(whole_rows.to_delayed().flat))

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        """Apply a function to each partition, lazily."""
        return Partitions(list(map(dask.delayed(function), self.parts)))
