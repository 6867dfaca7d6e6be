"""Every row goes to one worker, in order, and so does every query."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hornbeam._distributed.partitions import Partitioning, QuerySummary, concatenate_slices

CUTS = st.lists(st.integers(0, 400), max_size=6).map(sorted)
WORKERS = st.integers(1, 9)


def shards(fields, workers):
    """For each field, each worker's values."""
    sizes = {name: list(map(len, parts)) for name, parts in fields.items()}
    partitioning = Partitioning(sizes, list(map(QuerySummary.of, fields.get("qid", []))))
    found = {name: [] for name in fields}
    for rank in range(workers):
        for name, slices in partitioning.slices(rank, workers).items():
            parts = [fields[name][each.partition] for each in slices]
            found[name].append(concatenate_slices(slices, parts))
    return found


@given(st.integers(0, 300), CUTS, CUTS, WORKERS)
def test_fields_whose_partitions_differ_line_up_in_equal_shards(rows, cuts, other_cuts, workers):
    values = np.arange(rows)
    found = shards({"data": np.split(values, cuts), "label": np.split(values, other_cuts)}, workers)
    assert_array_equal(np.concatenate(found["data"]), values)
    assert list(map(list, found["label"])) == list(map(list, found["data"]))
    assert np.ptp(list(map(len, found["data"]))) <= 1


@given(st.lists(st.integers(1, 6), min_size=1, max_size=150), CUTS, CUTS, WORKERS)
def test_a_query_goes_whole_to_one_worker_with_its_weight(sizes, cuts, other_cuts, workers):
    queries = np.arange(len(sizes))
    ids = np.split(np.repeat(queries, sizes), cuts)
    found = shards({"data": ids, "qid": ids, "weight": np.split(queries, other_cuts)}, workers)
    assert_array_equal(np.concatenate(found["data"]), np.concatenate(ids))
    assert_array_equal(np.concatenate(found["weight"]), queries)
    for own_ids, weights in zip(found["qid"], found["weight"], strict=True):
        assert_array_equal(np.unique(own_ids), weights)
