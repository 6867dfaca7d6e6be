"""`QuantileDMatrix`."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam._dmatrix.building import coded_as
from hornbeam._dmatrix.categories import Categories
from hornbeam._dmatrix.matrix import DMatrix, dataset_of
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._engine.params import parse_value
from hornbeam._positional import also_by_position


class QuantileDMatrix(DMatrix):
    """A `DMatrix` that keeps only each value's bin, for `tree_method="hist"`.

    Give evaluation data the training matrix as `ref`, so that both have the same bins.
    """

    _keeps_values = False

    @also_by_position
    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | Categories | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        max_quantile_batches: int | None = None,
        data_split_mode: int = 0,
    ) -> None:
        own = ("self", "__class__", "max_bin", "ref", "max_quantile_batches", "own")
        super().__init__(
            **{name: value for name, value in dict(locals()).items() if name not in own}
        )
        if max_quantile_batches is not None:
            warn("max_quantile_batches is not used: the bins do not depend on the batches.")
        self.max_bin = None if max_bin is None else parse_value("max_bin", max_bin)
        self.ref = None if ref is None else weakref.ref(ref)
        page = self._page(self.max_bin) if ref is None else self._page_like(ref)
        self._dataset = self._dataset.with_features(page)

    def _page_like(self, ref: DMatrix) -> Any:
        theirs = dataset_of(ref, "ref")
        if theirs.width != self.num_col():
            raise HornbeamError(
                f"ref has {theirs.width:,} features, but the data has {self.num_col():,}."
            )
        if self._dataset.types is None:
            self._dataset.set_types(theirs.types)
        for feature in np.flatnonzero(self._dataset.categorical != theirs.categorical):
            raise HornbeamError(
                f"Column {self._dataset.label_of(feature)} has a categorical type in only one of "
                "the data and its ref."
            )
        self._dataset = coded_as(self._dataset, theirs.levels)
        max_bin = self.max_bin or theirs.max_bin
        return self._page(max_bin, ref._page(max_bin).cuts)
