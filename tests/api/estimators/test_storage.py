import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb


@pytest.mark.filterwarnings("ignore:.*`booster=gblinear` is deprecated")
@pytest.mark.parametrize(("writer", "reader"), [(hb, xgboost), (xgboost, hb)])
@pytest.mark.parametrize("task", ["regression", "binary", "softmax", "labels", "ranking", "linear"])
def test_files_pass_between_the_two_libraries(frame, y, three, qid, task, writer, reader, tmp_path):
    name, params, target, more = {
        "regression": ("XGBRegressor", {}, y, {}),
        "binary": ("XGBClassifier", {}, y > 0, {}),
        "softmax": ("XGBClassifier", {"objective": "multi:softmax"}, three, {}),
        "labels": ("XGBClassifier", {}, frame.to_numpy() > 0, {}),
        "ranking": ("XGBRanker", {}, three, {"qid": qid}),
        "linear": ("XGBRegressor", {"booster": "gblinear"}, y, {}),
    }[task]
    table = frame if task == "linear" else frame.assign(c=(frame.c > 0).map(str).astype("category"))
    saved = getattr(writer, name)(n_estimators=3, **params).fit(table, target, **more)
    saved.save_model(tmp_path / "m.json")
    loaded, twin = getattr(reader, name)(), getattr(writer, name)()
    loaded.load_model(tmp_path / "m.json")
    twin.load_model(tmp_path / "m.json")
    assert_allclose(loaded.predict(table), saved.predict(table), atol=1e-5)
    assert_allclose(loaded.intercept_, saved.intercept_, atol=1e-5)
    assert loaded.get_booster().attr("scikit_learn") is None
    assert saved.get_booster().attributes() == {}
    for attribute in ("objective", "booster", "feature_types", "n_features_in_", "n_classes_"):
        assert getattr(loaded, attribute, None) == getattr(twin, attribute, None)
    if name == "XGBClassifier":
        assert_allclose(loaded.predict_proba(table), saved.predict_proba(table), atol=1e-5)


def test_xgboost_reads_a_model_with_text_labels_as_class_numbers(X, three, tmp_path):
    model = hb.XGBClassifier(n_estimators=2).fit(X, np.array(["x", "y", "z"])[three])
    model.save_model(tmp_path / "m.ubj")
    theirs = xgboost.XGBClassifier()
    theirs.load_model(tmp_path / "m.ubj")
    assert_array_equal(model.classes_[theirs.predict(X)], model.predict(X))


def test_a_file_remembers_the_missing_marker(X, y, tmp_path):
    marked = np.where(X > 0.5, -999, X)
    model = hb.XGBRegressor(n_estimators=2, missing=-999).fit(marked, y)
    model.save_model(tmp_path / "m.json")
    loaded, told = hb.XGBRegressor(), hb.XGBRegressor(missing=0)
    loaded.load_model(tmp_path / "m.json")
    told.load_model(tmp_path / "m.json")
    assert_array_equal(loaded.predict(marked), model.predict(marked))
    assert told.missing == 0


@pytest.mark.parametrize(
    "first",
    [{"missing": 0}, {"missing": 1}, {"offset": "c"}, {"zero_as_missing": True}, {"max_depth": 1}],
    ids=str,
)
@pytest.mark.parametrize("second", [{}, {"missing": -1, "offset": "b", "max_depth": 2}], ids=str)
def test_a_second_file_leaves_nothing_of_the_first(frame, y, first, second):
    table = frame.round()
    models = [
        hb.XGBRegressor(n_estimators=rounds, **params).fit(table, y)
        for rounds, params in [(1, first), (2, second)]
    ]
    reused, fresh = hb.XGBRegressor(subsample=0.5), hb.XGBRegressor(subsample=0.5)
    for model in models:
        reused.load_model(model.get_booster().save_raw())
    fresh.load_model(models[1].get_booster().save_raw())
    assert_array_equal(reused.predict(table), models[1].predict(table))
    assert reused.get_params() == fresh.get_params()


def test_what_is_set_after_loading_outlasts_the_files_values(X, y):
    saved = hb.XGBRegressor(n_estimators=2, learning_rate=0.1).fit(X, y).get_booster().save_raw()
    model = hb.load(saved).set_params(eta=0.5, n_estimators=3)
    model.load_model(saved)
    expected = hb.XGBRegressor(n_estimators=3, eta=0.5).fit(X, y)
    assert_array_equal(model.fit(X, y).predict(X), expected.predict(X))


def test_continuing_without_the_missing_marker_warns(X, y):
    start = hb.XGBRegressor(n_estimators=1, missing=-999).fit(X, y)
    hb.XGBRegressor(n_estimators=1, missing=-999).fit(X, y, xgb_model=start)
    with pytest.warns(UserWarning, match="xgb_model was trained with missing=-999"):
        hb.XGBRegressor(n_estimators=1).fit(X, y, xgb_model=start)


