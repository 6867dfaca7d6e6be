"""A batch of nodes as one message: a record for each, sent to the GPU and then read back.

A node's rows are a run in one of two lists, by the parity of its depth. Its children share the same
run in the other list, the left one from the front and the right one from the back.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U8, Array
from hornbeam._engine.kernels.nodes import NODE, Nodes
from hornbeam._engine.runtime.jit import inline


class BatchRecords(NamedTuple):
    """The fields of a batch's records. Even places hold left children, or the root."""

    nodes: Nodes
    splits: Array  # The parent's record.
    split_bins: U8
    runs: I64  # Where the parent's rows start and stop.
    counts: I64  # Of the node's own rows, which partitioning adds up.


def record_type(outputs: int, bin_bytes: int) -> np.dtype[np.void]:
    fields = [
        ("info", NODE),
        ("sums", np.int64, (outputs, 2)),
        ("left_sums", np.int64, (outputs, 2)),
        ("bounds", np.float64, (outputs, 2)),
        ("right_bins", np.uint8, (bin_bytes,)),
        ("splits", NODE),
        ("split_bins", np.uint8, (bin_bytes,)),
        ("runs", np.int64, (2,)),
        ("counts", np.int64),
    ]
    return np.dtype(fields, align=True)


def batch_records(records: Array) -> BatchRecords:
    nodes = Nodes._make(records[name] for name in Nodes._fields)
    return BatchRecords(nodes, *(records[name] for name in BatchRecords._fields[1:]))


@inline
def first_row_of(records: BatchRecords, place: int) -> int:
    return int(
        records.runs[place, 1] - records.counts[place] if place % 2 else records.runs[place, 0]
    )


@inline
def overlap(before: int, count: int, share: tuple[int, int]) -> tuple[int, int]:
    """The part of a run that falls in a block's share of all runs, laid end to end."""
    return max(share[0] - before, 0), min(share[1] - before, count)
