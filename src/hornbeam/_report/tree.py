"""The section that shows the first tree, as an outline that folds. A drawing would be too wide."""

import numpy as np

from hornbeam._api.fitted import FittedModel, is_linear
from hornbeam._engine import FLOAT32_MAX, Visit, by_depth, feature_map, walk
from hornbeam._report.naming import format_value, margin_name
from hornbeam._report.page import OutlineNode, Section, Unavailable, number
from hornbeam._tabular.columns import Column

_MOST_NODES = 600
_MOST_DEPTH = 10
_MOST_CATEGORIES = 8
_MOST_VALUES = 6


def tree(section: Section, model: FittedModel) -> None:
    """Add the model's first tree, as an outline."""
    if model.booster is None:
        raise Unavailable("It is made of several models, so no one tree stands for it.")
    trees = model.trees
    if not trees:
        raise Unavailable(
            f"{'A linear' if is_linear(model.booster) else 'An untrained'} model has no trees."
        )
    own = trees[0]
    counts = np.cumsum([len(level) for level in by_depth(own.nodes)])
    depth = min(_MOST_DEPTH, int(np.searchsorted(counts, _MOST_NODES, "right")) - 1)
    features = feature_map(model.booster._learner.model)
    visits = {each.node: each for each in walk(own, features) if each.depth <= depth}
    scale: str = model.objective.margin_scale
    if model.outputs > 1 and own.vectors is None:
        scale = margin_name(model, own.output)
    section.notes.append(
        f"The first of {len(trees):,}. Each leaf adds its value to the {scale}. Bars are shares of "
        "the cover, which is the training rows' sum of Hessians."
    )
    if depth < len(counts) - 1:
        section.notes.append(f"It is {len(counts) - 1} splits deep, of which {depth} are shown.")

    def outline(visit: Visit, answer: str) -> OutlineNode:
        share = visit.cover / visits[0].cover if visits[0].cover > 0 else None
        if (split := visit.split) is None:
            values = [value * own.scale for value in visit.leaf]
            text = _listed(
                [f"+{number(each)}" if each > 0 else number(each) for each in values], _MOST_VALUES
            )
            return OutlineNode(
                text, answer, share, int(np.sign(values[0])) if len(values) == 1 else 0
            )
        if visit.depth == depth:
            return OutlineNode("more splits", answer, share)
        children = [
            outline(visits[child], f"{word} or missing" if child == split.missing else word)
            for word, child in (("yes", split.yes), ("no", split.no))
        ]
        column = model.schema.columns[own.nodes["feature"][visit.node]]
        question = split.name + _condition(column, split.condition)
        return OutlineNode(question, answer, share, children=children)

    section.tree = outline(visits[0], "")


def _listed(items: list[str], most: int) -> str:
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def _condition(column: Column, condition: float | list[int] | None) -> str:
    if condition is None:
        return " is present"
    if isinstance(condition, list):
        names = [format_value(column, code) for code in condition]
        return f" is {'one of ' if len(names) > 1 else ''}{_listed(names, _MOST_CATEGORIES)}"
    if isinstance(condition, float) and condition <= -FLOAT32_MAX:  # No value is below it.
        return " is missing"
    relation = "is before" if column.kind in ("date", "time") else "<"
    return f" {relation} {format_value(column, condition)}"