def test_a_failed_load_changes_nothing(X, y, three, tmp_path):
    hb.XGBRegressor(n_estimators=1).fit(X, y).save_model(tmp_path / "m.json")
    model = hb.XGBClassifier(n_estimators=1).fit(X, three + 5)
    before = pickle.dumps(model)
    with pytest.raises(TypeError, match="saved by a regressor"):
        model.load_model(tmp_path / "m.json")
    with pytest.raises(FileNotFoundError):
        model.load_model(tmp_path / "absent.json")
    assert pickle.dumps(model) == before


def test_loading_replaces_the_labels_and_scores_of_an_earlier_fit(X, y, three):
    model = hb.XGBClassifier(n_estimators=1).fit(X, three + 5, eval_set=[(X, three + 5)])
    model.load_model(hb.XGBClassifier(n_estimators=1).fit(X, y > 0).get_booster().save_raw())
    assert model.classes_.tolist() == [0, 1]
    assert not hasattr(model, "evals_result_")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer hornbeam"),
        ({"version": "1"}, "damaged"),
        ({"classes": [5, 6]}, "damaged"),
        ({"classes": [5, 5, 6]}, "damaged"),
        ({"classes": [[5], [6], [7]]}, "damaged"),
        ({"class_type": "U999999999"}, "damaged"),
        ({"missing": "none"}, "damaged"),
    ],
)
def test_a_wrong_record_is_refused(X, three, change, message):
    booster = hb.XGBClassifier(n_estimators=1).fit(X, three + 5).get_booster()
    booster._notes["data"] |= change
    with pytest.raises(ValueError, match=message):
        hb.XGBClassifier().load_model(booster.save_raw())


def test_the_record_keeps_its_stored_form(X, y):
    model = hb.XGBClassifier(n_estimators=1, missing=-1).fit(X, np.where(y > 0, "up", "down"))
    stored = {"version": 1, "class_type": "str", "classes": ["down", "up"], "missing": "-1.0"}
    assert model.get_booster()._notes["data"] == stored


class Listing(pickle.Unpickler):
    def find_class(self, module, name):
        self.found.add(f"{module}.{name}")
        return super().find_class(module, name)


def test_pickles_name_only_public_classes(X, three, tmp_path):
    callbacks = [
        hb.callback.EarlyStopping(rounds=2),
        hb.callback.EvaluationMonitor(),
        hb.callback.LearningRateScheduler([0.1, 0.2]),
        hb.callback.TrainingCheckPoint(tmp_path),
    ]
    labels = np.array(["x", "y", "z"])[three]
    model = hb.XGBRFClassifier(n_estimators=2, callbacks=callbacks)
    model.fit(X, labels, eval_set=[(X, labels)], verbose=False)
    reader = Listing(io.BytesIO(pickle.dumps(model)))
    reader.found = set()
    for twin in (reader.load(), copy.deepcopy(model)):
        assert_array_equal(twin.predict(X), model.predict(X))
        assert twin.evals_result() == model.evals_result()
    assert {name for name in reader.found if not name.startswith("numpy")} == {
        "hornbeam.sklearn.XGBRFClassifier",
        "hornbeam.core.Booster",
        *(f"hornbeam.callback.{type(each).__name__}" for each in callbacks),
    }


def test_a_pickle_from_before_a_parameter_gets_its_default():
    model = hb.XGBRegressor()
    del model.feature_weights
    assert pickle.loads(pickle.dumps(model)).get_params()["feature_weights"] is None


def test_a_loaded_model_matches_categories_that_became_numbers_by_value(y):
    table, loaded = pd.DataFrame({"size": pd.Categorical([10, 20, 30] * 80)}), hb.XGBRegressor()
    loaded.load_model(hb.XGBRegressor(n_estimators=1).fit(table, y).get_booster().save_raw())
    for use in (loaded.predict, loaded.apply, lambda X: hb.interpret.shap_values(loaded, X)):
        with pytest.raises(ValueError, match="'size' is categorical in the model"):
            use(table.astype(int) / 7)
    assert (loaded.predict(table.astype(int)) == loaded.predict(table)).all()
    assert (loaded.apply(table.astype(int)) == loaded.apply(table)).all()


@pytest.mark.parametrize("count", [2, 3])
def test_a_loaded_estimator_continues_as_if_unbroken(X, three, count):
    labels, model = np.array(["x", "y", "z"])[three % count], hb.XGBClassifier(n_estimators=2)
    model.load_model(hb.XGBClassifier(n_estimators=2).fit(X, labels).get_booster().save_raw())
    whole = hb.XGBClassifier(n_estimators=4).fit(X, labels)
    model.fit(X, labels, xgb_model=model)
    # Loading sets base_score, as in XGBoost, so the file says that it was given, not estimated.
    flag = b'"boost_from_average":"%d"'
    saved = model.get_booster().save_raw("json").replace(flag % 0, flag % 1)
    assert saved == whole.get_booster().save_raw("json")
