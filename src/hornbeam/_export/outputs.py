"""The last steps of a description: from margins to predictions, probabilities and classes."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from hornbeam._api.fitted import FittedModel, quantiles_of
from hornbeam._export.columns import missing_markers
from hornbeam._export.graph import Description, Graph, Label, Operand
from hornbeam._tabular.labels import class_names

_LEAST_EXPECTILE_GAP = 1e-6


def finish(
    graph: Graph, model: FittedModel, margins: Sequence[Operand], is_classifier: bool
) -> Description:
    """The description of a model whose margins the graph has."""
    objective, values = model.objective, _transform(graph, model, margins)
    classes = model.schema.classes
    if classes is None:
        classes = np.arange(model.outputs if objective.task == "multiclass" else 2)
    names = class_names(classes)
    predictions, probabilities = values, []
    if objective.task == "multiclass":
        predictions, probabilities = [_argmax(graph, values)], values
    elif is_classifier:
        is_margin = objective.predicts == "margin"
        chances = [_sigmoid(graph, each) for each in values] if is_margin else values
        predictions = [graph.apply("if_less", 0.5, each, 1.0, 0.0) for each in chances]
        others = [graph.apply("subtract", 1.0, chances[0])] if model.outputs == 1 else []
        probabilities = [*others, *chances]

    if objective.task == "multiclass":
        headings = [f"probability_{name}" for name in names]
    elif model.outputs > 1:
        headings = _output_names(model)
    elif not is_classifier:
        headings = ["prediction"]
    else:
        kind = "margin" if objective.predicts == "margin" else "probability"
        headings = [] if objective.predicts == "class" else [f"{kind}_{names[1]}"]

    # Margins are missing with an offset or an event number. A comparison would still pick a class.
    may_be_missing = bool(model.schema.offset) or model.booster is None
    if may_be_missing and (probabilities or objective.predicts == "class" or model.outputs > 1):
        total = graph.apply("add", *margins)
        predictions, probabilities, values = (
            [graph.apply("if_missing", total, math.nan, each) for each in operands]
            for operands in (predictions, probabilities, values)
        )
    labels = list[Label](classes.tolist())
    is_numeric = classes.dtype.kind in "biufO" and not any(isinstance(x, str) for x in labels)
    return Description(
        graph.inputs,
        graph.nodes,
        predictions,
        probabilities,
        classes=(labels if is_numeric else list(names)) if probabilities else [],
        columns=dict(zip(headings, values, strict=False)),
        has_label_column=objective.task == "multiclass" or not headings,
        missing_markers=missing_markers(model.schema),
    )


def _output_names(model: FittedModel) -> list[str]:
    kind, levels = quantiles_of(model)
    if len(set(levels)) == model.outputs:
        return [f"{kind}_{np.float32(level)!s}" for level in levels]
    return [f"prediction_{index}" for index in range(model.outputs)]


def _transform(graph: Graph, model: FittedModel, margins: Sequence[Operand]) -> list[Operand]:
    """What `FittedModel.predict` makes of the margins."""
    objective, (levels, _) = model.objective, quantiles_of(model)
    if objective.task == "multiclass":
        return _softmax(graph, margins)
    if levels == "quantile":
        return _sorted(graph, margins)
    if levels == "expectile":
        gaps = [graph.apply("add", _softplus(graph, x), _LEAST_EXPECTILE_GAP) for x in margins[1:]]
        return list(accumulate(gaps, lambda a, b: graph.apply("add", a, b), initial=margins[0]))
    if objective.link is None:
        return list(margins)
    link = {"Sigmoid": _sigmoid, "Exp": _exp, "Heaviside": _step}[type(objective.link).__name__]
    return [link(graph, margin) for margin in margins]


def _exp(graph: Graph, x: Operand) -> Operand:
    return graph.apply("exp", x)


def _step(graph: Graph, x: Operand) -> Operand:
    return graph.apply("if_less", 0.0, x, 1.0, 0.0)


def _sigmoid(graph: Graph, x: Operand) -> Operand:
    odds_against = _exp(graph, graph.apply("subtract", 0.0, x))
    return graph.apply("divide", 1.0, graph.apply("add", 1.0, odds_against))


def _softplus(graph: Graph, x: Operand) -> Operand:
    small = _exp(graph, graph.apply("subtract", 0.0, graph.apply("abs", x)))
    rest = graph.apply("log", graph.apply("add", 1.0, small))
    return graph.apply("add", graph.apply("max", x, 0.0), rest)


def _softmax(graph: Graph, margins: Sequence[Operand]) -> list[Operand]:
    highest = graph.apply("max", *margins)
    powers = [_exp(graph, graph.apply("subtract", each, highest)) for each in margins]
    total = graph.apply("add", *powers)
    return [graph.apply("divide", each, total) for each in powers]


def _argmax(graph: Graph, values: Sequence[Operand]) -> Operand:
    """The position of the first of the highest values."""
    highest, last = graph.apply("max", *values), float(len(values) - 1)
    places = (graph.apply("if_equal", x, highest, float(at), last) for at, x in enumerate(values))
    return graph.apply("min", *places)


def _sorted(graph: Graph, values: Sequence[Operand]) -> list[Operand]:
    ordered = list(values)
    for low, high in _sorting_network(len(values)):
        pair = ordered[low], ordered[high]
        ordered[low], ordered[high] = graph.apply("min", *pair), graph.apply("max", *pair)
    return ordered


def _sorting_network(count: int) -> Iterator[tuple[int, int]]:
    """The pairs of positions to put in order, one after another: Batcher's odd-even merge sort."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap
            gap //= 2
        run *= 2
