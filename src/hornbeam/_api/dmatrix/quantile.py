"""`QuantileDMatrix`: data in memory, as bins."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam._api.dmatrix.building import coded_as
from hornbeam._api.dmatrix.categories import Categories
from hornbeam._api.dmatrix.matrix import DMatrix, dataset_of, device_of
from hornbeam._api.dmatrix.shares import note_binning, share_of
from hornbeam._api.positional import also_by_position
from hornbeam._collective import collective_call, current_cluster
from hornbeam._engine import Cluster, Dataset, Device, HornbeamError, parse_value, warn
from hornbeam._tabular.inputs import conform_to
from hornbeam._tabular.schema import Schema


class QuantileDMatrix(DMatrix):
    """A `DMatrix` that keeps only each value's bin, for `tree_method="hist"`.

    It takes less memory, and trains the same model. It cannot be sliced or saved. In a
    `collective.CommunicatorContext`, every rank must build it, since they choose the bins together.

    Args:
        data: An array, a sparse matrix, a frame, a `DataIter` or a file name, as for `DMatrix`.
        max_bin: The most bins for a feature, which training's `max_bin` must equal. By default,
            that of `ref`, or else 256.
        ref: The training matrix, whose columns, categories and bins this one then takes. Data to
            evaluate on needs it.
        max_quantile_batches: Is not used, since the bins do not depend on the batches.
        label, weight, base_margin, group, qid: The rows' fields, as for `DMatrix`.
        label_lower_bound, label_upper_bound: The times for `survival:aft`, as for `DMatrix`.
        feature_names, feature_types, feature_weights: The features' fields, as for `DMatrix`.
        missing, silent, nthread, enable_categorical, data_split_mode: As for `DMatrix`.

    Attributes:
        max_bin: The argument of that name.

    Examples:
        >>> import hornbeam as xgb
        >>> train = xgb.QuantileDMatrix([[1.0], [2.0], [3.0]], label=[0, 0, 1])
        >>> valid = xgb.QuantileDMatrix([[2.5]], label=[1], ref=train)
        >>> valid.ref() is train
        True
    """

    _keeps_values = False
    _ref: "weakref.ReferenceType[DMatrix] | None" = None

    @also_by_position
    @collective_call("QuantileDMatrix")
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
        self._set_binning(max_bin, ref, max_quantile_batches)
        theirs = None if ref is None else dataset_of(ref, "ref")
        self._dataset = binned_in_group(self._dataset, self.max_bin, theirs)

    @property
    def ref(self) -> "weakref.ReferenceType[DMatrix] | None":
        """A weak reference to the matrix that was given as `ref`, or None. It can be set."""
        return self._ref

    @ref.setter
    def ref(self, ref: "weakref.ReferenceType[DMatrix] | None") -> None:
        self._ref = ref

    def _set_binning(self, max_bin: int | None, ref: DMatrix | None, batches: int | None) -> None:
        if batches is not None:
            warn("max_quantile_batches is not used: the bins do not depend on the batches.")
        self.max_bin = None if max_bin is None else parse_value("max_bin", max_bin)
        self.ref = None if ref is None else weakref.ref(ref)


def coded_like(dataset: Dataset, reference: Dataset) -> Dataset:
    """The dataset with the columns and the category codes of its `ref`."""
    if dataset.names or dataset.types:
        dataset = conform_to(dataset, Schema.of_dataset(reference), by_name=True, training=False)
    if reference.width != dataset.width:
        raise HornbeamError(
            f"ref has {reference.width:,} features, but the data has {dataset.width:,}."
        )
    if dataset.types is None:
        dataset.set_types(reference.types)
    else:
        _type_empty_columns(dataset, reference)
    if len(mismatched := np.flatnonzero(dataset.categorical != reference.categorical)):
        raise HornbeamError(
            f"Column {dataset.label_of(mismatched[0])} has a categorical type in only one of the "
            "data and its ref."
        )
    return coded_as(dataset, reference.categories)


def _type_empty_columns(dataset: Dataset, reference: Dataset) -> None:
    """Give each empty column, which has no type of its own, the type that the other side has."""
    types, categories = list(dataset.types or ()), {}
    for feature in np.flatnonzero(dataset.categorical != reference.categorical).tolist():
        if feature in reference.categories and dataset.is_blank(feature):
            types[feature], categories[feature] = "c", reference.categories[feature]
        elif types[feature] == "c" and "empty" in (
            dataset.kinds.get(feature),
            reference.kinds.get(feature),
        ):
            types[feature] = "float"
    if types != dataset.types:
        dataset.set_types(types)
        dataset.categories |= categories


def binned_in_group(dataset: Dataset, max_bin: int | None, reference: Dataset | None) -> Dataset:
    """`binned`, together with the other ranks of any group. It is part of a collective call."""
    cluster = current_cluster()
    require_same_binning(cluster, max_bin, reference)
    share = share_of(cluster, dataset)
    theirs = reference and share_of(cluster, reference)
    result = binned(device_of(cluster, share), share, max_bin, theirs)
    note_binning(cluster, result)
    return result


def require_same_binning(cluster: Cluster, max_bin: int | None, reference: Dataset | None) -> None:
    arguments = {"max_bin": max_bin, "having a ref": reference is not None}
    cluster.require_same("the arguments of a matrix", arguments)


def binned(
    device: Device, dataset: Dataset, max_bin: int | None, reference: Dataset | None
) -> Dataset:
    """The dataset with only its bins: its own, or those of a reference."""
    cuts = None
    if reference is not None:
        dataset, max_bin = coded_like(dataset, reference), max_bin or reference.max_bin
        cuts = device.page_of(reference, max_bin).cuts
    return dataset.with_features(device.page_of(dataset, max_bin, cuts))
