import itertools
import re
import threading
import time

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

import hornbeam
from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto import ensemble, folds, portfolio
from hornbeam._auto.kernel_regression import KernelRegression, curves_of
from hornbeam.core import XGBoostError

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def exceptions(_):
    reason = "Folds depend on the rows' order, and so few rows are never taken for copies."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [AutoClassifier(n_jobs=1), AutoRegressor(n_jobs=1)], expected_failed_checks=exceptions
)
def test_passes_scikit_learns_check(estimator, check, set_effort):
    set_effort(folds=2, refits=1)
    check(estimator)


def test_a_raw_table_is_learned_and_the_validation_loss_is_honest(regressor, fresh):
    error = rmse(regressor, *fresh)
    assert error < 0.3 * fresh[1].std()
    assert regressor.validation_loss_ == pytest.approx(error, rel=0.2)


def test_classes_keep_their_labels(models, fresh):
    frame, amount = fresh
    assert models["binary"].predict(frame).dtype == bool
    assert models["binary"].score(frame, amount > 5) > 0.88
    assert models["classes"].classes_.tolist() == ["h", "l", "m"]
    assert models["classes"].score(frame, np.array(list("lmh"))[np.digitize(amount, [4, 6])]) > 0.8


def test_the_file_is_the_same_on_any_threads(table, regressor, tmp_path):
    regressor.save_model(tmp_path / "1")
    for threads in (2, 5):
        AutoRegressor(n_jobs=threads).fit(*table).save_model(tmp_path / "many")
        assert (tmp_path / "many").read_bytes() == (tmp_path / "1").read_bytes()
    other = AutoRegressor(random_state=1).fit(*table)
    assert other.validation_loss_ != regressor.validation_loss_


def test_rare_categories_do_not_leak_the_target():
    """Were a row's own target in its category's mean, the trees would learn nothing else."""
    x, noise = RANDOM(0).normal(size=(2, 1500))
    frame = pd.DataFrame({"x": x, "id": RANDOM(1).integers(500, size=1500).astype(str)})
    frame["id"] = "c" + frame["id"]
    model = AutoRegressor().fit(frame[:1000], (np.sin(3 * x) + noise / 2)[:1000])
    assert model.validation_loss_ > 0.48
    assert rmse(model, frame[1000:], np.sin(3 * x[1000:])) < 0.25


def test_an_effect_of_a_pair_of_categories_is_found():
    origin, goal = RANDOM(0).integers(20, size=(2, 4000))
    frame = pd.DataFrame({"from": pd.Categorical(origin), "to": pd.Categorical(goal)})
    frame["noise"] = RANDOM(1).random(4000)
    y = RANDOM(2).normal(size=(20, 20))[origin, goal]
    model = AutoRegressor().fit(frame[:3500], y[:3500])
    assert rmse(model, frame[3500:], y[3500:]) < 0.35
    assert_allclose(model.feature_importances_, [0.5, 0.5, 0], atol=0.06)


def test_a_difference_of_two_columns_is_found():
    """Trees would need a staircase of splits to follow it, and the kernel cannot see so fine."""
    X = pd.DataFrame(RANDOM(0).lognormal(size=(2000, 4)), columns=list("abcd"))
    y = RANDOM(1).random(2000) < 0.3
    X["c"] = X["a"] + np.where(y, 0, RANDOM(2).normal(0, 0.01, 2000))
    model = AutoClassifier().fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.95
    assert model.feature_importances_[[0, 2]].sum() > 0.9


@pytest.mark.parametrize("most_exact", [1000, 100], ids=["exact", "sampled centres"])
def test_a_smooth_surface_goes_to_the_kernel_model(most_exact, set_effort):
    kernel = portfolio.EFFORTS["default"].kernels[0]
    set_effort(kernels=(kernel._replace(steps=15, most_exact=most_exact, sampled_centres=250),))
    X = RANDOM(0).uniform(-1, 1, (800, 5))
    y = np.sin(3 * X[:, 0] + 2 * X[:, 1] - X[:, 2])
    model = AutoRegressor().fit(X[:500], y[:500])
    assert model.summary().loc["kernel", "weight"] > 0.8
    assert rmse(model, X[500:], y[500:]) < 0.12
    values, bias = model.shap_values(X[500:])
    assert_allclose(values.sum(axis=1) + bias, model.predict(X[500:]), atol=1e-5)
    assert abs(values[:, 3:]).mean() < 0.1 * abs(values[:, :3]).mean()


