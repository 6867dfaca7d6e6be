"""The description of a k-fold model: the event number picks among its members' margins."""

import math

from hornbeam._api.kfold import KFoldModel
from hornbeam._export.booster import booster_margins
from hornbeam._export.graph import Graph, Operand


def kfold_margins(graph: Graph, model: KFoldModel) -> list[Operand]:
    """Add the steps of all members, and return the margins. They are missing with the number."""
    by_member = [booster_margins(graph, member) for member in model.members]
    number, count = graph.input(model.by, "number"), float(len(model.members))
    quotient = graph.apply("floor", graph.apply("divide", number, count))
    fold = graph.apply("subtract", number, graph.apply("multiply", quotient, count))
    margins: list[Operand] = [math.nan] * model.outputs
    for place, own in enumerate(by_member):
        pairs = zip(own, margins, strict=True)
        margins = [graph.apply("if_equal", fold, float(place), *pair) for pair in pairs]
    return margins
