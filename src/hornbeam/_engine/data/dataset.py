"""Features with their labels, weights and names, checked against each other."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, SupportsIndex, TypeVar, cast

import numpy as np

from hornbeam._engine.arrays import F32, I64, Array, Mask
from hornbeam._engine.data import fields
from hornbeam._engine.data.adapters import Features
from hornbeam._engine.data.device_arrays import to_host
from hornbeam._engine.data.layouts import Dense, Matrix, Page, Sparse, shape_of
from hornbeam._engine.data.names import read_feature_names, read_feature_types
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.data.reshaping import values_of
from hornbeam._engine.data.value_counts import ValueCounts, count_values
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.threads import get_thread_pool

T = TypeVar("T")

# The fields with a value or more for each row, by XGBoost's names.
ROW_FIELDS = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound")
FIELDS = (*ROW_FIELDS, "feature_weights", "group_ptr")


def _is_empty(data: Any) -> bool:
    return not data if isinstance(data, list | tuple) else getattr(data, "shape", ())[:1] == (0,)


def _categorical(types: list[str] | None, width: int) -> Mask:
    if types is None:
        return np.zeros(width, np.bool_)
    return np.array([kind == "c" for kind in types], np.bool_)


class Dataset:
    """What a `DMatrix` holds. `features` is a page, or pages, where only the bins were kept."""

    def __init__(self, table: Features, nthread: int = 0) -> None:
        self.features: Matrix | Page | Pages = table.matrix
        self.rows, self.width = shape_of(table.matrix)
        self.names, self.types, self.categories = table.names, table.types, table.categories
        self.kinds = table.kinds
        self.nthread = nthread
        self.came_sparse = isinstance(table.matrix, Sparse)
        self.states_width = True  # A libsvm file does not: it may never mention the last features.
        self.fields: dict[str, Any] = {}
        self.query_ids: Array | None = None  # One for each group, where they came from `qid`.
        self.max_bin: int | None = None  # Of the latest page.
        self.version = 0
        """Rises with each change, so that whatever was derived before can tell it is stale."""

        self._derived: dict[str, tuple[Hashable, Any]] = {}
        self._value_counts: ValueCounts | None = None

    def with_features(
        self, features: Matrix | Page | Pages, value_counts: ValueCounts | None = None
    ) -> "Dataset":
        """A copy with the same fields and columns, and these values."""
        if value_counts is None and not isinstance(features, Dense | Sparse):
            value_counts = self.value_counts  # Bins no longer tell which values were zeros.
        changed = copy(self)
        changed.features, changed.fields = features, dict(self.fields)
        changed._derived, changed._value_counts = {}, value_counts
        return changed

    def derived(self, name: str, compute: Callable[[], T], key: Hashable = None) -> T:
        """Memoise `compute` under `name`, until the dataset or the `key` changes."""
        kept = self._derived.get(name)
        if kept is None or kept[0] != key:
            self._derived.pop(name, None)
            kept = self._derived[name] = key, compute()
        return cast(T, kept[1])

    def _changed(self, *kept: str) -> None:
        self._derived = {name: item for name, item in self._derived.items() if name in kept}
        self.version += 1

    def set_field(self, name: str, data: Any) -> None:
        """Check and set a field. As in XGBoost, an empty list removes it."""
        stored = "group_ptr" if name in ("group", "qid") else name
        if stored not in FIELDS:
            raise HornbeamError(f"Unknown field {name!r}. Choose from {', '.join(FIELDS)}.")
        if self.rows and _is_empty(data):
            self.fields.pop(stored, None)
        else:
            self.fields[stored] = self._read_field(name, data)
        if stored == "group_ptr":
            starts = self.fields.get(stored) if name == "qid" else None
            self.query_ids = None if starts is None else np.ravel(to_host(data, name))[starts[:-1]]
        # Quantiles are weighted, so only other fields leave the bins as they are.
        self._changed("sorted", *(() if stored in ("weight", "group_ptr") else ("page",)))

    def _read_field(self, name: str, data: Any) -> F32 | I64:
        match name:
            case "label":
                return fields.read_per_row(data, name, self.rows)
            case "base_margin":
                return fields.read_margins(data, name, self.rows)
            case "weight":
                return fields.read_weights(data, name, self.rows)
            case "feature_weights":
                return fields.read_weights(data, name, self.width, "features")
            case "qid":
                return fields.read_query_ids(data, self.rows)
            case "group" | "group_ptr":
                return fields.read_group_sizes(
                    data if name == "group" else np.diff(data), self.rows
                )
        return fields.read_times(data, name, self.rows)

    def set_names(self, names: Any) -> None:
        self.names = read_feature_names(names, self.width)
        self._changed("sorted", "page")

    def set_types(self, given: Any) -> None:
        types = read_feature_types(given, self.width)
        now = _categorical(types, self.width)
        if not self.has_values and (now != self.categorical).any():
            raise HornbeamError(
                "A QuantileDMatrix has binned its features, so feature_types cannot change which "
                "are categorical. Give the types when you build it."
            )
        self.types = types
        self.categories = {
            feature: categories for feature, categories in self.categories.items() if now[feature]
        }
        self.kinds = {
            feature: kind
            for feature, kind in self.kinds.items()
            if kind == "empty" or now[feature] == (kind == "ordered")
        }
        self._changed()

    def label_of(self, feature: SupportsIndex) -> str:
        """How a message names a column."""
        return repr(self.names[feature]) if self.names else str(feature)

    @property
    def categorical(self) -> Mask:
        return _categorical(self.types, self.width)

    @property
    def has_values(self) -> bool:
        return isinstance(self.features, Dense | Sparse)

    def is_blank(self, feature: int) -> bool:
        """Whether a dense column has no values. A frame cannot tell that a lone None is text."""
        if not isinstance(self.features, Dense):
            return False
        column = self.features.values[:, feature]
        return bool(np.isnan(column[:16]).all() and np.isnan(column).all())

    @property
    def value_counts(self) -> ValueCounts:
        if self._value_counts is None:
            given = self.features
            matrix = given if isinstance(given, Dense) else values_of(given)
            self._value_counts = count_values(get_thread_pool(self.nthread), matrix)
        return self._value_counts

    def require_values(self, purpose: str) -> Matrix:
        """The feature values on the host. It is an error if only their bins were kept."""
        if not isinstance(self.features, Dense | Sparse):
            kind = "data on disk" if isinstance(self.features, Pages) else "a QuantileDMatrix"
            raise HornbeamError(
                f"{purpose} needs the feature values, which {kind} does not keep. Use a DMatrix."
            )
        return values_of(self.features)

    def require(self, name: str, purpose: str) -> F32:
        """A field of labels, which `purpose` cannot do without."""
        if name not in self.fields:
            raise HornbeamError(f"{purpose} needs labels: pass {name}= to the DMatrix.")
        return cast(F32, self.fields[name])

    def labels(self, purpose: str) -> F32:
        """The labels, as targets by rows."""
        return self.derived(
            "labels", lambda: np.ascontiguousarray(self.require("label", purpose).T)
        )

    def label(self, purpose: str) -> F32:
        """The labels, where there must be one for each row."""
        planes = self.labels(purpose)
        if len(planes) > 1:
            raise HornbeamError(f"{purpose} takes one label a row, but there are {len(planes)}.")
        return cast(F32, planes[0])

    @property
    def base_margin(self) -> F32 | None:
        return self.fields.get("base_margin")

    @property
    def group_starts(self) -> I64:
        """Each query group's first row, and the number of rows. Without groups, all are one."""
        return cast(I64, self.fields.get("group_ptr", np.array([0, self.rows], np.int64)))

    @property
    def weights(self) -> F32:
        """Each row's weight, which may be that of its query group."""
        return self.derived("weights", self._row_weights)

    def _row_weights(self) -> F32:
        if "weight" not in self.fields:
            return np.ones(self.rows, np.float32)
        weights, sizes = self.fields["weight"], np.diff(self.group_starts)
        if len(weights) == self.rows:
            return cast(F32, weights)
        if "group_ptr" not in self.fields or len(weights) != len(sizes):
            groups = f" in {len(sizes):,} groups" if "group_ptr" in self.fields else ""
            raise HornbeamError(
                f"weight has {len(weights):,} values, but the data has {self.rows:,} rows{groups}."
            )
        return np.repeat(weights, sizes)

    def group_weights(self, purpose: str) -> F32:
        """Each query group's weight."""
        starts = self.group_starts
        given = self.fields.get("weight", np.ones(len(starts) - 1, np.float32))
        if len(given) == len(starts) - 1:
            return cast(F32, given)
        weights = self.weights[np.minimum(starts[:-1], self.rows - 1)]
        if not np.array_equal(np.repeat(weights, np.diff(starts)), self.weights):
            raise HornbeamError(f"{purpose} takes one weight for each group, not for each row.")
        return weights

    def require_weight(self, role: str, cluster: Cluster = ALONE) -> None:
        """Raise unless some worker has a row that weighs more than 0."""
        if not self.derived("has rows", lambda: cluster.any(self.rows)):
            raise HornbeamError(f"{role} is empty: it has no rows.")
        if "weight" in self.fields and not self.derived(
            "has weight", lambda: cluster.any(self.weights.any())
        ):
            raise HornbeamError(f"{role} has no weight: every row's weight is zero.")
