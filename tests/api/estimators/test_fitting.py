import functools
import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, r2_score

import hornbeam as hb
from hornbeam.core import XGBoostError


def regressor(**params):
    return hb.XGBRegressor(**{"n_estimators": 5} | params)


def squared_error(y_true, y_pred, sample_weight=1.0):
    return (y_pred - y_true) * sample_weight, np.ones_like(y_true) * sample_weight


@pytest.mark.parametrize("method", ["hist", "exact", "approx"])
def test_fit_gives_the_model_of_train(X, y, method):
    weights, margin = np.arange(240) % 3, X[:, 2]
    params = {"tree_method": method, "subsample": 0.7, "random_state": 3}
    params["max_bin"] = None if method == "exact" else 16
    model = regressor(**params).fit(X, y, sample_weight=weights, base_margin=margin)
    booster = hb.train(params, hb.DMatrix(X, y, weight=weights, base_margin=margin), 5)
    assert model.get_booster().save_raw() == booster.save_raw()


def test_scores_and_predictions_are_xgboosts(X, y):
    ours, theirs = (
        module.XGBRegressor(
            n_estimators=4, max_depth=2, tree_method="exact", eval_metric=["mae", r2_score]
        ).fit(
            X[:160],
            y[:160],
            eval_set=[(X[:160], y[:160]), (X[160:], y[160:])],
            sample_weight_eval_set=[None, np.arange(80)],
            base_margin_eval_set=[None, np.ones(80)],
            verbose=False,
        )
        for module in (hb, xgboost)
    )
    assert list(ours.evals_result()) == list(theirs.evals_result())
    for name, scores in theirs.evals_result().items():
        assert list(ours.evals_result()[name]) == list(scores)
        assert_allclose(list(ours.evals_result()[name].values()), list(scores.values()), atol=1e-5)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert ours.apply(X).shape == theirs.apply(X).shape


def test_a_custom_objective_gets_labels_margins_and_weights(X, y):
    weights = np.arange(240) % 3 + 1
    custom = regressor(objective=squared_error, base_score=0).fit(X, y, sample_weight=weights)
    built_in = regressor(base_score=0).fit(X, y, sample_weight=weights)
    assert_allclose(custom.predict(X), built_in.predict(X), atol=1e-5)
    assert custom.objective is squared_error


def test_an_objective_object_gets_the_matrix(X, y):
    class Squared(hb.objective.Objective):
        def __call__(self, iteration, y_pred, dtrain):
            return squared_error(dtrain.get_label(), y_pred)

    custom = regressor(objective=Squared(), base_score=0).fit(X, y)
    assert_allclose(custom.predict(X), regressor(base_score=0).fit(X, y).predict(X), atol=1e-5)


def test_weights_are_never_dropped_for_a_function_without_them(X, y):
    model = regressor(objective=lambda labels, margins: squared_error(labels, margins))
    with pytest.raises(ValueError, match="must take the argument sample_weight"):
        model.fit(X, y, sample_weight=np.ones(240))


def test_several_custom_metrics_are_logged_by_name(X, y):
    metrics = [mean_absolute_error, functools.partial(mean_pinball_loss, alpha=0.9), "rmse"]
    model = regressor(eval_metric=metrics).fit(X, y, eval_set=[(X, y)], verbose=False)
    log = model.evals_result()["validation_0"]
    assert list(log) == ["rmse", "mean_absolute_error", "mean_pinball_loss"]
    expected = mean_pinball_loss(y, model.predict(X), alpha=0.9)
    assert log["mean_pinball_loss"][-1] == pytest.approx(expected, abs=1e-5)


def stopped(X, y, **params):
    model = regressor(n_estimators=60, learning_rate=0.8, early_stopping_rounds=3, **params)
    return model.fit(X[:80], y[:80], eval_set=[(X[80:], y[80:])], verbose=False)


def test_prediction_uses_the_best_round(X, y):
    model = stopped(X, y)
    booster, end = model.get_booster(), model.best_iteration + 1
    assert model.best_score == min(model.evals_result()["validation_0"]["rmse"])
    assert booster.num_boosted_rounds() == end + 3
    assert_array_equal(model.predict(X), booster[:end].inplace_predict(X))
    assert_array_equal(model.predict(X, iteration_range=(0, end + 3)), booster.inplace_predict(X))
    assert_array_equal(model.predict(X, iteration_range=(1, 0)), booster[1:end].inplace_predict(X))
    assert model.apply(X).shape == (240, end)


