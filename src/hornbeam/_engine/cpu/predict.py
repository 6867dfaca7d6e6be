"""Taking rows to their leaves.

A staged block of rows moves through a tree a level at a time, without a branch, so that the
processor overlaps many rows' loads. A sink then takes what its caller wants from the leaves.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32
from hornbeam._engine.cpu.plan import Plan, is_in_set
from hornbeam._engine.cpu.staging import BLOCK, stage
from hornbeam._engine.data.layouts import Matrix, Page, shape_of
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline
from hornbeam._engine.runtime.team import Team, parallel, size, span, tasks_for

_STEPS_PER_TASK = 20_000


class Margins(NamedTuple):
    """Adds the leaves' values in float32, tree by tree, exactly as training did."""

    out: F32


class Leaves(NamedTuple):
    """Notes each leaf's number within its tree, as rows by trees."""

    out: I32


class Steps(NamedTuple):
    """Credits each split's feature with the change in the mean leaf that a row's turn makes."""

    out: F32  # (rows, outputs, features + 1)
    parents: I64
    means: F64


Sink = Margins | Leaves | Steps


@generic
def _collect(sink: Sink, plan: Plan, tree: int, first: int, places: U32) -> None:
    raise NotImplementedError


@case(_collect, Margins)
def _add_values(sink: Margins, plan: Plan, tree: int, first: int, places: U32) -> None:
    margins = sink.out[first : first + len(places)]
    for lane in range(plan.leaves.shape[1]):
        output = unsigned(plan.outputs[tree] + lane)
        for row in range(len(places)):
            margins[row, output] += plan.leaves[places[row], lane]


@case(_collect, Leaves)
def _note_leaves(sink: Leaves, plan: Plan, tree: int, first: int, places: U32) -> None:
    for row in range(len(places)):
        sink.out[first + row, tree] = places[row] - plan.roots[tree]


@case(_collect, Steps)
def _credit_steps(sink: Steps, plan: Plan, tree: int, first: int, places: U32) -> None:
    for row in range(len(places)):
        node = signed(places[row])
        while node != plan.roots[tree]:
            parent = sink.parents[node]
            feature = plan.inputs.features[plan.offsets[parent] // BLOCK]
            for lane in range(plan.leaves.shape[1]):
                change = sink.means[node, lane] - sink.means[parent, lane]
                sink.out[first + row, plan.outputs[tree] + lane, feature] += change
            node = parent


@inline
def _walk(plan: Plan, tree: int, block: F32, places: U32) -> None:
    for row in range(len(places)):
        places[row] = plan.roots[tree]
    has_sets = plan.sets.in_tree[tree]
    for _ in range(plan.depths[tree]):
        for row in range(len(places)):
            node = places[row]
            value = block[unsigned(plan.offsets[node] + row)]
            goes_right = value >= plan.thresholds[node]
            if has_sets:
                goes_right |= is_in_set(plan.sets, signed(node), value)
            places[row] = plan.children[unsigned(2 * signed(node) + goes_right)]


@parallel
def _walk_blocks(
    task: int,
    worker: int,
    tasks: int,
    source: Matrix | Page,
    plan: Plan,
    blocks: F32,
    nodes: U32,
    sink: Sink,
) -> None:
    start, stop = span(task, tasks, len(sink.out))
    for first in range(start, stop, BLOCK):
        places = nodes[worker, : min(BLOCK, stop - first)]
        stage(source, first, len(places), plan.inputs, blocks[worker])
        for tree in range(len(plan.roots)):
            _walk(plan, tree, blocks[worker], places)
            _collect(sink, plan, tree, first, places)


def blocks_for(team: Team, plan: Plan) -> F32:
    """A block for each worker. A leaf reads the first column, even in a model that has none."""
    return np.empty((size(team), (len(plan.inputs.features) + 1) * BLOCK), np.float32)


def walk_trees(team: Team, source: Matrix | Page, plan: Plan, sink: Sink) -> None:
    nodes = np.empty((size(team), 2 * BLOCK), np.uint32)
    least = max(BLOCK, _STEPS_PER_TASK // (1 + len(plan.roots)))
    tasks = tasks_for(team, shape_of(source)[0], least)
    _walk_blocks(team, tasks, tasks, source, plan, blocks_for(team, plan), nodes, sink)
