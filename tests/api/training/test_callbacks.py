import pickle

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose

import hornbeam as hb
from hornbeam.callback import (
    CallbackContainer,
    EarlyStopping,
    EvaluationMonitor,
    LearningRateScheduler,
    TrainingCallback,
    TrainingCheckPoint,
)

STUMPS = {"tree_method": "exact", "max_depth": 1, "nthread": 1}


def scripted(rows, scores, name="loss", module=hb, **arguments):
    """Train while a custom metric gives these scores in turn."""
    matrix, left = module.DMatrix(*rows), iter(scores)
    return module.train(
        STUMPS,
        matrix,
        len(scores),
        evals=[(matrix, "v")],
        custom_metric=lambda *_: (name, next(left)),
        **{"verbose_eval": False} | arguments,
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"min_delta": 0.6}, {"maximize": True}, {"save_best": True}, {"metric_name": "rmse"}],
    ids=str,
)
@pytest.mark.parametrize("earlier", [0, 2])
def test_early_stopping_is_xgboosts(rows, options, earlier):
    def outcome(module):
        start = scripted(rows, [0] * earlier, module=module) if earlier else None
        stop = module.callback.EarlyStopping(rounds=2, **options)
        scores = [5, 4, 4, 3.5, 3, 3, 3.25, 1]
        model = scripted(rows, scores, module=module, callbacks=[stop], xgb_model=start)
        [history], [bests] = stop.stopping_history["v"].values(), stop.best_scores["v"].values()
        counts = model.num_boosted_rounds(), stop.current_rounds, stop.starting_round
        return [model.best_iteration, model.best_score, *counts, *history, *bests]

    assert outcome(hb) == pytest.approx(outcome(xgboost), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "best"),
    [
        *((name, 1) for name in ("auc", "ndcg@3-", "ndcg_score", "precision_at_5", "map5")),
        *((name, 2) for name in ("rmse", "mape", "mape_mine", "prediction_error", "f1")),
    ],
)
def test_the_direction_follows_from_the_name(rows, name, best):
    assert scripted(rows, [2, 3, 1], name, early_stopping_rounds=5).best_iteration == best


def test_nan_is_never_the_best_score(rows):
    assert scripted(rows, [np.nan, 2, np.nan, 3], early_stopping_rounds=5).best_iteration == 1


def test_one_early_stopping_object_serves_several_runs(rows):
    stop = EarlyStopping(rounds=2)
    scripted(rows, [1, 2, 3, 4], callbacks=[stop])
    assert scripted(rows, [9, 8, 7, 8], callbacks=[stop]).best_iteration == 2


def test_early_stopping_watches_the_named_data(rows, matrix):
    evals = [(hb.DMatrix(rows[0], -rows[1]), "up-side down"), (matrix, "train")]
    stop = EarlyStopping(rounds=1, data_name="up-side down")
    assert hb.train({}, matrix, 5, evals=evals, callbacks=[stop]).num_boosted_rounds() == 2


def test_a_custom_metric_replaces_the_built_in_one_of_its_name(rows):
    log = {}
    scripted(rows, [7, 8], "rmse", evals_result=log)
    assert log == {"v": {"rmse": [7, 8]}}


def test_the_monitor_prints_the_round_that_stops(rows, capsys):
    lines = []
    monitors = [EvaluationMonitor(period=9, logger=lines.append), EvaluationMonitor(rank=1)]
    scripted(rows, [1, 2, 3, 4], callbacks=[EarlyStopping(rounds=2), *monitors])
    assert [(line[:3], line.split("\t")[-1]) for line in lines] == [
        ("[0]", "v-loss:1.00000\n"),
        ("[2]", "v-loss:3.00000\n"),
    ]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("rates", [[0.9, 0.1, 0.5], lambda epoch: 1 / (epoch + 2)])
def test_learning_rates_change_when_xgboosts_do(rows, rates):
    ours, theirs = (
        scripted(rows, [0] * 3, module=m, callbacks=[m.callback.LearningRateScheduler(rates)])
        for m in (hb, xgboost)
    )
    assert_allclose(ours.inplace_predict(rows[0]), theirs.inplace_predict(rows[0]), atol=1e-5)


@pytest.mark.parametrize("as_pickle", [False, True])
@pytest.mark.parametrize(("interval", "earlier"), [(1, 0), (3, 0), (3, 2)])
def test_checkpoints_have_xgboosts_names_and_rounds(rows, tmp_path, as_pickle, interval, earlier):
    def saved(module):
        (folder := tmp_path / module.__name__).mkdir()
        start = scripted(rows, [0] * earlier, module=module) if earlier else None
        point = module.callback.TrainingCheckPoint(folder, "v1.0", as_pickle, interval)
        scripted(rows, [0] * 8, module=module, callbacks=[point], xgb_model=start)
        load = pickle.loads if as_pickle else lambda raw: module.Booster(model_file=bytearray(raw))
        return {
            path.name: load(path.read_bytes()).num_boosted_rounds() for path in folder.iterdir()
        }

    assert saved(hb) == saved(xgboost) != {}


