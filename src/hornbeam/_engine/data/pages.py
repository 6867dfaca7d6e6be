"""Binned rows in a file, of which only the page in use and the next one are in memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.layouts import Cuts, Matrix, Page, shape_of
from hornbeam._engine.errors import HornbeamError

Needs = Callable[[Any], Iterable[Array]]
"""Gives the parts of a page that a pass will read."""


class Cache(NamedTuple):
    prefix: Path  # Of the file's name.
    least_page_bytes: int


class _Stored(NamedTuple):
    kind: Callable[..., Page]
    start: int
    stop: int
    arrays: list[tuple[int, tuple[int, ...], np.dtype[Any]]]  # Where each starts, and its form.


def _remove(path: Path, process: int) -> None:
    if process == os.getpid():  # A forked child leaves the file to its parent.
        path.unlink(missing_ok=True)


def _read_ahead(arrays: Iterable[Array]) -> None:
    """A thread that touches the bytes waits for the disk in place of the one that needs them."""
    for array in arrays:
        array.reshape(-1).view(np.uint8)[:: 4 * mmap.PAGESIZE].max(initial=0)


def whole(page: Page) -> Iterable[Array]:
    return page[1:]


class Pages:
    """Pages with the same cuts, in the order of their rows. The file goes when this does."""

    def __init__(self, cuts: Cuts, pages: Iterable[Page], cache: Cache) -> None:
        self.cuts, self.cache = cuts, cache
        self.runs: list[slice] = []
        self._stored: list[_Stored] = []
        self._memory = self._write(pages)
        self.pages = [
            kind(cuts, *(np.ndarray(shape, dtype, self._memory, at) for at, shape, dtype in arrays))
            for kind, _, _, arrays in self._stored
        ]

    def _write(self, pages: Iterable[Page]) -> mmap.mmap:
        folder, stem = self.cache.prefix.parent, self.cache.prefix.name
        try:
            handle, name = tempfile.mkstemp(".pages", f"{stem}-", folder)
        except OSError as error:
            raise HornbeamError(f"Cannot make a cache in '{folder}': {error.strerror}.") from None
        remove = weakref.finalize(self, _remove, Path(name), os.getpid())
        try:
            for page in pages:
                self._append(handle, page)
            return mmap.mmap(handle, 0)
        except BaseException:
            remove()
            raise
        finally:
            os.close(handle)

    def _append(self, handle: int, page: Page) -> None:
        first, start = (self.runs[-1].stop, self._stored[-1].stop) if self.runs else (0, 0)
        arrays, stop = [], start
        try:
            with open(handle, "wb", closefd=False) as file:
                for array in whole(page):
                    arrays.append((stop, array.shape, array.dtype))
                    stop += file.write(np.ascontiguousarray(array).data)
                    stop += file.write(bytes(mmap.PAGESIZE - stop % mmap.PAGESIZE))
        except OSError as error:
            raise HornbeamError(
                f"Cannot write the cache in '{self.cache.prefix.parent}' past {start / 1e6:,.0f} "
                f"MB and {first:,} rows: {error.strerror}. Free some space, or put the cache on "
                "another disk."
            ) from None
        self.runs.append(slice(first, first + shape_of(page)[0]))
        self._stored.append(_Stored(type(page), start, stop, arrays))

    def visit(self, needs: Needs = whole) -> Iterator[int]:
        """Each page's number in turn, with the next page read meanwhile and the last one let go."""
        with ThreadPoolExecutor(1, "hornbeam reader") as reader:
            for number, (_, start, stop, _) in enumerate(self._stored):
                ahead = [list(needs(page)) for page in self.pages[number + 1 : number + 2]]
                reading = reader.map(_read_ahead, ahead)
                yield number
                if hasattr(mmap, "MADV_DONTNEED"):
                    self._memory.madvise(mmap.MADV_DONTNEED, start, stop - start)
                list(reading)


def runs_of(features: Matrix | Page | Pages) -> Iterator[tuple[slice, Matrix | Page]]:
    """The features as kernels take them: whole, or else a page at a time."""
    if isinstance(features, Pages):
        yield from ((features.runs[at], features.pages[at]) for at in features.visit())
    else:
        yield slice(0, shape_of(features)[0]), features
