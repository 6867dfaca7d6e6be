"""The description of a booster, from its raw columns to its margins."""

import math
from collections.abc import Sequence

import numpy as np

from hornbeam._api.fitted import FittedModel, is_linear, linear_weights
from hornbeam._engine import Tree, warn
from hornbeam._export.columns import read_codes, read_number, read_offsets, without
from hornbeam._export.forest import flatten
from hornbeam._export.graph import Affine, Graph, Operand
from hornbeam._tabular.columns import Column
from hornbeam._tabular.schema import Schema


def booster_margins(graph: Graph, model: FittedModel) -> list[Operand]:
    """Add the steps of a model that is one booster, and return its margins."""
    assert model.booster is not None
    schema, predictor = model.schema, model.booster._learner.predictor
    zeros = predictor.model.notes.get("zeros")
    if zeros == "absent":
        warn(
            "The model was trained on sparse data, whose absent entries are missing. Give those "
            "to the export as missing values, and not as zeros."
        )
    features = [_feature(graph, schema, each, zeros == "missing") for each in schema.columns]
    # With an offset, the leaves hold the intercept.
    margins: list[Operand] = read_offsets(graph, schema) or predictor.intercept.tolist()
    if not is_linear(model.booster):
        counts = [
            None if each.categories is None else len(each.categories) for each in schema.columns
        ]
        return add_trees(graph, model.trees, features, counts, margins)
    weights = linear_weights(model.booster).astype(np.float64)
    present = [graph.apply("if_missing", each, 0.0, each) for each in features]
    sums = graph.add(Affine(weights[:-1], weights[-1]), present, model.outputs)
    return [graph.apply("add", *pair) for pair in zip(margins, sums, strict=True)]


def add_trees(
    graph: Graph,
    trees: Sequence[Tree],
    features: Sequence[Operand],
    category_counts: Sequence[int | None],
    margins: Sequence[Operand],
) -> list[Operand]:
    """The margins with these trees' leaves added."""
    if not trees:
        return list(margins)
    forest, used = flatten(trees, len(margins), category_counts)
    operands = [*(features[feature] for feature in used), *margins]
    return list(graph.add(forest, operands, len(margins)))


def _feature(graph: Graph, schema: Schema, column: Column, zero_is_missing: bool) -> Operand:
    if column.categories is not None:
        return read_codes(graph, schema, column)
    cell = read_number(graph, schema, column)
    if column.kind == "empty":
        return math.nan
    value = graph.apply("float32", cell)
    if column.kind in ("number", "category") and schema.missing is not None:
        with np.errstate(over="ignore"):
            value = without(graph, value, float(np.float32(schema.missing)))
    if column.kind == "category":  # The cells are the codes, which splits cut to whole numbers.
        return graph.apply("floor", value)
    return without(graph, value, 0.0 if zero_is_missing else None)
