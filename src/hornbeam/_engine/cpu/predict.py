"""Margins from trees.

A block of rows is first staged as the columns that the trees read, whatever layout it came in.
A column is a feature with one default direction, and its missing values are staged as the infinity
that goes that way. The block then moves through a tree a level at a time, without a branch, so
that the processor overlaps many rows' loads.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I32, I64, U32
from hornbeam._engine.cpu.binning import lower_bound
from hornbeam._engine.data.layouts import (
    Dense,
    DensePage,
    Matrix,
    Page,
    Sparse,
    SparsePage,
    starts_from,
)
from hornbeam._engine.model.forest import LEAF, Tree, joined_nodes
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline
from hornbeam._engine.runtime.team import Team, parallel, size, span, tasks_for

_BLOCK = 64
_STEPS_PER_TASK = 20_000


class Inputs(NamedTuple):
    """The columns to stage, in ascending order of feature."""

    features: I64
    when_missing: F32


class Plan(NamedTuple):
    """Trees joined into flat arrays. A leaf is its own child, so a walk may overshoot it."""

    inputs: Inputs
    roots: I64
    depths: I32
    outputs: I32
    children: U32  # Left, then right, for each node.
    offsets: U32  # Where in a staged block the node's column starts.
    values: F32


def make_plan(trees: list[Tree]) -> Plan:
    nodes = joined_nodes(trees)
    sizes = np.array([len(tree.nodes) for tree in trees], np.int64)
    roots = starts_from(sizes)[:-1]
    is_split = nodes["left"] != LEAF
    children = np.stack([nodes["left"], nodes["right"]], axis=1) + np.repeat(roots, sizes)[:, None]
    children = np.where(is_split[:, None], children, np.arange(len(nodes))[:, None])
    keys = 2 * nodes["feature"].astype(np.int64) + nodes["default_left"]
    columns = np.unique(keys[is_split])
    return Plan(
        Inputs(columns // 2, np.where(columns % 2, -np.inf, np.inf).astype(np.float32)),
        roots,
        depths=np.array([tree.depth for tree in trees], np.int32),
        outputs=np.array([tree.output for tree in trees], np.int32),
        children=children.astype(np.uint32).ravel(),
        offsets=(np.searchsorted(columns, keys) * is_split * _BLOCK).astype(np.uint32),
        values=nodes["value"].copy(),
    )


@generic
def _stage(source: Matrix | Page, first: int, count: int, inputs: Inputs, block: F32) -> None:
    """A page gives each bin's least value, which goes the way of the whole bin at its cuts."""
    raise NotImplementedError


@case(_stage, Dense)
def _stage_dense(source: Dense, first: int, count: int, inputs: Inputs, block: F32) -> None:
    rows = source.values[first : first + count]
    for column in range(len(inputs.features)):
        feature, when_missing = unsigned(inputs.features[column]), inputs.when_missing[column]
        staged = block[column * _BLOCK :]
        for row in range(count):
            value = rows[row, feature]
            staged[row] = value if value == value else when_missing


@case(_stage, DensePage)
def _stage_bins(source: DensePage, first: int, count: int, inputs: Inputs, block: F32) -> None:
    for column in range(len(inputs.features)):
        feature, when_missing = inputs.features[column], inputs.when_missing[column]
        edges = source.cuts.edges[source.cuts.starts[feature] : source.cuts.starts[feature + 1]]
        codes, staged = source.by_column[feature, first : first + count], block[column * _BLOCK :]
        for row in range(count):
            staged[row] = edges[codes[row]] if codes[row] < len(edges) - 1 else when_missing


@inline
def _stage_missing(count: int, inputs: Inputs, block: F32) -> None:
    for column in range(len(inputs.features)):
        staged, when_missing = block[column * _BLOCK :], inputs.when_missing[column]
        for row in range(count):
            staged[row] = when_missing


@inline
def _stage_value(row: int, feature: int, value: float, inputs: Inputs, block: F32) -> None:
    column = lower_bound(inputs.features, 0, len(inputs.features), feature)
    while column < len(inputs.features) and inputs.features[column] == feature:
        block[column * _BLOCK + row] = value
        column += 1


@case(_stage, Sparse)
def _stage_sparse(source: Sparse, first: int, count: int, inputs: Inputs, block: F32) -> None:
    _stage_missing(count, inputs, block)
    for row in range(count):
        for place in range(source.starts[first + row], source.starts[first + row + 1]):
            _stage_value(row, source.features[place], source.values[place], inputs, block)


@case(_stage, SparsePage)
def _stage_slots(source: SparsePage, first: int, count: int, inputs: Inputs, block: F32) -> None:
    _stage_missing(count, inputs, block)
    starts = source.cuts.starts
    for row in range(count):
        for place in range(source.row_starts[first + row], source.row_starts[first + row + 1]):
            slot = signed(source.slots[place])
            feature = lower_bound(starts, 0, len(starts), slot + 1) - 1
            _stage_value(row, feature, source.cuts.edges[slot], inputs, block)


@inline
def _walk(plan: Plan, tree: int, block: F32, places: U32) -> None:
    for row in range(len(places)):
        places[row] = plan.roots[tree]
    for _ in range(plan.depths[tree]):
        for row in range(len(places)):
            node = places[row]
            goes_right = block[unsigned(plan.offsets[node] + row)] >= plan.values[node]
            places[row] = plan.children[unsigned(2 * signed(node) + goes_right)]


@parallel
def _add_blocks(
    task: int,
    worker: int,
    tasks: int,
    source: Matrix | Page,
    plan: Plan,
    blocks: F32,
    nodes: U32,
    margins: F32,
) -> None:
    start, stop = span(task, tasks, len(margins))
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        places, block_margins = nodes[worker, :count], margins[first : first + count]
        _stage(source, first, count, plan.inputs, blocks[worker])
        for tree in range(len(plan.roots)):
            _walk(plan, tree, blocks[worker], places)
            output = unsigned(plan.outputs[tree])
            for row in range(count):
                block_margins[row, output] += plan.values[places[row]]


def add_trees(team: Team, source: Matrix | Page, plan: Plan, margins: F32) -> None:
    """Add leaves to `margins` in float32, tree by tree, exactly as training did."""
    blocks = np.empty((size(team), (len(plan.inputs.features) + 1) * _BLOCK), np.float32)
    nodes = np.empty((size(team), 2 * _BLOCK), np.uint32)
    least = max(_BLOCK, _STEPS_PER_TASK // (1 + len(plan.roots)))
    tasks = tasks_for(team, len(margins), least)
    _add_blocks(team, tasks, tasks, source, plan, blocks, nodes, margins)
