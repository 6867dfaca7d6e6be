"""The section that shows the first tree, as an outline that folds. A drawing would be too wide."""

import numpy as np

from hornbeam._engine import FLOAT32_MAX, Visit, by_depth, trees_of, walk
from hornbeam._report.blends import Blend
from hornbeam._report.page import Lack, Node, Section, number
from hornbeam._report.subject import Subject

_MOST_NODES = 600
_MOST_DEPTH = 10
_MOST_CATEGORIES = 8
_MOST_VALUES = 6


def tree(section: Section, subject: Subject) -> None:
    if isinstance(subject, Blend):
        raise Lack("Its trees split on features derived from the columns, so none reads alone.")
    trees = trees_of(subject.model.rounds)
    if not trees:
        raise Lack(f"{'A linear' if subject.model.linear else 'An untrained'} model has no trees.")
    own = trees[0]
    counts = np.cumsum([len(level) for level in by_depth(own.nodes)])
    depth = min(_MOST_DEPTH, int(np.searchsorted(counts, _MOST_NODES, "right")) - 1)
    visits = {each.node: each for each in walk(own, subject.features) if each.depth <= depth}
    is_for_one = subject.model.outputs > 1 and own.vectors is None
    section.notes.append(
        f"The first of {len(trees):,}. Each leaf adds its value to the {subject.margin}"
        + f" of {subject.outputs[own.output]}" * is_for_one
        + ". Bars are shares of the cover, which is the training rows' sum of Hessians."
    )
    if depth < len(counts) - 1:
        section.notes.append(f"It is {len(counts) - 1} splits deep, of which {depth} are shown.")

    def outline(visit: Visit, answer: str) -> Node:
        share = visit.cover / visits[0].cover if visits[0].cover > 0 else None
        if (split := visit.split) is None:
            values = [value * own.scale for value in visit.leaf]
            text = _listed(["+" * (each > 0) + number(each) for each in values], _MOST_VALUES)
            return Node(text, answer, share, int(np.sign(values[0])) if len(values) == 1 else 0)
        if visit.depth == depth:
            return Node("more splits", answer, share)
        children = [
            outline(visits[child], word + " or missing" * (child == split.missing))
            for word, child in (("yes", split.yes), ("no", split.no))
        ]
        feature = int(own.nodes["feature"][visit.node])
        question = split.name + _condition(subject, feature, split.condition)
        return Node(question, answer, share, children=children)

    section.tree = outline(visits[0], "")


def _listed(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def _condition(subject: Subject, feature: int, condition: float | list[int] | None) -> str:
    if condition is None:
        return " is present"
    if isinstance(condition, list):
        names = [subject.spell(feature, code) for code in condition]
        return f" is {'one of ' * (len(names) > 1)}{_listed(names, _MOST_CATEGORIES)}"
    if isinstance(condition, float) and condition <= -FLOAT32_MAX:  # No value is below it.
        return " is missing"
    return (
        f" {'is before' if subject.is_date(feature) else '<'} {subject.spell(feature, condition)}"
    )
