import numpy as np
import pytest
import scipy.sparse

import hornbeam
from tests.models import assert_close, features_used, leaf_counts, paths, trees
from tests.samples import Table, generated

both_methods = pytest.mark.parametrize("method", ["exact", "hist"])


@pytest.fixture
def exclusive_or():
    """Neither feature tells much alone, and the two together tell everything."""
    values = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    return Table(values, label=(values[:, 0] ^ values[:, 1]) + 0.1 * values[:, 0])


def test_a_weak_split_above_a_strong_one_survives_pruning(exclusive_or):
    model = exclusive_or.train(hornbeam, {"tree_method": "exact", "gamma": 5}, 1)
    root, left, right = trees(model)[0]["loss_changes"][:3]
    assert root < 5 < min(left, right)
    assert leaf_counts(model) == [4]


def test_pruning_climbs_to_the_root_where_every_split_is_weak(exclusive_or):
    with pytest.warns(UserWarning, match="gamma=50"):
        model = exclusive_or.train(hornbeam, {"tree_method": "exact", "gamma": 50}, 1)
    assert leaf_counts(model) == [1]


def test_hist_refuses_a_weak_split_at_once(exclusive_or):
    with pytest.warns(UserWarning, match="gamma=5"):
        model = exclusive_or.train(hornbeam, {"tree_method": "hist", "gamma": 5}, 1)
    assert leaf_counts(model) == [1]


@both_methods
@pytest.mark.parametrize("label_when_missing", [0, 1])
def test_missing_rows_follow_the_learned_default(method, label_when_missing):
    labels = np.tile([0, 1, label_when_missing], 10)
    table = Table(np.tile([1, 2, np.nan], 10)[:, None], label=labels)
    params = {"tree_method": method, "max_depth": 1, "eta": 1, "lambda": 0}
    assert_close(table.fitted(hornbeam, params, 1), labels)


@both_methods
@pytest.mark.parametrize("layout", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("missing", [0, 0.3, 0.95])
def test_sparse_data_gives_the_trees_of_dense_data_with_nan(method, layout, missing):
    dense = generated(rows=3000, columns=20, levels=320, missing=missing, weighted=True)
    assert (dense.values == 0).any()
    params = {"tree_method": method, "subsample": 0.8, "colsample_bynode": 0.7}
    assert trees(dense.sparse(layout).train(hornbeam, params)) == trees(
        dense.train(hornbeam, params)
    )


@both_methods
def test_a_whole_weight_counts_as_that_many_copies(method):
    table, params = generated(levels=40, missing=0.1), {"tree_method": method, "max_depth": 3}
    copies = np.random.default_rng(1).integers(0, 4, 600)
    repeated = table.rows(np.repeat(np.arange(600), copies))
    weighted = table.changed(weight=copies).train(hornbeam, params)
    assert_close(weighted.predict(repeated.matrix(hornbeam)), repeated.fitted(hornbeam, params))


@both_methods
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_labels_of_any_size_are_learned_alike(method, scale):
    table, params = generated(), {"tree_method": method}
    scaled = table.changed(label=table.label * scale)
    assert_close(scaled.fitted(hornbeam, params) / scale, table.fitted(hornbeam, params))


@both_methods
def test_one_huge_weight_leaves_the_other_rows_their_say(method):
    table = generated()
    weights = np.append(1e9, np.ones(599))
    fitted = table.changed(weight=weights).fitted(hornbeam, {"tree_method": method}, 30)
    assert np.std(fitted - table.label) < 0.25 * np.std(table.label)


@both_methods
def test_subsample_takes_that_share_of_the_rows_afresh_for_each_tree(method):
    model = generated(rows=4000).train(hornbeam, {"tree_method": method, "subsample": 0.3})
    rows = [tree["sum_hessian"][0] for tree in trees(model)]
    assert rows == pytest.approx([1200] * 5, rel=0.1)
    assert len(set(rows)) > 1


@both_methods
def test_colsample_bytree_gives_each_tree_its_own_features(method):
    params = {"tree_method": method, "colsample_bytree": 0.3}
    used = [features_used(tree) for tree in trees(generated(columns=10).train(hornbeam, params, 8))]
    assert max(map(len, used)) == 3
    assert len(set.union(*used)) > 6


@both_methods
@pytest.mark.parametrize(("name", "is_shared"), [("bylevel", True), ("bynode", False)])
def test_the_nodes_of_a_level_share_a_sample_only_under_bylevel(method, name, is_shared):
    params = {"tree_method": method, f"colsample_{name}": 0.1, "max_depth": 3}
    grown = trees(generated(columns=10).train(hornbeam, params))
    last_levels = [{path[2] for path in paths(tree) if len(path) == 3} for tree in grown]
    assert (max(map(len, last_levels)) == 1) == is_shared
    assert max(len(features_used(tree)) for tree in grown) > 1


def test_max_leaves_and_max_depth_both_bound_a_tree():
    table, params = generated(), {"grow_policy": "lossguide", "max_leaves": 12}
    free, bounded = (table.train(hornbeam, params | {"max_depth": depth}) for depth in (0, 4))
    assert leaf_counts(free) == [12] * 5
    assert max(len(path) for tree in trees(free) for path in paths(tree)) > 4
    assert max(len(path) for tree in trees(bounded) for path in paths(tree)) == 4


@pytest.mark.parametrize(
    "extra",
    [
        {"max_leaves": 2},
        {"max_leaves": 700},
        {"max_leaves": 0, "max_depth": 5, "gamma": 0.5},
        {"subsample": 0.7, "colsample_bylevel": 0.8, "colsample_bynode": 0.6},
        {"monotone_constraints": (1, 0, -1), "interaction_constraints": [[0, 1, 2], [2, 3]]},
    ],
)
def test_splitting_leaves_ahead_of_their_turn_does_not_change_the_tree(extra):
    table = generated(rows=4000, missing=0.1)
    params = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 60} | extra
    one_at_a_time = table.train(hornbeam, params | {"max_cached_hist_node": 4})
    assert table.train(hornbeam, params).save_raw() == one_at_a_time.save_raw()
