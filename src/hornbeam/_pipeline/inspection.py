"""What a model file says of its model, in JSON's types."""

from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._api.fitted import FittedModel, class_labels, gain_shares, is_linear, linear_weights
from hornbeam._api.kfold import KFoldModel
from hornbeam._api.loading import load
from hornbeam._engine import LEAF
from hornbeam._pipeline.scoring import open_model
from hornbeam._tabular.schema import Schema


def describe_file(path: str) -> dict[str, Any]:
    """The model's task, columns, parameters, size and importances. Every kind has the same keys."""
    model = open_model(path)
    boosters = [] if model.booster is None else [model.booster]
    if isinstance(model, KFoldModel):
        boosters = model.boosters
    # An automatic model has chosen its members' parameters, and keeps only those of its loss.
    parameters = boosters[0].training_params() if boosters else _loss_parameters(model)
    measure, importances = _importances(model)
    return {
        "kind": _kind(model),
        "task": model.objective.task,
        "objective": model.objective.name,
        "outputs": model.outputs,
        "classes": class_labels(model) if _has_classes(model) else None,
        "roles": _roles(model),
        "missing": model.schema.missing_word or _missing_number(model.schema),
        "parameters": {name: value for name, value in parameters.items() if name != "objective"},
        "size": _size(model) | {"bytes": Path(path).expanduser().stat().st_size},
        "blend": None if boosters else _blend(path),
        "columns_by": "name" if model.schema.has_names else "position",
        "importance": measure,
        "columns": _columns(model.schema, importances),
    }


def _kind(model: FittedModel) -> str:
    if model.booster is None:
        return "k-fold" if isinstance(model, KFoldModel) else "automatic"
    return "linear" if is_linear(model.booster) else "trees"


def _has_classes(model: FittedModel) -> bool:
    return model.schema.classes is not None or model.objective.task in ("binary", "multiclass")


def _loss_parameters(model: FittedModel) -> dict[str, Any]:
    objective = model.objective
    names = (objective.level_parameter, "tweedie_variance_power")
    own = [name for name in objective.own_params.names if name in names]
    return {name: getattr(objective.params, name) for name in own}


def _roles(model: FittedModel) -> dict[str, Any]:
    """The columns that are no features, and the cut, under the names of their flags."""
    schema = model.schema
    roles: dict[str, Any] = {key: name for key, name in schema.roles.items() if key != "samples"}
    if schema.is_exposure:
        roles["exposure"] = schema.offset[0]
    elif schema.offset:
        roles["offset"] = schema.offset
    if isinstance(model, KFoldModel):
        roles["fold_by"] = model.by
    return roles


def _missing_number(schema: Schema) -> str | None:
    """The marker as --missing takes it."""
    return None if schema.missing is None else repr(schema.missing).removesuffix(".0")


def _size(model: FittedModel) -> dict[str, int | None]:
    trees, booster = model.trees, model.booster
    return {
        "folds": len(model.members) if isinstance(model, KFoldModel) else None,
        "rounds": None if booster is None else model.rounds,
        "saved_rounds": None if booster is None else booster.num_boosted_rounds(),
        "trees": len(trees),
        "leaves": sum(int(np.count_nonzero(tree.nodes["left"] == LEAF)) for tree in trees),
        "depth": max((int(tree.depth) for tree in trees), default=0),
    }


def _blend(path: str) -> list[dict[str, Any]]:
    """The rows of an automatic estimator's `summary`."""
    table = load(path).summary().reset_index().astype(object)
    rows: list[dict[str, Any]] = table.where(table.notna(), None).to_dict("records")
    return rows


def _importances(model: FittedModel) -> tuple[str, list[Any]]:
    """What is measured, and its value for each column."""
    if model.importances is not None:
        measure = "share of gain" if isinstance(model, KFoldModel) else "share of effect"
        return measure, model.importances.tolist()
    assert model.booster is not None
    if is_linear(model.booster):
        weights = linear_weights(model.booster)[:-1]
        return "coefficient", (weights[:, 0] if model.outputs == 1 else weights).tolist()
    return "share of gain", gain_shares(model.trees, len(model.schema.columns)).tolist()


def _columns(schema: Schema, importances: list[Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": column.name,
            "kind": column.kind,
            "categories": None if column.categories is None else column.categories.tolist(),
            "importance": importance,
        }
        for column, importance in zip(schema.columns, importances, strict=True)
    ]
