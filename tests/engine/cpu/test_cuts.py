import numpy as np
import pytest

import hornbeam
from tests.models import assert_close, trees
from tests.samples import Table, generated


def edges_of(column, max_bin, weight=None):
    matrix = hornbeam.QuantileDMatrix(column[:, None], weight=weight, max_bin=max_bin, nthread=1)
    return matrix.get_quantile_cut()[1]


def shares(column, edges, weight=None):
    masses = np.bincount(np.searchsorted(edges, column, side="right") - 1, weight)
    return masses / masses.sum()


@pytest.mark.parametrize("rows", [5000, 400_000])
@pytest.mark.parametrize("is_weighted", [False, True], ids=["unweighted", "weighted"])
def test_bins_hold_equal_shares_of_the_weight(rows, is_weighted):
    column = np.random.default_rng(0).normal(size=rows).astype(np.float32)
    weight = np.exp(column) if is_weighted else None
    found = shares(column, edges_of(column, 16, weight), weight)
    assert found == pytest.approx([1 / 16] * 16, rel=0.1)


def test_a_common_value_leaves_the_other_bins_to_the_rest():
    column = np.append(np.zeros(9000), np.linspace(1, 2, 1000)).astype(np.float32)
    assert shares(column, edges_of(column, 11)) == pytest.approx([0.9] + [0.01] * 10, rel=0.1)


def test_a_rare_value_of_a_feature_with_few_gets_its_own_bin():
    column = np.zeros(400_000, np.float32)
    column[[5, 200_001, 399_999]] = 1, 2, 3
    assert edges_of(column, 256)[1:-1].tolist() == [1, 2, 3]


@pytest.mark.parametrize("max_bin", [2, 17, 256, 257, 65_536])
def test_a_feature_with_many_values_gets_max_bin_bins(max_bin):
    edges = edges_of(np.arange(70_000, dtype=np.float32), max_bin)
    assert len(edges) == max_bin + 1
    assert (np.diff(edges) > 0).all()


@pytest.mark.parametrize("count", [255, 256, 257, 65_535, 65_536])
def test_the_last_of_max_bin_values_is_told_from_its_neighbour_and_from_missing(count):
    column = np.append(np.arange(count), np.nan)
    table = Table(column[:, None], label=np.append(np.zeros(count - 1), [1, -1]))
    fitted = table.fitted(hornbeam, {"max_bin": count, "eta": 1, "lambda": 0, "max_depth": 2}, 1)
    assert_close(fitted, table.label)


def test_thresholds_are_bin_edges():
    table = generated()
    quantised = hornbeam.QuantileDMatrix(table.values, table.label, max_bin=8)
    starts, edges = quantised.get_quantile_cut()
    for tree in trees(table.train(hornbeam, {"max_bin": 8})):
        for node in np.flatnonzero(np.array(tree["left_children"]) > 0):
            feature, threshold = tree["split_indices"][node], tree["split_conditions"][node]
            assert np.float32(threshold) in edges[starts[feature] : starts[feature + 1]]


@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("max_bin", [16, 256, 1000])
def test_a_quantile_matrix_trains_and_predicts_as_a_plain_one(is_sparse, max_bin):
    table = generated(rows=3000, missing=0.3, weighted=True)
    table, params = table.sparse() if is_sparse else table, {"max_bin": max_bin, "nthread": 1}
    quantised = hornbeam.QuantileDMatrix(table.values, **table.info, max_bin=max_bin)
    model = hornbeam.train(params, quantised, 5)
    assert model.save_raw() == table.train(hornbeam, params).save_raw()
    assert np.array_equal(model.predict(quantised), model.predict(table.matrix(hornbeam)))


def test_new_rows_binned_by_reference_get_the_predictions_of_their_values():
    table, fresh = generated(missing=0.1), 3 * generated(missing=0.1, seed=1).values
    reference = hornbeam.QuantileDMatrix(table.values, table.label, max_bin=32)
    model = hornbeam.train({"max_bin": 32, "nthread": 1}, reference, 10)
    binned = hornbeam.QuantileDMatrix(fresh, max_bin=32, ref=reference)
    assert np.array_equal(model.predict(binned), model.inplace_predict(fresh))


@pytest.mark.parametrize(
    ("params", "named"), [({"max_bin": 64}, "max_bin"), ({"tree_method": "exact"}, "exact")]
)
def test_a_quantile_matrix_refuses_what_needs_the_values_again(params, named):
    table = generated()
    quantised = hornbeam.QuantileDMatrix(table.values, table.label, max_bin=32)
    with pytest.raises(ValueError, match=named):
        hornbeam.train(params, quantised, 1)
