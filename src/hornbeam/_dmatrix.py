"""`DMatrix` and `QuantileDMatrix`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, U64
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.adapters import read_features, refuse_infinities
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, count_present
from hornbeam._engine.data.names import read_feature_names, read_feature_types
from hornbeam._engine.errors import HornbeamError, refuse_unbuilt
from hornbeam._engine.params import parse_value
from hornbeam._engine.runtime.threads import get_team


def _copy_or_empty(values: F32 | None) -> F32:
    return np.empty(0, np.float32) if values is None else values.copy()


class DMatrix:
    """Features, with their labels, weights and base margins, checked and held in float32.

    `data` is a NumPy array, a SciPy sparse matrix, or a frame of numbers. It is copied, so later
    changes to it do not reach the matrix. NaN is missing, and so is `missing`, and so is any entry
    that a sparse matrix does not store. `nthread` sets the threads for binning outside training.
    """

    _keeps_values = True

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
        feature_types: Sequence[str] | None = None,
        nthread: int | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        data_split_mode: int = 0,
    ) -> None:
        refuse_unbuilt(data_split_mode=data_split_mode or None)
        self._nthread = parse_value("nthread", nthread or 0)
        table = read_features(data, missing, copy=self._keeps_values)
        refuse_infinities(table)
        self._dataset = Dataset(table.matrix)
        self.set_info(
            label=label,
            weight=weight,
            base_margin=base_margin,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_names=table.names if feature_names is None else feature_names,
            feature_types=table.types if feature_types is None else feature_types,
            feature_weights=feature_weights,
        )

    def set_info(
        self,
        *,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
    ) -> None:
        """Set each field that is given."""
        refuse_unbuilt(
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_weights=feature_weights,
        )
        if label is not None:
            self.set_label(label)
        if weight is not None:
            self.set_weight(weight)
        if base_margin is not None:
            self.set_base_margin(base_margin)
        if feature_names is not None:
            self.feature_names = feature_names
        if feature_types is not None:
            self.feature_types = feature_types

    def set_label(self, label: Any) -> None:
        self._dataset.set_labels(label)

    def set_weight(self, weight: Any) -> None:
        self._dataset.set_weights(weight)

    def set_base_margin(self, margin: Any) -> None:
        """Set the margins that trees add to, in place of `base_score`: one for each output."""
        self._dataset.set_base_margin(margin)

    def get_label(self) -> F32:
        """A copy of the labels, empty where there are none."""
        return _copy_or_empty(self._dataset.labels)

    def get_weight(self) -> F32:
        """A copy of the weights, empty where there are none."""
        return _copy_or_empty(self._dataset.weights)

    def get_base_margin(self) -> F32:
        """A copy of the base margins, empty where there are none."""
        margins = _copy_or_empty(self._dataset.base_margin)
        return margins.ravel() if margins.shape[1:] == (1,) else margins

    def get_quantile_cut(self) -> tuple[U64, F32]:
        """Where each feature's bin edges start, and the edges, from -inf to past the last value."""
        cuts = self._cuts(self._dataset.max_bin)
        edges = cuts.edges.copy()
        edges[cuts.starts[:-1]] = -np.inf
        return cuts.starts.astype(np.uint64), edges

    def _cuts(self, max_bin: int | None, reference: Cuts | None = None) -> Cuts:
        return Device(get_team(self._nthread)).page_of(self._dataset, max_bin, reference).cuts

    def num_row(self) -> int:
        return self._dataset.rows

    def num_col(self) -> int:
        return self._dataset.width

    def num_nonmissing(self) -> int:
        return count_present(self._dataset.features)

    @property
    def feature_names(self) -> Sequence[str] | None:
        return self._dataset.names and list(self._dataset.names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._dataset.names = read_feature_names(names, self._dataset.width)

    @property
    def feature_types(self) -> Sequence[str] | None:
        return self._dataset.types and list(self._dataset.types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        self._dataset.types = read_feature_types(types, self._dataset.width)

    def __reduce__(self) -> Any:
        # A pickle of private classes would stop opening when they change.
        raise TypeError(f"A {type(self).__name__} cannot be pickled. Pickle the data it came from.")


class QuantileDMatrix(DMatrix):
    """A `DMatrix` that keeps only each value's bin, for `tree_method="hist"`.

    Give evaluation data the training matrix as `ref`, so that both have the same bins.
    """

    _keeps_values = False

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
        feature_types: Sequence[str] | None = None,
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
        refuse_unbuilt(max_quantile_batches=max_quantile_batches)
        super().__init__(
            data,
            label,
            weight=weight,
            base_margin=base_margin,
            missing=missing,
            silent=silent,
            feature_names=feature_names,
            feature_types=feature_types,
            nthread=nthread,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_weights=feature_weights,
            enable_categorical=enable_categorical,
            data_split_mode=data_split_mode,
        )
        if max_bin is not None:
            max_bin = parse_value("max_bin", max_bin)
        reference = None
        if ref is not None:
            theirs = dataset_of(ref, "ref")
            if theirs.width != self.num_col():
                raise HornbeamError(
                    f"ref has {theirs.width:,} features, but the data has {self.num_col():,}."
                )
            max_bin = max_bin or theirs.max_bin
            reference = ref._cuts(max_bin)
        self._cuts(max_bin, reference)
        assert self._dataset.page is not None
        self._dataset.features = self._dataset.page


def dataset_of(matrix: object, argument: str) -> Dataset:
    if not isinstance(matrix, DMatrix):
        raise TypeError(
            f"{argument} must be a hornbeam.DMatrix, not {type(matrix).__module__}."
            f"{type(matrix).__name__}. Wrap the data in one."
        )
    return matrix._dataset
