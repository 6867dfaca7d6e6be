"""The estimators' options that XGBoost's lack."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

import hornbeam as hb
from tests.models import trees

STOPPING = {"n_estimators": 300, "early_stopping_rounds": 3, "validation_fraction": 0.25}
COUNTS = {"objective": "count:poisson", "n_estimators": 8, "max_depth": 2}


def saved(model):
    return model.get_booster().save_raw()


def copies(model, tmp_path):
    model.save_model(tmp_path / "model.json")
    loaded = type(model)()
    loaded.load_model(tmp_path / "model.json")
    return loaded, pickle.loads(pickle.dumps(model))


# class_weight


@pytest.mark.parametrize("class_weight", ["balanced", {"low": 3, "high": 0.5}])
def test_class_weight_is_scikit_learns(X, three, class_weight):
    labels = np.array(["low", "mid", "high"])[three]
    weights = compute_sample_weight(class_weight, labels)
    model = clone(hb.XGBClassifier(n_estimators=4, class_weight=class_weight)).fit(X, labels)
    same = hb.XGBClassifier(n_estimators=4).fit(X, labels, sample_weight=weights)
    assert saved(model) == saved(same)


def test_balanced_classes_have_the_same_total_of_sample_weights(X, y):
    model = hb.XGBClassifier(n_estimators=1, class_weight="balanced")
    model.fit(X, y > 2, sample_weight=np.arange(240))
    assert model.intercept_ == pytest.approx(0.5)


def test_class_weight_leaves_the_eval_set_as_it_is(X, y):
    labels = y > 2
    model = hb.XGBClassifier(n_estimators=1, class_weight={True: 9}, eval_metric="error")
    model.fit(X, labels, eval_set=[(X, labels)], verbose=False)
    error = model.evals_result()["validation_0"]["error"]
    assert error == pytest.approx([1 - model.score(X, labels)])


@pytest.mark.parametrize(
    ("class_weight", "words"),
    [("even", "'balanced' or a dict"), ({7: 2}, "names 7, but"), ({1: -1}, r"class_weight\[1\]")],
)
def test_a_wrong_class_weight_is_refused(X, three, class_weight, words):
    with pytest.raises(ValueError, match=words):
        hb.XGBClassifier(class_weight=class_weight).fit(X, three)


def test_a_regressor_says_that_it_has_no_classes_to_weigh(X, y):
    with pytest.warns(UserWarning, match="not used: 'class_weight'"):
        hb.XGBRegressor(n_estimators=1, class_weight="balanced").fit(X, y)


# validation_fraction


def test_early_stopping_works_inside_a_pipeline_and_a_search(X, y, capsys):
    pipeline = make_pipeline(StandardScaler(), hb.XGBRegressor(**STOPPING))
    grid = {"xgbregressor__validation_fraction": [0.25, 0.5]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    model = search.best_estimator_[-1]
    assert model.get_booster().num_boosted_rounds() == model.best_iteration + 4 < 100
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, pl.DataFrame])
def test_held_out_rows_take_no_part_in_training(X, y, wrap):
    model = hb.XGBRegressor(**STOPPING).fit(wrap(X), y)
    assert trees(model.get_booster())[0]["sum_hessian"][0] == 180


def held_out(estimator, X, y, **arguments):
    """The labels that the last metric is shown."""
    seen = []
    settings = STOPPING | {"eval_metric": lambda labels, _: seen.append(labels) or 0}
    estimator.set_params(**settings | {"n_estimators": 1}).fit(X, y, **arguments)
    return seen


def test_each_class_gives_its_share_and_keeps_a_row(X):
    labels = np.repeat([0, 1, 2, 3], [200, 37, 1, 2])
    counts = np.bincount(held_out(hb.XGBClassifier(), X, labels)[0].astype(int), minlength=4)
    assert counts[:3].tolist() == [50, 9, 0]


def test_random_state_chooses_the_rows(X, y):
    first, again, other = (held_out(hb.XGBRegressor(random_state=n), X, y)[0] for n in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_ranker_holds_out_whole_queries(X):
    qid = np.arange(240) // 20
    queries = held_out(hb.XGBRanker(), X, qid, qid=qid)
    assert [(len(each), np.ptp(each)) for each in queries] == [(20, 0)] * 3


def test_the_held_out_rows_come_after_any_eval_set(X, y):
    model = hb.XGBRegressor(**STOPPING).fit(X, y, eval_set=[(X, y)], verbose=False)
    assert model.best_score == min(model.evals_result()["validation_1"]["rmse"])


@pytest.mark.parametrize(("share", "words"), [(1, "below 1"), (0, "above 0"), (1e-3, "none of")])
def test_a_fraction_that_leaves_no_rows_on_one_side_is_refused(X, y, share, words):
    with pytest.raises(ValueError, match=f"validation_fraction.*{words}"):
        hb.XGBRegressor(**STOPPING | {"validation_fraction": share}).fit(X, y)


def test_holding_out_for_nothing_gets_a_warning(X, y):
    with pytest.warns(UserWarning, match="Without early_stopping_rounds"):
        hb.XGBRegressor(n_estimators=1, validation_fraction=0.2).fit(X, y)


# offset


@pytest.fixture
def claims(frame):
    """A frame with a column of offsets, and counts."""
    random = np.random.default_rng(0)
    years = random.uniform(0.1, 9, len(frame))
    return frame.assign(log_years=np.log(years)), random.poisson(years * np.exp(frame.a / 2))


def test_an_offset_is_the_base_margin_here_and_in_xgboost(frame, claims, tmp_path):
    table, counts = claims
    margin = table.log_years
    model = hb.XGBRegressor(**COUNTS, offset="log_years")
    model.fit(table, counts, eval_set=[(table[:50], counts[:50])], verbose=False)
    booster, matrix = model.get_booster(), hb.DMatrix(frame, base_margin=margin)
    expected = booster.predict(matrix)
    for each in (model, *copies(model, tmp_path)):
        assert each.get_params()["offset"] == "log_years"
        np.testing.assert_array_equal(each.predict(table), expected)
    np.testing.assert_array_equal(model.predict(pl.from_pandas(table)), expected)
    np.testing.assert_array_equal(model.predict(frame, base_margin=margin), expected)
    np.testing.assert_array_equal([*model.staged_predict(table)][-1], expected)
    np.testing.assert_array_equal(model.apply(table), booster.predict(matrix, pred_leaf=True))
    theirs = xgboost.XGBRegressor()
    theirs.load_model(tmp_path / "model.json")
    np.testing.assert_allclose(theirs.predict(frame, base_margin=margin), expected, rtol=1e-5)


def test_an_offset_survives_pipelines_and_cross_validation(claims):
    table, counts = claims
    pipeline = make_pipeline(
        "passthrough", hb.XGBRegressor(**COUNTS | STOPPING, offset="log_years")
    )
    doubled = table.assign(log_years=table.log_years + np.log(2))
    assert cross_val_predict(pipeline, table, counts).mean() == pytest.approx(counts.mean(), 0.15)
    pipeline.fit(table, counts)
    np.testing.assert_allclose(pipeline.predict(doubled), 2 * pipeline.predict(table), rtol=1e-5)


@pytest.mark.parametrize("role", ["offset", "exposure"])
def test_a_continued_model_keeps_its_offset(frame, claims, role):
    table, counts = claims
    table = table.assign(log_years=table.log_years.abs())
    start = hb.XGBRegressor(**COUNTS, **{role: "log_years"}).fit(table, counts)
    told = hb.XGBRegressor(**COUNTS, **{role: "log_years"}).fit(table, counts, xgb_model=start)
    untold = hb.XGBRegressor(**COUNTS).fit(table, counts, xgb_model=start)
    assert untold.get_booster().save_raw() == told.get_booster().save_raw()
    np.testing.assert_array_equal(untold.predict(table), told.predict(table))
    with pytest.raises(ValueError, match=f"{role} needs X to be a frame with the column"):
        hb.XGBRegressor(**COUNTS).fit(frame, counts, xgb_model=start)


def test_each_output_has_an_offset_of_its_own(frame, three):
    table = frame.assign(p=0.0, q=0.0, r=0.0)
    model = hb.XGBClassifier(n_estimators=2, offset=["p", "q", "r"]).fit(table, three)
    assert set(model.predict(table.assign(q=50.0))) == {1}


def test_a_ranker_scores_with_its_offset(frame, three, qid):
    table = frame.assign(qid=qid, prior=0.0)
    model = hb.XGBRanker(n_estimators=1, offset="prior").fit(table, three)
    assert model.score(table.assign(prior=-99.0 * three), three) < 0.8 < model.score(table, three)


def test_an_offset_is_never_left_out_in_silence(frame, claims):
    table, counts = claims
    model = hb.XGBRegressor(**COUNTS, offset="log_years").fit(table, counts)
    for data, margin, words in [
        (frame, None, "a frame with the column 'log_years'"),
        (table.to_numpy(), None, "set_output"),
        (table, table.a, "not as both"),
        (table.assign(log_years=-np.inf), None, "'log_years' must be finite"),
        (table.assign(log_years="x"), None, "'log_years' must hold numbers"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.predict(data, base_margin=margin)
    with pytest.raises(ValueError, match="offset must be the name of a column"):
        model.set_params(offset=table.a).fit(table, counts)


# Stages, zeros and text


@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw", "multi:softmax"])
def test_a_classifiers_stages_are_its_predictions_round_by_round(X, three, objective):
    labels = np.array(["a", "b", "c" if "multi" in objective else "b"])[three]
    model = hb.XGBClassifier(n_estimators=4, objective=objective).fit(X, labels)
    for method in ("predict", "predict_proba"):
        expected = [getattr(model, method)(X, iteration_range=(0, n)) for n in range(1, 5)]
        np.testing.assert_array_equal([*getattr(model, f"staged_{method}")(X)], expected)


def test_the_stages_end_at_the_best_round(X, y):
    model = hb.XGBRegressor(**STOPPING).fit(X, y)
    stages = list(model.staged_predict(X))
    assert len(stages) == model.best_iteration + 1
    np.testing.assert_array_equal(stages[-1], model.predict(X))


def test_zero_as_missing_lasts_through_storage(X, y, tmp_path):
    zeroed, blank = (np.where(X > 0.5, filler, X) for filler in (0, np.nan))
    model = clone(hb.XGBRegressor(n_estimators=4, zero_as_missing=True)).fit(zeroed, y)
    expected = hb.XGBRegressor(n_estimators=4).fit(blank, y).predict(blank)
    for each in (model, *copies(model, tmp_path)):
        np.testing.assert_array_equal(each.predict(zeroed), expected)
        assert each.get_params()["zero_as_missing"]


def test_text_columns_need_no_encoding(frame, three, tmp_path):
    table = frame.assign(town=np.array(["Ely", "Bath", "York"])[three])
    model = hb.XGBClassifier(**STOPPING).fit(table, three)
    for each in copies(model, tmp_path):
        assert each.predict(table[three == 2]).tolist() == [2] * (three == 2).sum()
    row = pd.DataFrame([{"a": 0.0, "b": 0.0, "c": 0.0, "town": None}])
    with pytest.warns(UserWarning, match="count as missing: 'Rye'"):
        assert model.predict(row) == model.predict(row.assign(town="Rye"))
