"""What `train` and `cv` offer beyond XGBoost's: folds, stages, a time limit and a progress bar."""

import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

import hornbeam as hb
from hornbeam.callback import ProgressBar
from tests.models import trees
from tests.samples import generated, params_for


def test_cv_returns_the_models_that_its_scores_came_from(matrix, rows):
    X, y = rows
    result = hb.cv({}, matrix, 99, early_stopping_rounds=3, return_folds=True)
    assert result.scores.equals(hb.cv({}, matrix, 99, early_stopping_rounds=3))
    errors = []
    for model, tested in zip(result.models, result.test_rows, strict=True):
        assert model.num_boosted_rounds() == len(result.scores) == model.best_iteration + 1
        others = matrix.slice(np.setdiff1d(np.arange(len(y)), tested))
        assert trees(model) == trees(hb.train({}, others, len(result.scores)))
        np.testing.assert_array_equal(result.predictions[tested], model.inplace_predict(X[tested]))
        errors.append(np.sqrt(np.mean((result.predictions - y)[tested] ** 2)))
    assert np.mean(errors) == pytest.approx(result.scores["test-rmse-mean"].iloc[-1], 1e-5)


def test_rows_that_no_fold_tests_get_nan(matrix):
    predictions = hb.cv({}, matrix, 2, folds=TimeSeriesSplit(2), return_folds=True).predictions
    assert np.isnan(predictions).tolist() == [True] * 60 + [False] * 120


def test_repeated_folds_are_averaged(matrix, rows):
    folds = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    _, models, test_rows, predictions = hb.cv({}, matrix, 2, folds=folds, return_folds=True)
    own = [model for model, tested in zip(models, test_rows, strict=True) if 0 in tested]
    assert predictions[0] == pytest.approx(np.mean([m.inplace_predict(rows[0][:1]) for m in own]))


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax", "rank:ndcg"])
def test_predictions_are_in_the_order_of_the_rows(objective):
    table, order = generated(objective), np.random.default_rng(0).permutation(600)
    folds = [(order[:300], order[300:]), (order[300:], order[:300])]
    result = hb.cv(params_for(objective), table.matrix(hb), 2, folds=folds, return_folds=True)
    expected = result.models[1].inplace_predict(table.values[order[:300]])
    np.testing.assert_array_equal(result.predictions[order[:300]], expected)


@pytest.mark.parametrize("params", [{"rate_drop": 0.5}, {"num_parallel_tree": 2, "subsample": 0.5}])
def test_stages_are_the_predictions_of_each_range(matrix, params):
    model = hb.train(params, matrix, 4)
    expected = [model.predict(matrix, iteration_range=(0, end)) for end in range(1, 5)]
    np.testing.assert_array_equal(list(model.staged_predict(matrix)), expected)


def test_a_linear_model_has_no_stages(matrix):
    with pytest.raises(ValueError, match="no stages"):
        hb.train({"booster": "gblinear"}, matrix, 2).staged_predict(matrix)


@pytest.mark.parametrize(("limit", "rounds"), [(0.1, 1), (2.5, 3), ("99", 8)])
def test_no_round_begins_after_the_time_limit(matrix, rows, monkeypatch, limit, rounds):
    clock = SimpleNamespace(monotonic=itertools.count().__next__)  # A round takes a second.
    monkeypatch.setattr("hornbeam._api.training_loop.time", clock)
    model = hb.train({"time_limit": limit}, matrix, 8)
    assert model.save_raw() == hb.train({}, matrix, rounds).save_raw()
    assert len(hb.cv({"time_limit": limit}, matrix, 8)) == rounds
    estimator = hb.XGBRegressor(n_estimators=8, time_limit=limit).fit(*rows)
    assert estimator.get_booster().num_boosted_rounds() == rounds


def test_the_bar_takes_the_place_of_the_lines(matrix, capsys):
    hb.train({}, matrix, 4, evals=[(matrix, "[b]")], callbacks=[ProgressBar("[red]Fit")])
    printed = capsys.readouterr()
    assert printed.out == ""
    assert all(part in printed.err for part in ("[red]Fit", "4/4", "[b] rmse "))


def test_one_bar_serves_cv_and_estimators(matrix, rows, capsys):
    bar = ProgressBar()
    hb.cv({}, matrix, 3, callbacks=[bar])
    model = hb.XGBRegressor(n_estimators=5, callbacks=[bar]).fit(*rows)
    clone(pickle.loads(pickle.dumps(model))).set_params(n_estimators=6).fit(*rows)
    shown = capsys.readouterr().err
    assert all(count in shown for count in ("3/3", "5/5", "6/6"))


def test_a_failure_gives_the_cursor_back(matrix, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with pytest.raises(ZeroDivisionError):
        hb.train({}, matrix, obj=lambda *_: 1 / 0, callbacks=[ProgressBar()])
    shown = capsys.readouterr().err
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