def test_scikit_learns_scores_are_maximised(X, y):
    model = stopped(X, y, eval_metric=r2_score)
    assert model.best_iteration == np.argmax(model.evals_result()["validation_0"]["r2_score"]) > 0


def test_a_linear_model_stops_early_and_predicts_with_all_rounds(X, y):
    model = stopped(X, y, booster="gblinear")
    assert_array_equal(model.predict(X), model.get_booster().predict(hb.DMatrix(X)))


@pytest.mark.parametrize("form", ["estimator", "booster", "path", "bytes"])
def test_training_continues_from_a_copy(X, y, form, tmp_path):
    first = regressor(n_estimators=2).fit(X, y)
    first.save_model(path := tmp_path / "m.ubj")
    starts = {"estimator": first, "booster": first.get_booster(), "path": path}
    model = regressor(n_estimators=3).fit(X, y, xgb_model=starts.get(form, path.read_bytes()))
    assert_array_equal(model.predict(X), regressor().fit(X, y).predict(X))
    assert first.get_booster().num_boosted_rounds() == 2


def test_continuing_on_other_rows_starts_from_their_true_margins(X, y):
    first = regressor().fit(X[:100], y[:100])
    rows = X[100:], y[100:]
    model = regressor(n_estimators=1, max_bin=2)
    model.fit(*rows, xgb_model=first, eval_set=[rows], verbose=False)
    error = np.sqrt(np.mean((model.predict(rows[0]) - rows[1]) ** 2))
    assert model.evals_result()["validation_0"]["rmse"] == pytest.approx([error], rel=1e-5)


def test_a_new_fit_forgets_the_last_and_a_failed_one_changes_nothing(X, y):
    model = stopped(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="eval_set"):
        model.fit(X, -y)
    assert_array_equal(model.predict(X), before)
    model.set_params(early_stopping_rounds=None, n_estimators=2).fit(X, y)
    assert not hasattr(model, "best_iteration")
    with pytest.raises(XGBoostError, match="pass eval_set"):
        model.evals_result()


def test_set_params_changes_threads_but_never_predictions(X, y):
    model = regressor().fit(X, y)
    before = model.predict(X)
    model.set_params(n_jobs=1, objective="reg:logistic", base_score=0.3, booster="gblinear")
    config = json.loads(model.get_booster().save_config())
    assert config["learner"]["generic_param"]["nthread"] == "1"
    assert_array_equal(model.predict(X), before)


def test_several_targets_give_several_columns(X, y):
    targets = np.column_stack([y, -y])
    model = regressor().fit(X, targets)
    assert model.predict(X).shape == (240, 2)
    assert model.score(X, targets) > 0.8
    assert regressor().fit(X, y[:, None]).predict(X).shape == (240,)


