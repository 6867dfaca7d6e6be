"""`ExtMemQuantileDMatrix`: data on disk, as bins."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

import numpy as np

from hornbeam._api.dmatrix.batches import DataIter, batches_of, cache_of
from hornbeam._api.dmatrix.building import refuse_categories
from hornbeam._api.dmatrix.matrix import DMatrix, dataset_of, device_of
from hornbeam._api.dmatrix.quantile import QuantileDMatrix, coded_like, require_same_binning
from hornbeam._api.dmatrix.shares import common_layout, note_binning, share_of
from hornbeam._api.positional import also_by_position
from hornbeam._collective import collective_call, current_cluster
from hornbeam._engine import (
    DEFAULT_MAX_BIN,
    BatchJoiner,
    BatchLayout,
    Dataset,
    HornbeamError,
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

    It trains the very model that the joined batches would, with `tree_method="hist"`. Labels and
    other fields stay in memory. The file is where the iterator's `cache_prefix` says, and is
    removed along with the matrix. In a `collective.CommunicatorContext`, every rank must build it.

    Args:
        data: A `DataIter`. It is read up to three times, and must give the same batches each time.
        missing: A value that means missing, as NaN always does.
        nthread: The threads that build the matrix. By default, every allowed core.
        max_bin: The most bins for a feature, which training's `max_bin` must equal. By default,
            that of `ref`, or else 256.
        ref: The training matrix, whose columns, categories and bins this one then takes. Data to
            evaluate on needs it.
        enable_categorical: Whether frames may have columns of categories or of text.
        max_quantile_batches: Is not used, since the bins do not depend on the batches.
        cache_host_ratio: Is for XGBoost's cache on a GPU, and is not used.

    Attributes:
        max_bin: The argument of that name.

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
        >>> matrix = xgb.ExtMemQuantileDMatrix(Batches(cache_prefix="cache"))
        >>> matrix.num_row()
        3
        >>> del matrix  # This removes its file.
    """

    @also_by_position
    @collective_call("ExtMemQuantileDMatrix")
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
        cluster, cache = current_cluster(), cache_of(data)
        theirs = None if ref is None else dataset_of(ref, "ref")
        require_same_binning(cluster, self.max_bin, theirs)
        theirs = theirs and share_of(cluster, theirs)
        bins = self.max_bin or (theirs and theirs.max_bin) or DEFAULT_MAX_BIN
        cuts = device_of(cluster, theirs).page_of(theirs, bins).cuts if theirs else None
        passes = _Passes(data, missing, self.nthread, theirs)
        dataset, surveyed = passes.first(enable_categorical)
        if not cluster.any(dataset.rows):
            raise HornbeamError("The iterator's batches have no rows.")
        layout = common_layout(cluster, dataset)
        if surveyed is None:  # Only other ranks have rows, so this one needs no file.
            empty = layout.applied_to(dataset)
            page = device_of(cluster, empty).page_of(empty, bins, cuts)
            self._dataset = empty.with_features(page)
        else:
            layout.describe(dataset)
            dataset.max_bin = bins
            for feature, categories in layout.categories.items():  # Batches had their own codes.
                surveyed[1][feature] = len(categories) - 1
            pool, read = get_thread_pool(self.nthread), partial(passes.again, layout)
            self._dataset = on_disk(pool, cluster, dataset, read, surveyed, cuts, cache)
        note_binning(cluster, self._dataset)


class _Passes:
    """Repeated passes over an iterator, which must give the same batches in each."""

    def __init__(
        self, iterator: DataIter, missing: float | None, nthread: int, reference: Dataset | None
    ) -> None:
        self._iterator, self._missing, self._nthread = iterator, missing, nthread
        self._reference, self._pool = reference, get_thread_pool(nthread)
        self._fingerprints: list[object] = []
        self._warned: set[str] = set()

    def _batches(self) -> Iterator[tuple[Dataset, object, object]]:
        """Each batch with its `qid` and its fingerprint. No warning is issued twice."""
        batches = batches_of(self._iterator, self._missing, self._nthread, copy=False)
        while True:
            with holding_warnings() as held:
                batch, query_ids = next(batches, (None, None))
                fingerprint = batch and self._fingerprint(batch)
                if batch and batch.rows and self._reference:
                    batch = coded_like(batch, self._reference)
            for message in held:
                if message not in self._warned:
                    self._warned.add(message)
                    warn(message)
            if batch is None:
                return
            yield batch, query_ids, fingerprint

    def _fingerprint(self, batch: Dataset) -> object:
        categories = hash(tuple(tuple(each.tolist()) for each in batch.categories.values()))
        return batch.rows, batch.width, categories, checksum(self._pool, batch)

    def first(self, enable_categorical: bool) -> tuple[Dataset, Survey | None]:
        """Read all but the feature values, and what their cuts need to know ahead, if any."""
        joiner = BatchJoiner()
        surveyed: Survey | None = None
        for batch, query_ids, fingerprint in self._batches():
            joiner.add(batch, query_ids)
            self._fingerprints.append(fingerprint)
            if not enable_categorical:
                refuse_categories(batch)
            if batch.rows:
                columns = columns_of(values_of(batch.features))
                require_codes(batch, columns)
                own = survey(self._pool, columns)
                surveyed = merge_surveys(surveyed, own) if surveyed else own
        return joiner.finish(self._nthread)[0], surveyed

    def again(self, layout: BatchLayout) -> Iterator[Matrix]:
        """Yield each batch's values in that layout, after checking them against the first pass."""
        for number, (seen, given) in enumerate(zip_longest(self._fingerprints, self._batches())):
            if seen is None or given is None:
                change = "more than" if given else f"only {number:,} of"
                raise _changed(f"it gave {change} the {len(self._fingerprints):,} batches")
            batch, _, fingerprint = given
            if fingerprint != seen:
                raise _changed(f"batch {number} has other rows, or has them in another order")
            if batch.rows:
                yield layout.recoded(batch)


def _changed(how: str) -> HornbeamError:
    return HornbeamError(
        f"The iterator gave other data on a later pass than on its first: {how}. After reset(), "
        "it must give the same batches again, so seed any shuffle or sample there."
    )
