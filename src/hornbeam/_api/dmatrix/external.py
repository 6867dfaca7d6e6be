"""`ExtMemQuantileDMatrix`."""

import os
import tempfile
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from hornbeam._api.dmatrix.batches import DataIter, batches_of
from hornbeam._api.dmatrix.building import refuse_categories
from hornbeam._api.dmatrix.matrix import DMatrix, dataset_of
from hornbeam._api.dmatrix.quantile import QuantileDMatrix, coded_like
from hornbeam._api.positional import also_by_position
from hornbeam._engine import (
    DEFAULT_MAX_BIN,
    LEAST_PAGE_BYTES,
    Cache,
    Dataset,
    HornbeamError,
    Joiner,
    Matrix,
    Survey,
    checksum,
    columns_of,
    get_thread_pool,
    holding_warnings,
    merge_surveys,
    on_disk,
    parse_value,
    require_codes,
    survey,
    values_of,
    warn,
)


class ExtMemQuantileDMatrix(QuantileDMatrix):
    """A `QuantileDMatrix` whose bins are in a file, for data that does not fit in memory.

    It trains the very model that the joined batches would. Labels and other fields stay in memory.
    The file is where the iterator's `cache_prefix` says, and is removed along with the matrix.

    Args:
        data: It is read up to three times, and must give the same batches each time.
        cache_host_ratio: Is for XGBoost's cache on a GPU, and is not used.
    """

    @also_by_position
    def __init__(
        self,
        data: DataIter,
        *,
        missing: float | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        enable_categorical: bool = True,
        max_quantile_batches: int | None = None,
        cache_host_ratio: float | None = None,
    ) -> None:
        if not isinstance(data, DataIter):
            raise TypeError(f"data must be a hornbeam.DataIter, not {type(data).__name__}.")
        if cache_host_ratio is not None:
            warn("cache_host_ratio is not used: the cache is always a file.")
        self.missing, self.silent = np.nan if missing is None else missing, False
        self.nthread = parse_value("nthread", -1 if nthread is None else nthread)
        self._set_binning(max_bin, ref, max_quantile_batches)
        theirs, cache = None if ref is None else dataset_of(ref, "ref"), _cache_of(data)
        bins = self.max_bin or (theirs and theirs.max_bin) or DEFAULT_MAX_BIN
        cuts = ref._device.page_of(ref._dataset, bins).cuts if ref else None
        passes = _Passes(data, missing, self.nthread, theirs)
        dataset, surveyed = passes.first(enable_categorical)
        dataset.max_bin = bins
        self._dataset = on_disk(
            get_thread_pool(self.nthread), dataset, passes.again, surveyed, cuts, cache
        )


def _cache_of(iterator: DataIter) -> Cache:
    given, least = os.fspath(iterator.cache_prefix or ""), iterator.min_cache_page_bytes
    if least is not None and least < 0:
        raise HornbeamError(f"min_cache_page_bytes must be 0 or more, not {least}.")
    prefix = Path(given or tempfile.gettempdir()).expanduser().absolute()
    if prefix.is_dir() or given.endswith(("/", os.sep)):
        prefix /= "hornbeam"
    if not prefix.parent.is_dir():
        raise HornbeamError(f"There is no folder '{prefix.parent}' for cache_prefix '{given}'.")
    return Cache(prefix, LEAST_PAGE_BYTES if least is None else int(least))


class _Passes:
    """Over an iterator, which must give in each what it gave in the first."""

    def __init__(
        self, iterator: DataIter, missing: float | None, nthread: int, reference: Dataset | None
    ) -> None:
        self._iterator, self._missing, self._nthread = iterator, missing, nthread
        self._reference, self._team, self._joiner = reference, get_thread_pool(nthread), Joiner()
        self._seen: list[object] = []
        self._warned: set[str] = set()

    def _batches(self) -> Iterator[tuple[Dataset, object]]:
        """Each warning is issued once, however many batches and passes would give it."""
        batches = batches_of(self._iterator, self._missing, self._nthread, copy=False)
        while True:
            with holding_warnings() as held:
                batch, query_ids = next(batches, (None, None))
                if batch and batch.rows and self._reference:
                    batch = coded_like(batch, self._reference)
            for message in set(held) - self._warned:
                self._warned.add(message)
                warn(message)
            if batch is None:
                return
            yield batch, query_ids

    def _summary(self, batch: Dataset) -> object:
        levels = hash(tuple(tuple(each.tolist()) for each in batch.levels.values()))
        return batch.rows, batch.width, levels, checksum(self._team, batch)

    def first(self, enable_categorical: bool) -> tuple[Dataset, Survey]:
        """All but the feature values, and what their cuts need to know ahead."""
        surveyed: Survey | None = None
        for batch, query_ids in self._batches():
            self._joiner.add(batch, query_ids)
            self._seen.append(self._summary(batch))
            if not enable_categorical:
                refuse_categories(batch)
            if batch.rows:
                columns = columns_of(values_of(batch.features))
                require_codes(batch, columns)
                own = survey(self._team, columns)
                surveyed = merge_surveys(surveyed, own) if surveyed else own
        dataset = self._joiner.finish(self._nthread)
        if surveyed is None:
            raise HornbeamError("The iterator's batches have no rows.")
        for feature, levels in dataset.levels.items():  # Each batch had codes of its own.
            surveyed[1][feature] = len(levels) - 1
        return dataset, surveyed

    def again(self) -> Iterator[Matrix]:
        for number, (seen, given) in enumerate(zip_longest(self._seen, self._batches())):
            if seen is None or given is None:
                change = "more than" if given else f"only {number:,} of"
                raise _changed(f"it gave {change} the {len(self._seen):,} batches")
            if self._summary(given[0]) != seen:
                raise _changed(f"batch {number} has other rows, or has them in another order")
            if given[0].rows:
                yield self._joiner.schema.conform(given[0])


def _changed(how: str) -> HornbeamError:
    return HornbeamError(
        f"The iterator gave other data on a later pass than on its first: {how}. After reset(), "
        "it must give the same batches again, so seed any shuffle or sample there."
    )
