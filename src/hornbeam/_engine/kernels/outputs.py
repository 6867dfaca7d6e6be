"""The kinds of output that prediction can write, once rows have reached their leaves."""

from typing import NamedTuple

from hornbeam._engine.arrays import F32, F64, I32, I64, U32
from hornbeam._engine.kernels.flat_forest import FlatForest
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic


class MarginOutput(NamedTuple):
    """Margins, to which leaf values are added in float32, tree by tree, as in training."""

    out: F32


class LeafOutput(NamedTuple):
    """Each row's leaf number in each tree, as rows by trees."""

    out: I32


class SaabasOutput(NamedTuple):
    """Approximate contributions: each split's feature gets the change in the mean leaf value."""

    out: F32  # (rows, outputs, features + 1)
    parents: I64
    means: F64


OutputKind = MarginOutput | LeafOutput | SaabasOutput


@generic
def collect(result: OutputKind, forest: FlatForest, tree: int, first: int, places: U32) -> None:
    """Write one tree's output for the rows from `first` on, whose leaves are `places`."""
    raise NotImplementedError


@case(collect, MarginOutput)
def _add_values(
    result: MarginOutput, forest: FlatForest, tree: int, first: int, places: U32
) -> None:
    margins = result.out[first : first + len(places)]
    for lane in range(forest.leaves.shape[1]):
        output = unsigned(forest.outputs[tree] + lane)
        for row in range(len(places)):
            margins[row, output] += forest.leaves[places[row], lane]


@case(collect, LeafOutput)
def _write_leaves(
    result: LeafOutput, forest: FlatForest, tree: int, first: int, places: U32
) -> None:
    for row in range(len(places)):
        result.out[first + row, tree] = places[row] - forest.roots[tree]


@case(collect, SaabasOutput)
def _add_contributions(
    result: SaabasOutput, forest: FlatForest, tree: int, first: int, places: U32
) -> None:
    for row in range(len(places)):
        node = signed(places[row])
        while node != forest.roots[tree]:
            parent = result.parents[node]
            feature = forest.inputs.features[forest.offsets[parent] // BLOCK]
            for lane in range(forest.leaves.shape[1]):
                change = result.means[node, lane] - result.means[parent, lane]
                result.out[first + row, forest.outputs[tree] + lane, feature] += change
            node = parent
