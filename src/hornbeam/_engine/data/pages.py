"""Binned rows in a file, of which only the page in use and the next one are in memory."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.cache_file import CacheFile
from hornbeam._engine.data.layouts import Cuts, Matrix, Page, shape_of

Needs = Callable[[Any], Iterable[Array]]
"""Gives the parts of a page that a pass will read."""


class Cache(NamedTuple):
    """Where pages are kept, and how large they are."""

    prefix: Path  # Of the file's name.
    least_page_bytes: int


class _Stored(NamedTuple):
    """Where a page lies in the file."""

    kind: Callable[..., Page]
    start: int
    stop: int
    arrays: list[tuple[int, tuple[int, ...], np.dtype[Any]]]  # Where each starts, and its form.


def _read_ahead(arrays: Iterable[Array]) -> None:
    """Prefetch: touch the bytes, so that this thread waits for the disk and training does not."""
    for array in arrays:
        array.reshape(-1).view(np.uint8)[:: 4 * mmap.PAGESIZE].max(initial=0)


def whole(page: Page) -> Iterable[Array]:
    """All the arrays of a page, but for its cuts."""
    return page[1:]


class Pages:
    """Pages with the same cuts, in the order of their rows. Their file is removed with them."""

    def __init__(self, cuts: Cuts, pages: Iterable[Page], cache: Cache) -> None:
        self.cuts, self.cache = cuts, cache
        self.runs: list[slice] = []
        self._stored: list[_Stored] = []
        with CacheFile(cache.prefix, ".pages") as file:
            for page in pages:
                self._append(file, page)
            self._memory = file.map()
        self.pages = [
            kind(cuts, *(np.ndarray(shape, dtype, self._memory, at) for at, shape, dtype in arrays))
            for kind, _, _, arrays in self._stored
        ]

    def _append(self, file: CacheFile, page: Page) -> None:
        first_row = self.runs[-1].stop if self.runs else 0
        start, arrays = file.size, []
        for array in whole(page):
            arrays.append((file.size, array.shape, array.dtype))
            file.append(array)
            file.align()
        self.runs.append(slice(first_row, first_row + shape_of(page)[0]))
        self._stored.append(_Stored(type(page), start, file.size, arrays))

    def visit(self, needs: Needs = whole) -> Iterator[int]:
        """Yield each page's number, prefetching the next page and releasing the previous one."""
        from concurrent.futures import ThreadPoolExecutor  # It brings `logging`, which is slow.

        with ThreadPoolExecutor(1, "hornbeam reader") as reader:
            for number, (_, start, stop, _) in enumerate(self._stored):
                is_last = number + 1 == len(self.pages)
                ahead = [] if is_last else list(needs(self.pages[number + 1]))
                reading = reader.submit(_read_ahead, ahead) if ahead else None
                yield number
                if hasattr(mmap, "MADV_DONTNEED"):
                    self._memory.madvise(mmap.MADV_DONTNEED, start, stop - start)
                if reading:
                    reading.result()


def runs_of(features: Matrix | Page | Pages) -> Iterator[tuple[slice, Matrix | Page]]:
    """The features as kernels take them: whole, or else a page at a time."""
    if isinstance(features, Pages):
        yield from ((features.runs[at], features.pages[at]) for at in features.visit())
    else:
        yield slice(0, shape_of(features)[0]), features
