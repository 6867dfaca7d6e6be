import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.model_selection import GroupKFold, KFold

import hornbeam as hb
from hornbeam.training import mkgroupfold, mknfold

# Stumps from the exact method are the same in both libraries, so only the folds can differ.
STUMPS = {"tree_method": "exact", "max_depth": 1, "nthread": 1}
SIZES = [10, 20, 30, 15, 25, 35, 45]


def worst(predictions, matrix):
    return "worst", float(np.abs(predictions - matrix.get_label()).max())


def squared_error(margins, matrix):
    return margins - matrix.get_label(), np.ones_like(margins)


def doubling(dtrain, dtest, params):
    dtest.set_label(2 * dtest.get_label())
    return dtrain, dtest, params | {"eta": 0.9}


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"nfold": 4, "seed": 7},
        {"shuffle": False, "metrics": "mae"},
        {"stratified": True, "seed": 2, "metrics": ["mae", "rmse"]},
        {"folds": KFold(2)},
        {"folds": [(range(100), range(100, 180)), (range(50, 180), range(50))]},
        {"custom_metric": worst, "obj": squared_error},
        {"fpreproc": doubling},
        {"early_stopping_rounds": 2, "maximize": True},
    ],
    ids=lambda arguments: "-".join(arguments),
)
def test_the_table_is_xgboosts(rows, arguments):
    X, y = rows[0], np.digitize(rows[1], [-1, 1])
    params = STUMPS | {"base_score": 1}
    ours, theirs = (m.cv(params, m.DMatrix(X, y), 5, **arguments) for m in (hb, xgboost))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)


def test_printed_lines_are_xgboosts(rows, capsys):
    def printed(module):
        module.cv(STUMPS, module.DMatrix(*rows), 4, verbose_eval=2)
        return [line.split("\t") for line in capsys.readouterr().out.splitlines()]

    assert printed(hb) == printed(xgboost)


def test_early_stopping_ends_the_table_at_the_best_round(matrix):
    full = hb.cv({"eta": 0.5}, matrix, 12, as_pandas=False)
    best = np.argmin(full["test-rmse-mean"])
    stopped = hb.cv({"eta": 0.5}, matrix, 12, as_pandas=False, early_stopping_rounds=3)
    assert 0 < best < 8
    assert stopped == {name: scores[: best + 1] for name, scores in full.items()}


@pytest.mark.parametrize(
    "params", [{"eval_metric": ["mae", "rmse"]}, [("eval_metric", "mae"), ("eval_metric", "rmse")]]
)
def test_metrics_come_from_the_parameters_unless_named(matrix, params):
    assert list(hb.cv(params, matrix, 1))[:4:2] == ["train-mae-mean", "train-rmse-mean"]
    assert list(hb.cv(params, matrix, 1, metrics="mape"))[::2] == [
        "train-mape-mean",
        "test-mape-mean",
    ]


def test_callbacks_reach_every_fold_and_may_stop(matrix):
    class Watch(hb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            self.folds, self.scores = model.cvfolds, evals_log["test"]["rmse"]
            return epoch == 2

    watch = Watch()
    table = hb.cv({}, matrix, 9, callbacks=[watch, hb.callback.LearningRateScheduler([0] * 9)])
    assert watch.scores == list(zip(table["test-rmse-mean"], table["test-rmse-std"], strict=True))
    assert len(set(watch.scores)) == 1
    assert [fold.num_boosted_rounds() for fold in watch.folds] == [3, 3, 3]


def test_the_global_generator_is_left_alone(matrix):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    hb.cv({}, matrix, 1, seed=5)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def ranked(module, rows, **more):
    """Each row's label is the number of its query."""
    return module.DMatrix(rows[0], np.repeat(range(7), SIZES), group=SIZES, **more)


def test_query_groups_fall_into_xgboosts_folds(rows):
    ours, theirs = (
        m.training.mknfold(dall=ranked(m, rows), nfold=3, param={}, seed=4) for m in (hb, xgboost)
    )
    for our, their in zip(ours, theirs, strict=True):
        assert our.dtest.get_label().tolist() == their.dtest.get_label().tolist()
        assert our.dtrain.get_group().tolist() == their.dtrain.get_group().tolist()


@pytest.mark.parametrize(
    "make",
    [
        lambda **given: mknfold(seed=0, **given),
        lambda **given: mknfold(seed=0, folds=GroupKFold(3), **given),
        lambda **given: mkgroupfold(shuffle=False, **given),
    ],
)
def test_queries_stay_whole_and_keep_their_weights(rows, make):
    folds = make(dall=ranked(hb, rows, weight=np.arange(7) + 1), nfold=3, param={})
    assert sum(fold.dtest.num_row() for fold in folds) == 180
    for part in (part for fold in folds for part in (fold.dtrain, fold.dtest)):
        queries = part.get_label()[part.get_uint_info("group_ptr")[:-1]].astype(int)
        assert part.get_group().tolist() == [SIZES[query] for query in queries]
        assert part.get_weight().tolist() == (queries + 1).tolist()


def test_ranking_cross_validates(rows):
    matrix = hb.DMatrix(rows[0], rows[1] > 0, group=SIZES)
    table = hb.cv({"objective": "rank:ndcg", "eval_metric": "ndcg@5-"}, matrix, 3)
    assert table["test-ndcg@5--mean"].iloc[-1] > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nfold": 1}, "nfold must be from 2"),
        ({"nfold": 181}, "180 rows"),
        ({"folds": 3}, "goes in nfold"),
        ({"folds": iter([])}, "folds is empty"),
        ({"folds": [([0, 1], [])]}, "neither one empty"),
        ({"folds": [([0, 1], [180])]}, "from 0 to 179"),
        ({"callbacks": [hb.callback.EarlyStopping(rounds=1, save_best=True)]}, "one model"),
        ({"callbacks": [hb.callback.TrainingCheckPoint(".")]}, "one model"),
    ],
)
def test_mistakes_are_named(matrix, arguments, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        hb.cv({}, matrix, 1, **arguments)


def test_a_quantile_matrix_is_refused(rows):
    with pytest.raises(ValueError, match="needs a DMatrix"):
        hb.cv({}, hb.QuantileDMatrix(*rows), 1)
