"""A model as text, JSON or Graphviz, a string for each tree, in XGBoost's layouts."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.features import FeatureMap
from hornbeam._engine.model.forest import LEAF, Linear, Model, Tree, trees_of


class Split(NamedTuple):
    name: str
    condition: float | int | list[int] | None  # None for an indicator, which is present or not.
    yes: int
    no: int
    missing: int
    gain: float


class Visit(NamedTuple):
    node: int
    depth: int
    cover: float
    split: Split | None
    leaf: list[float]


def walk(tree: Tree, features: FeatureMap) -> Iterator[Visit]:
    """Each node, before its left and then its right subtree."""
    nodes = {name: tree.nodes[name].tolist() for name in tree.nodes.dtype.names or ()}
    waiting = [(0, 0)]
    while waiting:
        node, depth = waiting.pop()
        left, right, value, cover = (
            nodes[name][node] for name in ("left", "right", "value", "cover")
        )
        if left == LEAF:
            leaf = [value] if tree.vectors is None else tree.vectors[node].tolist()
            yield Visit(node, depth, cover, None, leaf)
            continue
        waiting += [(right, depth + 1), (left, depth + 1)]
        feature, missing = nodes["feature"][node], left if nodes["default_left"][node] else right
        condition, yes, no = value, left, right
        if nodes["category_count"][node]:
            condition, yes, no = tree.categories_of(node).tolist(), right, left
        elif features.type(feature) == "int" and abs(value) < 2**63:
            condition = math.ceil(value)
        elif features.type(feature) == "i" and not 0 < value <= 1:
            condition, yes, no = None, left + right - missing, missing
        split = Split(features.name(feature), condition, yes, no, missing, nodes["gain"][node])
        yield Visit(node, depth, cover, split, [])


def _number(value: float | int) -> str:
    return str(value) if isinstance(value, int) else f"{value:.9g}"


def _leaf(values: list[float], most: float = 3) -> str:
    texts = list(map(_number, values))
    if len(texts) > most:
        texts[2:-1] = ["..."]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _test(split: Split) -> str:
    if isinstance(split.condition, list):
        return f":{{{','.join(map(str, split.condition))}}}"
    return "" if split.condition is None else f"<{_number(split.condition)}"


def _statistics(visit: Visit) -> dict[str, str]:
    gain = {"gain": _number(visit.split.gain)} if visit.split else {}
    return gain | {"cover": _number(visit.cover)}


def _text(visits: Iterator[Visit], with_stats: bool) -> str:
    lines = []
    for visit in visits:
        if split := visit.split:
            line = f"[{_escaped(split.name)}{_test(split)}] yes={split.yes},no={split.no}"
            line += f",missing={split.missing}" * (split.condition is not None)
        else:
            line = f"leaf={_leaf(visit.leaf)}"
        if with_stats:
            line += "".join(f",{name}={text}" for name, text in _statistics(visit).items())
        lines.append("\t" * visit.depth + f"{visit.node}:{line}\n")
    return "".join(lines)


def _json(visits: Iterator[Visit], with_stats: bool) -> str:
    parts: list[str] = []
    depth = 0
    for visit in visits:
        parts += ["\n" + "  " * level + "]}" for level in range(depth, visit.depth, -1)]
        if visit.node:
            parts.append(", \n" if depth >= visit.depth else "\n")
        depth = visit.depth
        entries: dict[str, object] = {"nodeid": visit.node}
        if split := visit.split:
            entries |= {"depth": depth, "split": f'"{_escaped(split.name)}"'}
            if split.condition is not None:
                is_set = isinstance(split.condition, list)
                entries["split_condition"] = split.condition if is_set else _test(split)[1:]
            entries |= {"yes": split.yes, "no": split.no}
            if split.condition is not None:
                entries["missing"] = split.missing
        else:
            entries["leaf"] = _leaf(visit.leaf, most=math.inf)
        texts = (
            ", ".join(f'"{key}": {text}' for key, text in each.items())
            for each in (entries, _statistics(visit))
        )
        body = f"{next(texts)} " + (f", {next(texts)}" + " " * (not split)) * with_stats
        parts.append("  " * (depth + 1) + "{ " + body + (', "children": [' if split else "}"))
    return "".join(parts + ["\n" + "  " * level + "]}" for level in range(depth, 0, -1)])


def _attributes(given: Mapping[str, Any]) -> str:
    for key in given:
        if not key.isidentifier():
            raise HornbeamError(f"{key!r} is not the name of a Graphviz attribute.")
    return "".join(f'{key}="{_label(str(value))}" ' for key, value in given.items())


def _label(text: str) -> str:
    """Graphviz gives a meaning to backslashes and to HTML entities."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")


def _dot(visits: Iterator[Visit], with_stats: bool, options: Mapping[str, Any]) -> str:
    known = {"condition_node_params", "edge", "graph_attrs", "leaf_node_params"}
    if unknown := set(options) - known:
        raise HornbeamError(f"The options of dot are {sorted(known)}, not {sorted(unknown)}.")
    colors = {"yes_color": "#0000FF", "no_color": "#FF0000", **options.get("edge", {})}
    graph = "".join(
        f"    graph [ {_attributes({key: value})}]\n"
        for key, value in options.get("graph_attrs", {}).items()
    )
    blocks = []
    for visit in visits:
        split = visit.split
        label = _label(split.name) + _test(split) if split else f"leaf={_leaf(visit.leaf)}"
        if with_stats:
            label += "".join(f"\n{name}={text}" for name, text in _statistics(visit).items())
        style = _attributes(
            options.get("condition_node_params" if split else "leaf_node_params", {})
        )
        block = f'    {visit.node} [ label="{label}" {style}]\n'
        for child in sorted((split.yes, split.no)) if split else ():
            assert split is not None
            answer = ("yes" if child == split.yes else "no") + ", missing" * (
                child == split.missing
            )
            color = _label(colors["yes_color" if child == split.missing else "no_color"])
            block += f'    {visit.node} -> {child} [label="{answer}" color="{color}"]\n'
        blocks.append(block)
    return f"digraph {{\n    graph [ rankdir=TB ]\n{graph}\n" + "\n".join(blocks) + "}"


def _linear(linear: Linear, kind: str) -> str:
    parts = {"bias": linear.weights[-1], "weight": linear.weights[:-1].ravel()}
    texts = {name: [f"{value:g}" for value in values.tolist()] for name, values in parts.items()}
    if kind == "text":
        return "".join(f"{line}\n" for name in texts for line in (f"{name}:", *texts[name]))
    if kind == "dot":
        raise HornbeamError("A linear model has no trees to draw. Dump it as text or json.")
    bias, weight = (",\n".join(f"      {text}" for text in each) for each in texts.values())
    return f'  {{ "bias": [\n{bias}\n    ],\n    "weight": [\n{weight}\n    ]\n  }}'


def dump(model: Model, features: FeatureMap, with_stats: bool, dump_format: str) -> list[str]:
    """`dot` may be followed by a colon and its options, in JSON."""
    kind, _, options = dump_format.partition(":")
    if kind != "dot" and dump_format not in ("text", "json"):
        raise HornbeamError(f"dump_format must be text, json or dot, not {dump_format!r}.")
    if model.linear:
        return [_linear(model.linear, kind)]
    walks = (walk(tree, features) for tree in trees_of(model.rounds))
    if kind == "dot":
        return [_dot(visits, with_stats, json.loads(options or "{}")) for visits in walks]
    return [(_text if kind == "text" else _json)(visits, bool(with_stats)) for visits in walks]