def test_frames_give_names_and_arrays_still_predict(frame, X, y):
    model = regressor().fit(frame, y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_array_equal(model.predict(X), model.predict(frame))
    assert_array_equal(model.apply(X), model.apply(frame))
    for method in (model.predict, model.apply):
        assert_array_equal(method(frame[["c", "b", "a"]]), method(frame))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_sparse_data_and_a_marker_mean_missing(X, y):
    holes = np.where(X > 1, 0, X)
    want = regressor().fit(np.where(X > 1, np.nan, X), y).predict(np.where(X > 1, np.nan, X))
    assert_array_equal(regressor(missing=0).fit(holes, y).predict(holes), want)
    rows = sparse.csr_array(holes)
    assert_array_equal(regressor().fit(rows, y).predict(rows), want)


def test_categories_match_by_value_in_evaluation_and_continuation():
    table = pd.DataFrame({"tree": pd.Categorical(["ash", "elm", "oak"] * 20)})
    y = np.tile([0.0, 10, 20], 20)
    other = table.assign(tree=table.tree.cat.reorder_categories(["oak", "ash", "elm"]))
    model = regressor().fit(table, y, eval_set=[(table, y), (other, y)], verbose=False)
    assert model.evals_result()["validation_0"] == model.evals_result()["validation_1"]
    longer = regressor().fit(other, y, xgb_model=model)
    assert_allclose(longer.predict(table), regressor(n_estimators=10).fit(table, y).predict(other))
    with pytest.raises(ValueError, match="tree"):
        regressor(enable_categorical=False).fit(table, y)


def test_feature_types_mark_codes_in_an_array():
    codes, y = np.tile([[0], [1], [2]], (20, 1)), np.tile([0.0, 10, 0], 20)
    model = regressor(n_estimators=1, max_depth=1, learning_rate=1, reg_lambda=0)
    assert_allclose(
        model.set_params(feature_types=["c"]).fit(codes, y).predict(codes), y, atol=1e-5
    )


def test_feature_weights_steer_column_sampling(X, y):
    weights = [1e-9, 1e-9, 1]
    model = regressor(colsample_bynode=0.3, feature_weights=weights).fit(X, y)
    assert model.feature_importances_.tolist() == [0, 0, 1]
    older = regressor(colsample_bynode=0.3).fit(X, y, feature_weights=weights)
    assert_array_equal(older.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="not to both"):
        model.fit(X, y, feature_weights=weights)


def test_importance_type_chooses_the_measure(X, y):
    model = regressor(importance_type="weight").fit(X, y)
    splits = np.array(list(model.get_booster().get_score().values()))
    assert_allclose(model.feature_importances_, splits / splits.sum(), rtol=1e-6)


def test_coefficients_give_the_margins(X, y, three):
    line = regressor(booster="gblinear", base_score=0).fit(X, y)
    assert_allclose(X @ line.coef_ + line.intercept_, line.predict(X), atol=1e-5)
    assert line.feature_importances_.shape == (3,)
    model = hb.XGBClassifier(booster="gblinear", n_estimators=5, base_score=0).fit(X[:, :2], three)
    margins = model.predict(X[:, :2], output_margin=True)
    assert_allclose(X[:, :2] @ model.coef_.T + model.intercept_, margins, atol=1e-5)
    assert not hasattr(regressor().fit(X, y), "coef_")


@pytest.mark.parametrize(("kind", "trees"), [(hb.XGBRFRegressor, 4), (hb.XGBRFClassifier, 12)])
def test_a_forest_is_one_round_of_many_trees(X, three, kind, trees):
    model = kind(n_estimators=4).fit(X, three)
    assert model.get_booster().num_boosted_rounds() == 1
    assert len(set(model.get_booster().get_dump())) == trees
    assert model.score(X, three) > 0.8
    with pytest.warns(UserWarning, match="num_parallel_tree is not used"):
        model.set_params(num_parallel_tree=2).fit(X, three)
    with pytest.raises(ValueError, match="one round"):
        kind(early_stopping_rounds=2).fit(X, three, eval_set=[(X, three)])


def test_verbose_prints_every_so_many_rounds(X, y, capsys):
    regressor().fit(X, y, eval_set=[(X, y)], verbose=3)
    assert [line[:3] for line in capsys.readouterr().out.splitlines()] == ["[0]", "[3]", "[4]"]


def test_keywords_given_by_position_still_work(X, y):
    with pytest.warns(FutureWarning, match="sample_weight"):
        model = regressor().fit(X, y, np.arange(240))
    weighted = regressor().fit(X, y, sample_weight=np.arange(240))
    assert_array_equal(model.predict(X), weighted.predict(X))


def test_mistakes_are_named(X, y):
    with pytest.raises(NotFittedError):
        regressor().predict(X)
    with pytest.raises(TypeError, match=r"list of \(X, y\) pairs"):
        regressor().fit(X, y, eval_set=(X, y))
    with pytest.raises(ValueError, match="sample_weight_eval_set must have an entry"):
        regressor().fit(X, y, sample_weight_eval_set=[y])
    with pytest.raises(TypeError, match="eval_metric must be"):
        regressor(eval_metric=[3]).fit(X, y)
    with pytest.raises(ValueError, match="distinct names"):
        regressor(eval_metric=[lambda *_: 0, lambda *_: 1]).fit(X, y)
