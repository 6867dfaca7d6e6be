"""Reading formats 1 and 2, which hold a booster and a target encoding for each fold.

Each fold's encodings become inputs of their own, and each booster a forest that reads its fold's.
"""

from typing import Any

import numpy as np

from hornbeam._auto import stored_parts as parts
from hornbeam._auto.ensemble import Ensemble
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.forest import Forest
from hornbeam._auto.intervals import ConformalModel, TargetRange
from hornbeam._auto.target_encoding import TargetEncoding
from hornbeam._engine import AUTO_KEY, F64, I64, array_of, check, trees_of
from hornbeam.core import Booster


def description(document: Any, stored: Any) -> dict[str, Any]:
    """The file's description, as format 3 would have it."""
    columns = [each | {"ordered": False, "latest": None} for each in stored["columns"]]
    for column in columns:
        if column["kind"] == "category" and not column["levels"]:
            column["kind"] = "empty"  # Format 1 had no kind for that.
    objective = "reg:squarederror" if "spread" in document else "binary:logistic"
    new = {"columns": columns, "parameters": {"objective": objective}, "words": [], "trials": []}
    return dict(stored) | new | {"untyped_times": document[AUTO_KEY] == 1}


def read_parts(
    document: Any, encoder: FeatureEncoder, intercept: F64
) -> tuple[Ensemble, ConformalModel | None]:
    """The ensemble, and a regressor's intervals."""
    width, outputs = len(encoder.sources), len(intercept)
    encodings = [_target_encoding(each, width) for each in document["statistics"]]
    nominal = [(feature,) for feature in np.flatnonzero(encoder.is_nominal).tolist()]
    categories = [each.grouping for each, _ in encodings[: len(nominal)]]
    check([each.features for each in categories] == nominal, "a category lacks its target encoding")
    counts = {folds for _, folds in encodings} | {
        len(each["boosters"]) for each in document["members"]
    }
    check(len(counts) <= 1, "its parts have different numbers of folds")

    def inputs_of(fold: int) -> I64:
        places, start = [np.flatnonzero(~encoder.is_nominal)], width
        for encoding, folds in encodings:
            places.append(start + np.arange(encoding.width).reshape(folds, -1)[fold])
            start += encoding.width
        return np.concatenate(places)

    forests = [
        _forest(member, fold, inputs_of(fold), outputs)
        for member in document["members"]
        for fold in range(len(member["boosters"]))
    ]
    additive = None
    if "additive" in document:
        additive = parts.read_additive(document["additive"], categories, width, outputs)
    ensemble = Ensemble(
        encoder, intercept, [each for each, _ in encodings], forests, additive, [], None
    )
    if "spread" not in document:
        return ensemble, None
    spread, inputs = document["spread"], np.append(len(ensemble.input_features), inputs_of(0))
    sizes = [_forest(spread, fold, inputs, 1) for fold in range(len(spread["boosters"]))]
    scores = parts.scores_in(spread)
    check(sizes and scores[0] >= 0, "its intervals have no boosters, or a score below 0")
    return ensemble, ConformalModel(sizes, 0.0, scores, TargetRange(), is_symmetric=True)


def _target_encoding(document: Any, width: int) -> tuple[TargetEncoding, int]:
    """The tables of all folds side by side, and the number of folds."""
    grouping, shape = parts.read_grouping(document, width), array_of(document, "shape", np.int64, 3)
    check(shape.min() > 0 and shape[1] == grouping.size, "a target encoding has the wrong shape")
    tables = array_of(document, "tables", np.float32).reshape(shape)
    return TargetEncoding(grouping, np.hstack(list(tables))), len(tables)


def _forest(member: Any, fold: int, inputs: I64, outputs: int) -> Forest:
    file = member["boosters"][fold]
    check(isinstance(file, str | np.ndarray), "a booster is neither text nor bytes")
    booster = Booster(model_file=file.encode() if isinstance(file, str) else file.tobytes())
    model = booster._learner.model
    trees = trees_of(model.rounds)
    check(booster.num_features() <= len(inputs), "a booster reads inputs that do not exist")
    check(model.outputs == outputs, "a booster has the wrong number of outputs")
    is_plain = all(
        (each.vectors is None) == (outputs == 1) and not len(each.categories) for each in trees
    )
    check(trees and is_plain, "a booster has no trees, or trees of another kind")
    weight = parts.scalar_in(member, "weight") / len(member["boosters"])
    return Forest.of(trees, weight).reading(inputs)
