"""The description of an automatic estimator's ensemble, from its raw columns to its margins."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hornbeam._api.fitted import FittedModel
from hornbeam._auto.additive import AdditiveModel
from hornbeam._auto.ensemble import Derived, Ensemble
from hornbeam._auto.features import UNSEEN, FeatureEncoder
from hornbeam._auto.fitted import EnsembleModel
from hornbeam._auto.formulas import Formula
from hornbeam._auto.kernel import KernelModel, coordinates_of
from hornbeam._auto.target_encoding import Grouping
from hornbeam._engine import F32, FLOAT32_MAX, Array, HornbeamError, listed
from hornbeam._export.booster import add_trees
from hornbeam._export.calendar import calendar_features
from hornbeam._export.columns import look_up, read_codes, read_number, read_offsets, without
from hornbeam._export.graph import (
    Affine,
    Encode,
    Function,
    Graph,
    Interpolate,
    Kernel,
    Operand,
    Words,
)

_OPERATIONS: dict[str, Function] = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


def automatic_margins(graph: Graph, model: FittedModel) -> list[Operand]:
    """Add the steps of an ensemble, and return its margins."""
    assert isinstance(model, EnsembleModel)
    ensemble, scale = model._state.ensemble, model._state.scale
    _require_group_values(ensemble)
    features = _features(graph, ensemble.encoder)
    offsets, margins = read_offsets(graph, model.schema), []
    for output, terms in enumerate(zip(*_parts(graph, ensemble, features), strict=True)):
        scaled = graph.apply("multiply", graph.apply("add", *terms), float(scale.unit))
        own = [offsets[output]] if len(offsets) > 1 else offsets
        margins.append(graph.apply("add", scaled, float(scale.origin), *own))
    return margins


def _require_group_values(ensemble: Ensemble) -> None:
    for each in ensemble.derived:
        if not isinstance(each, Formula) and each.grouping.values is None:
            columns = ensemble.encoder.sources[list(each.features)]
            names = [ensemble.encoder.schema.names[column] for column in columns]
            raise HornbeamError(
                f"The model has a feature cross of {listed(names)}, of which its file keeps only "
                "hashes, as release 0.1 did. Fit it again to export it."
            )


def _features(graph: Graph, encoder: FeatureEncoder) -> list[Operand]:
    """What `FeatureEncoder.transform` gives."""
    schema, features = encoder.schema, list[Operand]()
    for column, statistics in zip(schema.columns, encoder.statistics, strict=True):
        if column.categories is not None:
            unseen = float(UNSEEN) if encoder.is_nominal[len(features)] else math.nan
            features.append(read_codes(graph, schema, column, unseen))
            continue
        value: Operand = read_number(graph, schema, column)
        if column.kind == "empty":
            features.append(math.nan)
        elif column.kind == "date":
            features += calendar_features(graph, value)
        else:
            for marker in _markers(schema.missing if column.kind == "number" else None):
                value = without(graph, value, marker)
            if statistics.is_rounded:
                value = graph.apply("float32", value)
            centred = graph.apply("subtract", value, float(statistics.origin))
            features.append(graph.apply("float32", centred))
    for scores in encoder.word_scores:
        text = graph.inputs[scores.column].variable
        step = Words(scores.words, scores.weights)
        sums = list[Operand](graph.add(step, [text], scores.weights.shape[1]))
        if schema.missing_word is not None:
            [marked] = graph.add(Encode({schema.missing_word: math.nan}, 0.0), [text])
            sums = [graph.apply("if_missing", marked, 0.0, each) for each in sums]
        features += [graph.apply("float32", each) for each in sums]
    return features


def _markers(missing: float | None) -> list[float]:
    """The number that marks a missing cell, and what a column of float32 makes of a fraction."""
    if missing is None:
        return []
    return [missing, float(np.float32(missing))] if missing % 1 > 0 else [missing]


def _parts(
    graph: Graph, ensemble: Ensemble, features: list[Operand]
) -> Iterator[Sequence[Operand]]:
    """The terms that `Ensemble.margins` adds up, each with an operand for each output."""
    outputs = len(ensemble.intercept)
    yield ensemble.intercept.tolist()
    if ensemble.additive is not None:
        yield from _additive(graph, ensemble.additive, features)
    for kernel in ensemble.kernels:
        yield _kernel(graph, kernel, features)
    if (trend := ensemble.trend) is not None:
        time = features[trend.feature]
        elapsed = graph.apply(
            "if_missing", time, 0.0, graph.apply("subtract", time, float(trend.end))
        )
        yield graph.add(Affine(trend.slopes[None], np.zeros(outputs)), [elapsed], outputs)
    inputs = [*features, *(x for each in ensemble.derived for x in _derived(graph, each, features))]
    for forest in ensemble.forests:
        sums = add_trees(graph, forest.trees, inputs, [None] * len(inputs), [0.0] * outputs)
        yield [graph.apply("multiply", each, float(forest.weight)) for each in sums]


def _derived(graph: Graph, derived: Derived, features: list[Operand]) -> Sequence[Operand]:
    if not isinstance(derived, Formula):
        return _by_group(graph, derived.grouping, derived.table, features)
    left, right = (features[each] for each in derived.features)
    value = graph.apply("float32", graph.apply(_OPERATIONS[derived.operation], left, right))
    return [graph.apply("if_less", float(FLOAT32_MAX), graph.apply("abs", value), math.nan, value)]


def _by_group(
    graph: Graph, grouping: Grouping, table: Array, features: list[Operand]
) -> Sequence[Operand]:
    assert grouping.values is not None
    return look_up(graph, [features[each] for each in grouping.features], grouping.values, table)


def _additive(
    graph: Graph, model: AdditiveModel, features: list[Operand]
) -> Iterator[Sequence[Operand]]:
    """A feature's terms add up to one piecewise linear function for each output."""
    splines, start = model.splines, len(model.splines.features)
    yield model.coefficients[-1].tolist()
    for feature in np.unique(splines.features):
        own = np.flatnonzero(splines.features == feature)
        knots, rows = _knots(np.append(splines.lows[own], splines.highs[own]), len(features))
        heights = splines.terms(rows)[:, own] @ model.coefficients[own]
        yield graph.add(Interpolate(knots, heights), [features[feature]], heights.shape[1])
    for grouping in model.categories:
        yield _by_group(
            graph, grouping, model.coefficients[start : start + grouping.size], features
        )
        start += grouping.size


def _kernel(graph: Graph, model: KernelModel, features: list[Operand]) -> Sequence[Operand]:
    """A feature's curves are interpolated together, between all of their knots."""
    coordinates: dict[int, Operand] = {}
    for feature in sorted({curve.feature for curve in model.curves}):
        own = {at: curve for at, curve in enumerate(model.curves) if curve.feature == feature}
        knots, rows = _knots(np.concatenate([curve.knots for curve in own.values()]), len(features))
        step = Interpolate(knots, coordinates_of(list(own.values()), rows))
        coordinates.update(zip(own, graph.add(step, [features[feature]], len(own)), strict=True))
    point = [coordinates[at] for at in range(len(model.curves))]
    kernel = Kernel(model.centres, model.coefficients, model.is_smooth)
    return graph.add(kernel, point, model.coefficients.shape[1])


def _knots(values: F32, width: int) -> tuple[Array, Array]:
    """At least two distinct knots, and rows of features at each knot and then missing."""
    knots = np.unique(values).astype(np.float64)
    if len(knots) == 1:
        knots = np.append(knots, knots + abs(knots) + 1)
    return knots, np.broadcast_to(np.append(knots, np.nan)[:, None], (len(knots) + 1, width))
