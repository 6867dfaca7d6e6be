"""Checking data against a model, and coding its categories as the model does."""

from functools import partial

import numpy as np

from hornbeam._engine.arrays import Mask
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu.paging import with_categories_on_disk
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.deriving import with_categories, without_zeros
from hornbeam._engine.data.kinds import KINDS_KEY, read_kinds
from hornbeam._engine.data.layouts import DensePage, SparsePage
from hornbeam._engine.data.names import require_same_names
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.data.value_counts import add_counts
from hornbeam._engine.errors import HornbeamError, listed, warn
from hornbeam._engine.model.forest import Model
from hornbeam._engine.params import DEFAULT_MAX_BIN

# A note on what the training data did with zeros.
ZEROS, ABSENT, VALUES, MISSING = "zeros", "absent", "values", "missing"
_RESIZE = " If the last ones are just empty, widen the sparse matrix with its resize method."


def drops_zeros(model: Model) -> bool:
    """Whether the model was trained with `zero_as_missing`."""
    return bool(model.notes.get(ZEROS) == MISSING)


def notes_on_zeros(device: Device, model: Model, dataset: Dataset) -> dict[str, str]:
    """The model's note of whether zeros were values in its training data, or absent entries."""
    if drops_zeros(model):
        return {}
    value_counts = device.cluster.combine(dataset.value_counts, add_counts)
    if dataset.came_sparse and value_counts.missing:
        return {ZEROS: ABSENT}
    return {ZEROS: VALUES} if value_counts.zeros or not value_counts.missing else {}


class InputValidator:
    """Checks data against a model whose features stay the same. It gives each warning once."""

    def __init__(self) -> None:
        self._warned: set[object] = set()

    def validate(self, device: Device, model: Model, dataset: Dataset, by_name: bool) -> Dataset:
        """The dataset as the model reads it. The dataset keeps the result for the next call."""
        if by_name:
            require_same_names(model.feature_names, dataset.names)
        # None stands for the dataset itself, which must not hold a reference to itself.
        recode = partial(self._recoded, device, model, dataset)
        return dataset.derived("validated", recode, (self, drops_zeros(model))) or dataset

    def _warn_once(self, subject: object, message: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            warn(message)

    def _recoded(self, device: Device, model: Model, dataset: Dataset) -> Dataset | None:
        expected = model.num_features or 0
        if dataset.width > expected or (dataset.width < expected and dataset.states_width):
            remedy = _RESIZE if dataset.came_sparse and dataset.width < expected else ""
            raise HornbeamError(
                f"Feature shape mismatch: the data has {dataset.width:,} feature columns, but the "
                f"model has {expected:,}.{remedy}"
            )
        _require_same_kinds(model, dataset)
        self._check_zeros(model, dataset)
        self._check_codes(model, dataset)
        kept = without_zeros(dataset, _coded(model, dataset)) if drops_zeros(model) else dataset
        if isinstance(kept.features, Pages):
            recoded, unseen = with_categories_on_disk(
                device.pool, device.cluster, kept, model.categories
            )
        else:
            recoded, unseen = with_categories(kept, model.categories)
        for feature, categories in unseen.items():
            self._warn_once(
                feature,
                f"Column {dataset.label_of(feature)} has categories that training did not see, "
                f"which count as missing: {listed(categories)}.",
            )
        if recoded is dataset:
            return None
        if isinstance(dataset.features, DensePage | SparsePage):
            bins, cuts = dataset.max_bin or DEFAULT_MAX_BIN, dataset.features.cuts
            return recoded.with_features(device.bin(recoded, dataset.weights, bins, cuts))
        return recoded

    def _check_codes(self, model: Model, dataset: Dataset) -> None:
        """Warn of categories that the model knows only as codes, and so cannot match by value."""
        trained = read_kinds(model.notes.get(KINDS_KEY))
        for feature, categories in dataset.categories.items():
            if feature in model.categories or trained.get(feature) == "empty":
                continue
            if dataset.categorical[feature] and categories.tolist() != list(range(len(categories))):
                self._warn_once(
                    feature,
                    f"The model has only codes for column {dataset.label_of(feature)}, so this "
                    f"data's categories count as 0, 1, 2...: {listed(categories.tolist(), 3)}. "
                    "Predictions are wrong unless training had the same list. Pass the codes, or a "
                    "pandas Categorical with training's categories.",
                )

    def _check_zeros(self, model: Model, dataset: Dataset) -> None:
        if ZEROS in self._warned:
            return
        trained = model.notes.get(ZEROS)
        if trained == ABSENT and not dataset.came_sparse and dataset.value_counts.zeros:
            self._warn_once(
                ZEROS,
                "The model was trained on sparse data, whose absent entries are missing, but this "
                "dense data holds zeros, which are values. Pass it as sparse, or set missing=0.",
            )
        elif trained == VALUES and dataset.came_sparse and dataset.value_counts.missing:
            self._warn_once(
                ZEROS,
                "The model was trained on dense data, whose zeros are values, but this sparse data "
                "has absent entries, which are missing. If they are zeros, pass it as dense.",
            )


def _coded(model: Model, dataset: Dataset) -> Mask:
    """Which features hold the codes of categories. Data without types goes by the model's."""
    if dataset.types or not model.feature_types:
        return dataset.categorical
    return np.asarray(np.array(model.feature_types[: dataset.width]) == "c")


def _require_same_kinds(model: Model, dataset: Dataset) -> None:
    """Raise if a column is categorical in only one of them. Data without types may hold codes."""
    types, trained = model.feature_types, read_kinds(model.notes.get(KINDS_KEY))
    for feature, kind in enumerate(dataset.types or ()):
        if "empty" in (trained.get(feature), dataset.kinds.get(feature)):
            continue
        if kind != "c" and feature in model.categories:
            if dataset.is_blank(feature):
                continue
            was, now, remedy = "categorical", "numeric", "Convert it with astype('category')."
        elif kind == "c" and (types[feature] != "c" if types else feature in dataset.categories):
            was, now, remedy = "numeric", "categorical or text", "Convert it to numbers."
        else:
            continue
        raise HornbeamError(
            f"Column {dataset.label_of(feature)} is {was} in the model, but its type here is "
            f"{now}. {remedy}"
        )