def test_the_best_effort_tries_more(table, fresh, regressor):
    model = AutoRegressor(effort="best").fit(table[0][:400], table[1][:400])
    assert set(model.summary().index) > {"smooth kernel", "deep extra trees", "leaf-wise trees"}
    assert rmse(model, *fresh) < 0.3 * fresh[1].std()


def test_the_summary_has_each_trial_and_only_those_with_weight_are_kept(regressor):
    summary = regressor.summary()
    assert list(summary) == ["rmse", "weight", "rounds"]
    assert set(summary.index) > {"trees", "additive", "extra trees", "kernel", "blend"}
    assert summary.loc["blend", "rmse"] == regressor.validation_loss_ == summary["rmse"].min()
    assert (summary["weight"] == 0).any()
    forests = summary[summary["rounds"].notna() & (summary["weight"] > 0)]
    assert len(regressor._model.ensemble.forests) == len(forests)


def test_importance_is_plotted_by_column(regressor):
    for axes in (regressor.plot_importance(), hornbeam.plot_importance(regressor)):
        names = [each.get_text() for each in axes.get_yticklabels()]
        assert (
            names == regressor.feature_names_in_[regressor.feature_importances_.argsort()].tolist()
        )
        assert sum(bar.get_width() for bar in axes.patches) == pytest.approx(100, abs=0.3)
        pyplot.close(axes.figure)
    with pytest.raises(XGBoostError, match="neither fmap nor importance_type"):
        regressor.plot_importance(importance_type="gain")


def test_progress_is_shown_only_if_asked_for(capsys):
    X, y = RANDOM(0).random((30, 2)), np.arange(30)
    AutoRegressor().fit(X, y)
    assert capsys.readouterr() == ("", "")
    AutoRegressor(verbose=True).fit(X, y)
    assert re.search(r"Fitted .* 8/8", capsys.readouterr().err)


def test_an_interrupt_ends_the_threads_and_frees_blas(table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = threadpool_info()
    monkeypatch.setattr(ensemble.Forest, "of", interrupt)
    with pytest.raises(KeyboardInterrupt):
        AutoRegressor(n_jobs=2).fit(table[0][:100], table[1][:100])
    assert not [each for each in threading.enumerate() if each.name.startswith("hornbeam-auto")]
    assert threadpool_info() == before


def test_weights_count_and_rows_without_weight_do_not():
    X, y = RANDOM(0).random((300, 2)), np.tile([0.0, 10.0, 1e6], 100)
    model = AutoRegressor().fit(X, y, sample_weight=np.tile([9e6, 1e6, 0], 100))
    assert model.predict(X).mean() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("unit", "origin"), [(2.0**-700, 0), (2.0**700, 0), (1, 2.0**30)])
def test_the_targets_scale_does_not_matter(table, fresh, regressor, unit, origin):
    model = AutoRegressor().fit(table[0], table[1] * unit + origin)
    assert_allclose(
        (model.predict(fresh[0]) - origin) / unit, regressor.predict(fresh[0]), atol=0.1
    )


def test_the_smallest_and_the_emptiest_tables_fit():
    constant = AutoRegressor().fit([[np.nan, 1], [np.nan, 1], [np.nan, 1]], [4, 4, 4])
    assert_allclose(constant.predict([[0, 0]]), [4])
    assert_allclose(constant.predict_interval([[0, 0]], 0.5), [[4, 4]])
    lone = AutoClassifier().fit([["a"], ["b"], ["c"]], ["x", "y", "z"])
    assert_allclose(lone.predict_proba([["a"]]).sum(), 1)


def test_large_data_trains_fewer_folds_and_still_has_intervals(
    table, fresh, monkeypatch, set_effort
):
    monkeypatch.setattr(folds, "_ENOUGH_VALIDATED", 100)
    set_effort(most_rows=1600)
    model = AutoRegressor().fit(*table)
    assert len(model._model.conformal.scores) == 200
    low, high = model.predict_interval(fresh[0]).T
    assert np.mean((low <= fresh[1]) & (fresh[1] <= high)) == pytest.approx(0.9, abs=0.07)


def test_a_time_limit_ends_the_fit_with_a_working_model(table, fresh, monkeypatch, set_effort):
    clock = itertools.count()
    set_effort(most_rounds=1000)
    monkeypatch.setattr(portfolio, "_FIRST_RATE", 0.03)
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))  # It ticks with each round.
    with pytest.warns(UserWarning, match="time_limit cut the fit short"):
        model = AutoRegressor(time_limit=300, n_jobs=1).fit(*table)
    assert 200 < next(clock) < 320
    assert rmse(model, *fresh) < 0.5 * fresh[1].std()
    with pytest.warns(UserWarning, match="time_limit") as caught:
        hasty = AutoRegressor(time_limit=1e-9, n_jobs=1).fit(*table)
    assert len(caught) == 1
    assert np.isfinite(hasty.predict_interval(fresh[0])).all()


