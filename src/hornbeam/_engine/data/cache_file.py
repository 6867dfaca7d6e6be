"""Temporary files of arrays, which are written once and then mapped into memory."""

import mmap
import os
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.layouts import Dense, Matrix, Sparse, starts_from
from hornbeam._engine.data.numbers import read_only
from hornbeam._engine.errors import HornbeamError

_FLAGS = os.O_RDWR | os.O_CREAT | os.O_EXCL
if sys.platform == "win32":
    # Windows refuses to remove a file that is open or mapped, but can do so itself afterwards.
    _FLAGS |= os.O_TEMPORARY | os.O_BINARY


def _remove(path: Path, process: int) -> None:
    # A forked child leaves the file to its parent.
    if sys.platform != "win32" and process == os.getpid():
        path.unlink(missing_ok=True)


@contextmanager
def writing_cache(path: Path) -> Iterator[None]:
    """Turn a failed write into an error that names the cache."""
    try:
        yield
    except OSError as error:
        raise HornbeamError(
            f"Cannot write the cache in '{path}': {error.strerror}. Free some space, or put the "
            "cache on another disk."
        ) from None


class CacheFile:
    """A new file, which is removed when its block ends or, once mapped, along with the mapping."""

    def __init__(self, prefix: Path, suffix: str) -> None:
        self._path = prefix.with_name(f"{prefix.name}-{os.urandom(6).hex()}{suffix}")
        self.size = 0
        self._is_mapped = False

    def __enter__(self) -> Self:
        try:
            self._handle = os.open(self._path, _FLAGS, 0o600)
        except OSError as error:
            raise HornbeamError(
                f"Cannot make a cache in '{self._path.parent}': {error.strerror}."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._handle)
        if not self._is_mapped:
            _remove(self._path, os.getpid())

    def append(self, array: Array) -> None:
        """Write an array's bytes."""
        with writing_cache(self._path), open(self._handle, "wb", closefd=False) as file:
            self.size += file.write(np.ascontiguousarray(array).data)

    def align(self) -> None:
        """Pad the file to the start of the next page of memory."""
        self.append(np.zeros(mmap.PAGESIZE - self.size % mmap.PAGESIZE, np.uint8))

    def map(self) -> mmap.mmap:
        """The whole file as memory. The file lasts as long as the result, or any array over it."""
        self.align()  # An empty file cannot be mapped.
        memory = mmap.mmap(self._handle, 0)
        weakref.finalize(memory, _remove, self._path, os.getpid())
        self._is_mapped = True
        return memory


def join_on_disk(matrices: Iterable[Matrix], width: int, is_sparse: bool, prefix: Path) -> Matrix:
    """Like `join_rows` for matrices of one layout, with the values in mapped files."""
    with ExitStack() as stack:
        values = stack.enter_context(CacheFile(prefix, ".values"))
        if not is_sparse:
            rows = 0
            for matrix in matrices:
                values.append(matrix.values)
                rows += len(matrix.values)
            return Dense(read_only(np.ndarray((rows, width), np.float32, values.map())))
        features, lengths = stack.enter_context(CacheFile(prefix, ".features")), []
        for matrix in matrices:
            assert isinstance(matrix, Sparse)
            values.append(matrix.values)
            features.append(matrix.features)
            lengths.append(np.diff(matrix.starts))
        starts = starts_from(np.concatenate(lengths))
        return Sparse(
            starts,
            np.ndarray(starts[-1], np.int32, features.map()),
            np.ndarray(starts[-1], np.float32, values.map()),
            width,
        )
