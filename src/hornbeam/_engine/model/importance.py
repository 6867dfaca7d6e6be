"""How much a model uses each feature."""

import numpy as np

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.forest import LEAF, Model, joined_nodes, trees_of

_KINDS = ("weight", "gain", "cover", "total_gain", "total_cover")


def importance(model: Model, kind: str) -> dict[str, float]:
    """The count of splits (`weight`), or their mean or total gain or cover, by feature name."""
    if kind not in _KINDS:
        raise HornbeamError(f"importance_type must be one of {', '.join(_KINDS)}, not {kind!r}.")
    nodes = joined_nodes(trees_of(model.rounds))
    splits = nodes[nodes["left"] != LEAF]
    features, places, counts = np.unique(splits["feature"], return_inverse=True, return_counts=True)
    scores = counts.astype(np.float64)
    if kind != "weight":
        totals = np.bincount(places, splits[kind.removeprefix("total_")])
        scores = totals / (1.0 if kind.startswith("total_") else scores)
    names = model.feature_names
    return {
        names[feature] if names else f"f{feature}": score
        for feature, score in zip(features.tolist(), scores.tolist(), strict=True)
    }