def test_a_run_resumed_from_its_checkpoint_ends_with_the_same_bytes(matrix, tmp_path):
    params = {"subsample": 0.5, "colsample_bynode": 0.5, "seed": 3}
    whole = hb.train(
        params, matrix, 6, callbacks=[TrainingCheckPoint(tmp_path / "new", interval=3)]
    )
    resumed = hb.train(params, matrix, 2, xgb_model=tmp_path / "new" / "model_3.ubj")
    assert resumed.save_raw() == whole.save_raw()


def test_hooks_run_once_each_and_in_order(matrix):
    class Log(TrainingCallback):
        def __init__(self):
            self.calls = []

        def before_training(self, model):
            self.calls.append("start")
            return model

        def before_iteration(self, model, epoch, evals_log):
            self.calls.append(("before", epoch))
            return epoch == 1

        def after_iteration(self, model, epoch, evals_log):
            self.calls.append(("after", epoch))

        def after_training(self, model):
            self.calls.append("end")
            return model

    log = Log()
    assert hb.train({}, matrix, 5, callbacks=[log, log]).num_boosted_rounds() == 1
    assert log.calls == ["start", ("before", 0), ("after", 0), ("before", 1), "end"]


def test_the_container_serves_a_users_own_loop(matrix):
    evals, log = [(matrix, "train")], {}
    container = CallbackContainer([EarlyStopping(rounds=9)])
    booster = container.before_training(hb.Booster({}, [matrix]))
    for epoch in range(3):
        assert not container.before_iteration(booster, epoch, matrix, evals)
        booster.update(matrix, epoch)
        assert not container.after_iteration(booster, epoch, matrix, evals)
    trained = hb.train({}, matrix, 3, evals=evals, evals_result=log, early_stopping_rounds=9)
    assert container.history == log
    assert container.after_training(booster).save_raw() == trained.save_raw()


def test_a_watchlist_by_position_still_works(matrix, capsys):
    with pytest.warns(FutureWarning, match="evals") as caught:
        hb.train({}, matrix, 1, [(matrix, "watched")])
    assert caught[0].filename == __file__
    assert "watched-rmse" in capsys.readouterr().out


class Forgetful(TrainingCallback):
    def after_training(self, model):
        pass


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"callbacks": [print]}, "instance of TrainingCallback"),
        ({"callbacks": [Forgetful()]}, "Forgetful.after_training must return the model"),
        ({"callbacks": [EarlyStopping(rounds=1, data_name="x")]}, "'x' is not among the evals"),
        ({"callbacks": [EarlyStopping(rounds=1, metric_name="x")]}, "'x' is not among the metrics"),
        ({"callbacks": [LearningRateScheduler([0.1])]}, "has 1 rates"),
        ({"custom_metric": "auc"}, "eval_metric"),
        ({"early_stopping_rounds": 1, "evals": None}, "validation data"),
        ({"early_stopping_rounds": -1}, "1 or more"),
        ({"num_boost_round": -1}, "num_boost_round.* from 0 up"),
        ({"num_boost_round": 2.0}, "must be an integer"),
    ],
)
def test_mistakes_are_named(matrix, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hb.train({}, matrix, **{"evals": [(matrix, "v")], "verbose_eval": False} | arguments)


def test_save_best_is_refused_for_a_linear_model_before_training(matrix):
    stop = EarlyStopping(rounds=1, save_best=True)
    with pytest.raises(ValueError, match="gblinear"):
        hb.train({"booster": "gblinear"}, matrix, evals=[(matrix, "v")], callbacks=[stop])
    assert not stop.stopping_history


def test_binned_evaluation_data_needs_the_training_bins(rows):
    dtrain, (X, y), log = hb.QuantileDMatrix(*rows), (rows[0] / 2, rows[1]), {}
    evals = [(hb.QuantileDMatrix(X, y, ref=dtrain), "binned"), (hb.DMatrix(X, y), "plain")]
    hb.train({}, dtrain, 2, evals=evals, evals_result=log)
    assert log["binned"] == log["plain"]
    with pytest.raises(ValueError, match="training matrix as ref"):
        hb.train({}, dtrain, 2, evals=[(hb.QuantileDMatrix(X, y), "own")])
