"""`DMatrix`: data in memory, with its values."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam._api.dmatrix import building
from hornbeam._api.dmatrix.batches import DataIter, read_batches
from hornbeam._api.dmatrix.categories import Categories
from hornbeam._api.positional import also_by_position
from hornbeam._engine import (
    ALONE,
    F32,
    FIELDS,
    U32,
    U64,
    Cluster,
    CpuDevice,
    Dataset,
    Device,
    HornbeamError,
    HornbeamTypeError,
    as_scipy,
    device_holding,
    file_errors,
    get_thread_pool,
    parse_value,
    save_dataset,
    select_rows,
    values_of,
)
from hornbeam._extras import needing_extras


class DMatrix:
    """Features with their labels and other fields, checked and held in float32.

    A frame's columns may hold numbers, booleans, decimals, text, categories, dates, times of day or
    durations. Text becomes categories. A date becomes days from 1970 in UTC, and a time or a
    duration becomes days. A model that is trained on the matrix remembers which column was which.

    Args:
        data: A NumPy array, a list of rows, a SciPy sparse matrix, a pandas, Polars or Arrow
            frame, a dict of arrays, a structured array, awkward's records, a `DataIter`, or a file
            name. It is copied, so later changes do not reach here.
        label: A value for each row, or a column for each target.
        weight: A weight for each row, or for each query group. By default, all are 1.
        base_margin: The margins to start from, in place of `base_score`.
        missing: A value that means missing, as NaN and a sparse matrix's absent entries always do.
        silent: Has no effect, since building a matrix prints nothing.
        feature_names: A name for each feature. By default, a frame's own.
        feature_types: For each feature, `c` for the codes of categories, or `q`, `float`, `int` or
            `i` for numbers. Or else what `get_categories` returned, to use the same codes. By
            default, a frame's own types.
        nthread: The threads for work on this matrix outside training. By default, all.
        group: For ranking, the number of rows in each query group.
        qid: Or else each row's query, with a query's rows together.
        label_lower_bound: For `survival:aft`, the earliest time of each row's event.
        label_upper_bound: For `survival:aft`, the latest time, which may be inf.
        feature_weights: How likely each feature is to be drawn by `colsample_*`.
        enable_categorical: Whether a frame may have columns of categories or of text.
        data_split_mode: Must be 0: the data is whole rows.

    Attributes:
        missing: The value that was taken as missing.
        nthread: The threads that were asked for, or -1 for all.
        silent: The argument of that name.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> sales = pd.DataFrame({"town": ["Ely", "York"], "rooms": [3, 5]})
        >>> sales["sold"] = pd.to_datetime(["2024-03-01", "2024-09-15"])
        >>> matrix = xgb.DMatrix(sales, label=[210, 340])
        >>> matrix.num_row(), matrix.feature_types
        (2, ['c', 'int', 'float'])
    """

    _keeps_values = True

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
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        data_split_mode: int = 0,
    ) -> None:
        if data_split_mode:
            raise HornbeamError("data_split_mode must be 0: data cannot be split by column.")
        self.missing, self.silent = np.nan if missing is None else missing, silent
        self.nthread = parse_value("nthread", -1 if nthread is None else nthread)
        if isinstance(data, DataIter):
            dataset = read_batches(data, missing, self.nthread, self._keeps_values)
        elif isinstance(data, str | os.PathLike):
            from hornbeam._api.dmatrix.files import read_file

            with needing_extras("Reading this file"), file_errors():
                dataset = read_file(data, missing, self.nthread)
        else:
            dataset = building.read_dataset(data, missing, self.nthread, copy=self._keeps_values)
        if not enable_categorical:
            building.refuse_categories(dataset)
        info = {
            "label": label,
            "weight": weight,
            "base_margin": base_margin,
            "group": group,
            "qid": qid,
            "label_lower_bound": label_lower_bound,
            "label_upper_bound": label_upper_bound,
            "feature_names": feature_names,
            "feature_types": feature_types,
            "feature_weights": feature_weights,
        }
        self._dataset = building.with_info(dataset, info)

    @also_by_position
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
        """Set each field that is given, and leave the others. A failure changes nothing.

        Args:
            label: A value for each row, or a column for each target.
            weight: A weight for each row, or for each query group.
            base_margin: The margins to start from, in place of `base_score`.
            group: The number of rows in each query group.
            qid: Or else each row's query, with a query's rows together.
            label_lower_bound: For `survival:aft`, the earliest time of each row's event.
            label_upper_bound: For `survival:aft`, the latest time, which may be inf.
            feature_names: A name for each feature.
            feature_types: For each feature, `c` for categories, or `q`, `float`, `int` or `i`.
            feature_weights: How likely each feature is to be drawn by `colsample_*`.
        """
        info = dict(locals())
        del info["self"]
        building.set_info(self._dataset, info)

    def set_float_info(self, field: str, data: Any) -> None:
        """Set a field by its name.

        Args:
            field: `label`, `weight`, `base_margin`, `label_lower_bound`, `label_upper_bound`,
                `feature_weights`, `group`, `group_ptr` or `qid`.
            data: The field's values. An empty list removes it.
        """
        self._dataset.set_field(field, data)

    set_float_info_npy2d = set_uint_info = set_float_info

    def set_label(self, label: Any) -> None:
        """Set the labels.

        Args:
            label: A finite value for each row, or a column for each target.
        """
        self._dataset.set_field("label", label)

    def set_weight(self, weight: Any) -> None:
        """Set the weights.

        Args:
            weight: A value from 0 up for each row, or for each query group.
        """
        self._dataset.set_field("weight", weight)

    def set_base_margin(self, margin: Any) -> None:
        """Set the margins that the trees add to, in place of `base_score`.

        Args:
            margin: A value for each row, or a column for each output, before the link function.
        """
        self._dataset.set_field("base_margin", margin)

    def set_group(self, group: Any) -> None:
        """Divide the rows into query groups, for ranking.

        Args:
            group: The number of rows in each group, in order. They must sum to all rows.
        """
        self._dataset.set_field("group", group)

    def get_float_info(self, field: str) -> Any:
        """Get a field by its name.

        Args:
            field: `label`, `weight`, `base_margin`, `label_lower_bound`, `label_upper_bound`,
                `feature_weights`, or `group_ptr` for the row at which each query group starts.

        Returns:
            A copy of the field's values, which is empty if the field is not set.
        """
        if field not in FIELDS:
            raise HornbeamError(f"Unknown field {field!r}. Choose from {', '.join(FIELDS)}.")
        values = np.array(
            self._dataset.fields.get(field, ()), "u4" if field == "group_ptr" else "f4"
        )
        return values[:, 0] if values.shape[1:] == (1,) else values

    get_uint_info = get_float_info

    def get_label(self) -> F32:
        """A copy of the labels, with a column for each target if there are several."""
        return np.asarray(self.get_float_info("label"))

    def get_weight(self) -> F32:
        """A copy of the weights, which is empty if none are set."""
        return np.asarray(self.get_float_info("weight"))

    def get_base_margin(self) -> F32:
        """A copy of the base margins, which is empty if none are set."""
        return np.asarray(self.get_float_info("base_margin"))

    def get_group(self) -> U32:
        """The number of rows in each query group, which is empty if there are no groups."""
        return np.asarray(np.diff(self.get_uint_info("group_ptr")))

    def get_data(self) -> Any:
        """The feature values that are present, as a SciPy CSR matrix.

        A categorical feature gives its codes, and a `QuantileDMatrix` the least value of each bin.
        """
        return as_scipy(values_of(self._dataset.features)).copy()

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        """Get what the codes of each categorical feature stand for.

        Args:
            export_to_arrow: Whether the result's `to_arrow` may be called.

        Returns:
            The categories, which another matrix takes as `feature_types` to use the same codes.
        """
        dataset = self._dataset
        return Categories(dataset.categories, dataset.names, dataset.width, export_to_arrow)

    def get_quantile_cut(self) -> tuple[U64, F32]:
        """Get the edges of the histogram's bins.

        Returns:
            Where each feature's edges start, and all the edges. A feature's run from -inf to past
            its last value. A categorical feature has its codes instead.
        """
        dataset = self._dataset
        cuts = device_of(ALONE, dataset).page_of(dataset, dataset.max_bin).cuts
        edges = cuts.edges.copy()
        edges[cuts.starts[:-1][~cuts.categorical]] = -np.inf
        starts = cuts.starts - np.append(0, np.cumsum(cuts.categorical))
        return starts.astype(np.uint64), np.delete(edges, cuts.starts[1:][cuts.categorical] - 1)

    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        """Select rows, with their labels, weights and margins.

        Args:
            rindex: The numbers of the rows, from 0, in the order wanted.
            allow_groups: Must be true for a matrix with query groups, since the slice loses them.

        Returns:
            A new `DMatrix`.
        """
        if "group_ptr" in self._dataset.fields and not allow_groups:
            raise HornbeamError(
                "A slice loses the groups. Pass allow_groups=True, then set them again."
            )
        part = object.__new__(DMatrix)
        vars(part).update(vars(self), _dataset=select_rows(self._dataset, rindex))
        return part

    @file_errors()
    def save_binary(self, fname: str | os.PathLike[str], silent: bool = True) -> None:
        """Write a file that `DMatrix(fname)` reads back, atomically.

        Args:
            fname: The file's name.
            silent: If false, print what was saved.
        """
        save_dataset(self._dataset, fname)
        if not silent:
            print(f"Saved {self.num_row():,} rows of {self.num_col():,} features to {fname}.")

    def num_row(self) -> int:
        """The number of rows."""
        return self._dataset.rows

    def num_col(self) -> int:
        """The number of features."""
        return self._dataset.width

    def num_nonmissing(self) -> int:
        """The number of cells that have a value."""
        return self.num_row() * self.num_col() - self._dataset.value_counts.missing

    @property
    def feature_names(self) -> Sequence[str] | None:
        """Each feature's name, or None if they have none. It can be set."""
        names = self._dataset.names
        return None if names is None else list(names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._dataset.set_names(names)

    @property
    def feature_types(self) -> Sequence[str] | None:
        """Each feature's type, such as `float` or `c`, or None if they have none. It can be set."""
        types = self._dataset.types
        return None if types is None else list(types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        self._dataset.set_types(types)

    def __reduce__(self) -> Any:
        # A pickle of private classes would stop opening when they change.
        raise HornbeamTypeError(f"A {type(self).__name__} cannot be pickled. Use save_binary.")


def device_of(cluster: Cluster, dataset: Dataset) -> Device:
    """The device that bins a dataset outside training: the one that holds its values."""
    return device_holding(dataset, CpuDevice(get_thread_pool(dataset.nthread), cluster))


def matrix_of(dataset: Dataset) -> DMatrix:
    """A `DMatrix` around a dataset that has been read and checked."""
    matrix = object.__new__(DMatrix)
    vars(matrix).update(missing=np.nan, silent=False, nthread=dataset.nthread, _dataset=dataset)
    return matrix


def dataset_of(matrix: object, argument: str) -> Dataset:
    """The engine's dataset in a `DMatrix`. `argument` names anything else in the error."""
    if not isinstance(matrix, DMatrix):
        raise TypeError(
            f"{argument} must be a hornbeam.DMatrix, not {type(matrix).__module__}."
            f"{type(matrix).__name__}. Wrap the data in one."
        )
    return matrix._dataset
