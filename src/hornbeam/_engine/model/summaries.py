"""Tables about a model: its features' importance, its nodes, and its thresholds."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F64
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.dumps import walk
from hornbeam._engine.model.features import FeatureMap
from hornbeam._engine.model.forest import LEAF, Model, Tree, joined_nodes, trees_of

_KINDS = ("weight", "gain", "cover", "total_gain", "total_cover")
_COLUMNS = {
    "Tree": "Int64",
    "Target": "Int64",
    "Node": "Int64",
    "ID": "string",
    "Feature": "string",
    "Split": "Float64",
    "Yes": "string",
    "No": "string",
    "Missing": "string",
    "Gain": "Float64",
    "Cover": "Float64",
    "Category": "object",
}


def importance(model: Model, features: FeatureMap, kind: str) -> dict[str, Any]:
    """The count of splits (`weight`), or their mean or total gain or cover, by feature name."""
    kinds = _KINDS[:1] if model.linear else _KINDS
    if kind not in kinds:
        raise HornbeamError(f"importance_type must be {' or '.join(kinds)} here, not {kind!r}.")
    if model.linear:
        weights = model.linear.weights[:-1]
        each = (weights[:, 0] if model.outputs == 1 else weights).tolist()
        return {features.name(feature): weight for feature, weight in enumerate(each)}
    nodes = joined_nodes(trees_of(model.rounds))
    splits = nodes[nodes["left"] != LEAF]
    used, places, counts = np.unique(splits["feature"], return_inverse=True, return_counts=True)
    scores = counts.astype(np.float64)
    if kind != "weight":
        totals = np.bincount(places, splits[kind.removeprefix("total_")])
        scores = totals / (1.0 if kind.startswith("total_") else scores)
    return dict(zip(map(features.name, used.tolist()), scores.tolist(), strict=True))


def _trees(model: Model, purpose: str) -> list[Tree]:
    if model.linear:
        raise HornbeamError(f"{purpose} is not defined for a gblinear model, which has no trees.")
    return trees_of(model.rounds)


def node_frame(model: Model, features: FeatureMap) -> Any:
    """A row for each split, and for each output of each leaf, whose `Gain` is its value."""
    import pandas as pd

    rows: list[dict[str, Any]] = []
    for number, tree in enumerate(_trees(model, "trees_to_dataframe")):
        for visit in sorted(walk(tree, features), key=lambda visit: visit.node):
            row = dict.fromkeys(_COLUMNS) | {
                "Tree": number,
                "Node": visit.node,
                "Cover": visit.cover,
            }
            row |= {"ID": f"{number}-{visit.node}", "Feature": "Leaf"}
            for target, value in enumerate(visit.leaf, start=tree.output):
                rows.append(row | {"Target": target, "Gain": value})
            if split := visit.split:
                row |= {"Feature": split.name, "Gain": split.gain}
                row["Target"] = tree.output if tree.vectors is None else None
                row["Category" if isinstance(split.condition, list) else "Split"] = split.condition
                children = {"Yes": split.yes, "No": split.no, "Missing": split.missing}
                rows.append(row | {name: f"{number}-{child}" for name, child in children.items()})
    return pd.DataFrame(
        {
            name: pd.Series([row[name] for row in rows], dtype=kind)
            for name, kind in _COLUMNS.items()
        }
    )


def threshold_histogram(model: Model, features: FeatureMap, name: str, bins: int | None) -> F64:
    """The upper edge and the count of each bin that holds any of a feature's thresholds."""
    names = list(map(features.name, range(model.num_features or 0)))
    if name in names and features.type(names.index(name)) == "c":
        raise HornbeamError(f"Feature {name!r} is categorical, so its splits have no thresholds.")
    splits = (
        visit.split for tree in _trees(model, "A threshold") for visit in walk(tree, features)
    )
    own = [split.condition for split in splits if split and split.name == name]
    thresholds = np.array([each for each in own if isinstance(each, int | float)], np.float64)
    distinct = len(np.unique(thresholds))
    counts, edges = np.histogram(
        thresholds, max(1, distinct if bins is None else min(distinct, bins))
    )
    return np.column_stack([edges[1:], counts])[counts > 0]
