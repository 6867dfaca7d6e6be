"""What a model takes from its training data: its features' names, types and categories."""

from dataclasses import replace

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.categories import MOST_CATEGORIES, as_categories, recode
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.kinds import KINDS_KEY, notes_with_kinds, read_kinds
from hornbeam._engine.data.names import read_feature_names, read_feature_types, require_same_names
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.checks import require_storable
from hornbeam._engine.model.forest import Model


def with_features_of(model: Model, dataset: Dataset, *, new_categories: bool = True) -> Model:
    """The model with whatever it lacks of the dataset's features, or itself if it lacks nothing.

    New categories follow the known ones, so that the codes in earlier trees keep their meaning.
    """
    width = model.num_features or dataset.width
    if width != dataset.width:  # Validation says so.
        return model
    if model.num_features is not None:
        require_same_names(model.feature_names, dataset.names)
    names = read_feature_names(model.feature_names or dataset.names, width)
    require_storable(names or (), "The feature name")
    types = read_feature_types(model.feature_types or dataset.types, width)
    categories = dict(model.categories)
    for feature, kind in read_kinds(model.notes.get(KINDS_KEY)).items():
        if kind == "empty" != dataset.kinds.get(feature) and types and dataset.types:
            types[feature] = dataset.types[feature]  # No tree splits on it yet.
            categories.pop(feature, None)
    for feature, given in dataset.categories.items():
        if len(given) and (new_categories or feature not in categories):
            categories[feature] = _extended(
                categories.get(feature), given, dataset.label_of(feature)
            )
    notes = notes_with_kinds(model.notes, dataset.kinds, is_new=not model.round_count)
    has_same_categories = categories.keys() == model.categories.keys() and all(
        categories[feature] is known for feature, known in model.categories.items()
    )
    before = model.num_features, model.feature_names, model.feature_types, model.notes
    if has_same_categories and (width, names, types, notes) == before:
        return model
    changes = {"num_features": width, "feature_names": names, "feature_types": types}
    return replace(model, categories=categories, notes=notes, **changes)  # type: ignore[arg-type]


def _extended(known: Array | None, given: Array, column: str) -> Array:
    """The known categories and then the new ones, or `known` itself if there are none."""
    if known is None:
        joined = given
    else:
        _, new = recode(np.arange(len(given), dtype=np.float32), given, known, column)
        if not new:
            return known
        if len(known) + len(new) > MOST_CATEGORIES:
            raise HornbeamError(f"Column {column} would have over {MOST_CATEGORIES:,} categories.")
        dtype = np.result_type(known, given)
        items = known.tolist() + new
        joined = as_categories(items, column) if dtype.kind == "f" else np.array(items, dtype)
    if joined.dtype == object:
        require_storable(joined.tolist(), f"In column {column}, the category")
    return joined