def test_a_time_limit_that_is_not_reached_changes_nothing(table, fresh, regressor):
    model = AutoRegressor(time_limit=1e6, n_jobs=1).fit(*table)
    assert_array_equal(model.predict(fresh[0]), regressor.predict(fresh[0]))


def test_shap_values_add_up_by_the_original_columns(model, fresh, outputs, monkeypatch):
    frame = fresh[0][:60]
    monkeypatch.setattr(ensemble, "_CELLS_AT_ONCE", 500)
    values, bias = model.shap_values(frame)
    assert values.shape == (*bias.shape, 5)
    margins = values.sum(axis=-1) + bias
    if hasattr(model, "classes_"):
        margins = softmax(margins, 1) if bias.ndim > 1 else expit(np.outer(margins, [-1, 1]))
    assert_allclose(margins, outputs(model, frame), atol=1e-4)
    for sizes in (abs(values).reshape(-1, 5).mean(axis=0), model.feature_importances_):
        assert sizes[:3].min() > 3 * sizes[3:].max()


def test_the_bias_is_the_usual_prediction(regressor, table):
    assert regressor.shap_values(table[0][:1])[1] == pytest.approx(table[1].mean(), abs=0.1)


def test_intervals_cover_what_is_asked_and_follow_the_difficulty():
    X = RANDOM(0).random((14_000, 3))
    y = X[:, 0] + RANDOM(1).standard_t(5, 14_000) * (0.1 + X[:, 1])
    model, X, y = AutoRegressor().fit(X[:6000], y[:6000]), X[6000:], y[6000:]
    for coverage in (0.5, 0.9, 0.99):
        low, high = model.predict_interval(X, coverage).T
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.02)
    assert np.mean(y < low) == pytest.approx(np.mean(y > high), abs=0.006)
    assert (high - low)[X[:, 1] > 0.8].mean() > 2 * (high - low)[X[:, 1] < 0.2].mean()


@pytest.mark.parametrize(
    ("coverage", "named"), [(90, "below 1"), (0, "above 0"), ("a", "not 'a'"), (0.9999, "800/801")]
)
def test_a_coverage_out_of_reach_is_refused(regressor, fresh, coverage, named):
    with pytest.raises(XGBoostError, match=named):
        regressor.predict_interval(fresh[0], coverage)


@pytest.mark.parametrize(
    ("estimator", "y", "named"),
    [
        (AutoRegressor(), [1, None, 3], "row 1 has nan"),
        (AutoRegressor(), ["a", "b", "c"], "Use AutoClassifier"),
        (AutoRegressor(), [1, 2], "2 values, but X has 3 rows"),
        (AutoRegressor(), np.eye(3), "1d array"),
        (AutoClassifier(), [0.5, 1, 2], "continuous"),
        (AutoClassifier(), ["a", None, "b"], "missing label"),
        (AutoClassifier(), [1, 1, 1], "only one class"),
        (AutoClassifier(time_limit=0), [0, 1, 1], "time_limit must"),
        (AutoClassifier(effort="most"), [0, 1, 1], "effort must be one of 'default', 'best'"),
        (AutoClassifier(n_jobs="many"), [0, 1, 1], "many"),
    ],
)
def test_a_bad_target_or_argument_is_named(estimator, y, named):
    with pytest.raises(ValueError, match=named):
        estimator.fit(np.eye(3), y)


def test_a_failed_fit_leaves_the_model(table, fresh):
    model = clone(AutoRegressor()).fit(table[0][:50], table[1][:50])
    before = model.predict(table[0][:50])
    with pytest.raises(XGBoostError):
        model.fit(fresh[0].assign(size=np.inf), fresh[1])
    assert_array_equal(model.predict(table[0][:50]), before)


def test_a_kernel_matrix_that_rounding_spoils_gets_more_noise():
    points = RANDOM(0).normal(0, 1e-3, (300, 1)).astype(np.float32)
    config = portfolio.EFFORTS["default"].kernels[1]
    regression = KernelRegression(
        config, curves_of(points, np.True_[None], np.False_[None]), points
    )
    (factor, _), noises = regression._factorise(points, np.full((300, 1), 1e-9))
    assert np.isfinite(factor).all()
    assert 1e-9 < noises.min() < 1e-2
