"""LightGBM's text models predict as they do in LightGBM."""

import json
import re
import runpy
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hornbeam as hb
from hornbeam._cli import main

DATA = Path(__file__).parents[3] / "shared" / "data"
ROWS = 600
QUIET = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "min_data_in_leaf": 5}


def table(seed):
    """Columns of each kind, and a target that depends on them all. Seed 0 is for training."""
    rng = np.random.default_rng(seed)
    grades = ["poor", "fair", "good", "best"]
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=ROWS) * (rng.random(ROWS) < 0.8),
            "has_yard": rng.integers(0, 2, ROWS),
            "town": pd.Categorical(rng.choice([f"town {at}" for at in range(40)], ROWS)),
            "country": pd.Categorical(["UK"] * ROWS),
            "grade": pd.Categorical(rng.choice(grades, ROWS), grades, ordered=True),
            "zip": pd.Categorical(rng.choice([70, 3, 10_001, 45], ROWS)),
            "balance": rng.normal(size=ROWS) - 0.5,
        }
    )
    signal = frame["size"] + frame["has_yard"] + (frame["balance"] > -0.3) * frame["balance"]
    signal += frame["town"].cat.codes % 3 + frame["grade"].cat.codes + (frame["zip"] == 45)
    for name in ["size", "town", "grade", *(["zip", "balance"] if seed else [])]:
        is_missing = rng.random(ROWS) < 0.15
        frame[name], signal = frame[name].mask(is_missing), signal + 2 * is_missing
    return frame, signal.to_numpy() - 4


X, SIGNAL = table(0)
NEW, _ = table(1)
CLASSES = np.digitize(SIGNAL, [-1, 1])


def trained(params, data=X, target=SIGNAL, rounds=8, start=None, **options):
    dataset = lightgbm.Dataset(data, target, **options)
    return lightgbm.train(QUIET | params, dataset, rounds, init_model=start)


def imported(theirs):
    return hb.load(theirs.model_to_string().encode())


def assert_same(ours, theirs, data=NEW):
    found = ours.get_booster().inplace_predict(data)
    assert_allclose(found, theirs.predict(data), rtol=1e-5, atol=1e-5)


def squared_error(margins, dataset):
    return margins - dataset.get_label(), np.ones(len(margins))


@pytest.mark.parametrize(
    ("params", "target", "kind"),
    [
        *(
            ({"objective": name}, SIGNAL, hb.XGBRegressor)
            for name in ("l2", "l1", "huber", "fair", "quantile", "mape", squared_error)
        ),
        *(
            ({"objective": name}, np.exp(SIGNAL / 3), hb.XGBRegressor)
            for name in ("poisson", "gamma", "tweedie")
        ),
        ({"objective": "cross_entropy"}, CLASSES / 2, hb.XGBRegressor),
        ({"objective": "binary"}, SIGNAL > 1, hb.XGBClassifier),
        ({"objective": "binary", "sigmoid": 2.5}, SIGNAL > 1, hb.XGBClassifier),
        ({"objective": "multiclass", "num_class": 3}, CLASSES, hb.XGBClassifier),
        ({"objective": "lambdarank"}, CLASSES, hb.XGBRanker),
        ({"objective": "rank_xendcg"}, CLASSES, hb.XGBRanker),
        ({"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5}, SIGNAL, hb.XGBRegressor),
        ({"boosting": "rf", "feature_fraction": 0.6}, SIGNAL, hb.XGBRFRegressor),
        (
            {"boosting": "rf", "feature_fraction": 0.6, "objective": "softmax", "num_class": 3},
            CLASSES,
            hb.XGBRFClassifier,
        ),
        ({"zero_as_missing": True}, SIGNAL, hb.XGBRegressor),
        ({"use_missing": False}, SIGNAL, hb.XGBRegressor),
        ({"max_cat_to_onehot": 50}, SIGNAL, hb.XGBRegressor),
        ({"min_gain_to_split": 1e9}, SIGNAL, hb.XGBRegressor),
    ],
    ids=lambda item: re.sub(" at 0x.*", "", str(item)) if isinstance(item, dict) else "",
)
def test_a_model_predicts_the_same(params, target, kind):
    groups = {"group": [20] * 30} if kind is hb.XGBRanker else {}
    theirs = trained(params, target=target, **groups)
    ours = imported(theirs)
    assert type(ours) is kind
    assert_same(ours, theirs)
    assert_same(ours, theirs, X)


def test_one_model_for_each_class_has_the_same_probabilities_and_a_warning():
    theirs = trained({"objective": "multiclassova", "num_class": 3}, target=CLASSES)
    with pytest.warns(UserWarning, match="multiclassova, so it predicts a 0 or 1 for each class"):
        ours = imported(theirs)
    assert_allclose(ours.predict_proba(NEW), theirs.predict(NEW), atol=1e-5)


@pytest.mark.parametrize(("objective", "slope"), [("huber", 2), ("fair", 3)])
def test_a_robust_loss_keeps_the_slope_of_its_tails(objective, slope):
    ours = imported(trained({"objective": objective, "alpha": 2, "fair_c": 3}, rounds=1))
    loss = json.loads(ours.get_booster().save_config())["learner"]["objective"]
    assert float(loss["pseudo_huber_param"]["huber_slope"]) == slope


@pytest.fixture(scope="module")
def theirs():
    return trained({})


def test_categories_go_by_value_in_frames_and_records(theirs):
    ours, expected = imported(theirs), theirs.predict(NEW)
    as_text = NEW.astype({"town": object, "grade": object, "zip": float}).iloc[:, ::-1]
    assert_allclose(ours.predict(as_text), expected, atol=1e-5)
    assert_allclose(ours.predict(NEW.to_dict("records")), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["town", "grade"])
def test_an_unseen_category_goes_where_it_does_in_lightgbm(name, theirs):
    renamed = NEW.assign(**{name: NEW[name].cat.rename_categories({NEW[name].mode()[0]: "new"})})
    with pytest.warns(UserWarning, match="training did not see"):
        assert_same(imported(theirs), theirs, renamed)


@pytest.mark.parametrize("step", [1, 10_000])
@pytest.mark.filterwarnings("ignore:.*training did not see")
def test_categories_may_be_integers_in_an_array(step):
    codes = np.column_stack([X["town"].cat.codes.astype(int) * step, X["size"]])
    theirs = trained({}, codes, categorical_feature=[0])
    ours = imported(theirs)
    assert not hasattr(ours, "feature_names_in_")
    codes[:4, 0] = [np.nan, 41 * step, -5, 0]
    assert_same(ours, theirs, codes)
    assert_same(ours, theirs, pd.DataFrame(codes))


def test_lists_of_categories_that_could_be_either_columns_are_warned_of():
    data = X[["has_yard"]].assign(is_old=pd.Categorical(SIGNAL > 0, ordered=True))
    theirs = trained({}, data)
    with pytest.warns(UserWarning, match="columns 'has_yard', 'is_old'. Give those"):
        ours = imported(theirs)
    assert_same(ours, theirs, data.assign(is_old=data["is_old"].cat.codes).to_numpy())
    with pytest.raises(ValueError, match="'is_old' is numeric in the model"):
        ours.predict(data.assign(is_old=data["is_old"].cat.rename_categories([4, 5])))


def test_a_name_may_have_the_spaces_that_lightgbm_replaced(tmp_path, capsys):
    data = X[["size", "balance"]].set_axis(["floor area", "bank_balance"], axis=1)
    theirs = trained({}, data)
    ours = imported(theirs)
    assert ours.feature_names_in_.tolist() == ["floor_area", "bank_balance"]
    assert_same(ours, theirs, data)
    assert_allclose(ours.predict(data.to_dict("records")), theirs.predict(data), atol=1e-5)
    theirs.save_model(tmp_path / "m.txt")
    data.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(tmp_path / "m.txt"), str(tmp_path / "t.csv")])
    found = np.array(capsys.readouterr().out.split()[1:], float)
    assert_allclose(found, theirs.predict(data), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_on_a_threshold_fall_on_the_same_side(dtype):
    tenths = (np.arange(-300, 300)[:, None] / 10).astype(dtype)
    noise = np.random.default_rng(0).normal(size=ROWS)
    theirs = trained({"min_data_in_bin": 1}, np.tile(tenths[::2], (2, 1)), noise, rounds=30)
    assert_same(imported(theirs), theirs, tenths)


def test_float32_neighbours_stay_apart():
    values = (1 + np.arange(ROWS) % 20 * 2.0**-23).astype(np.float32)[:, None]
    theirs = trained({}, values, np.arange(ROWS) % 20 % 3)
    assert_same(imported(theirs), theirs, values)


@pytest.mark.parametrize("values", [1.7e9 + 1000 * SIGNAL, 1 + 1e-9 * SIGNAL])
def test_a_column_that_float32_is_too_coarse_for_is_warned_of(values):
    with pytest.warns(UserWarning, match=r"too coarse for column\(s\) 'time'"):
        imported(trained({}, pd.DataFrame({"time": values})))


def test_a_sparse_matrix_whose_absent_entries_were_zeros_is_warned_of():
    values = X[["size", "balance"]].to_numpy()
    ours = imported(trained({}, values))
    with pytest.warns(UserWarning, match="If they are zeros, pass it as dense"):
        ours.predict(sparse.csr_matrix(np.nan_to_num(values)))


def test_shap_values_are_lightgbms(theirs):
    values, bias = hb.interpret.shap_values(imported(theirs), NEW)
    expected = theirs.predict(NEW, pred_contrib=True)
    assert_allclose(np.column_stack([values, bias]), expected, atol=1e-5)


def test_importances_are_lightgbms(theirs):
    gains = imported(theirs).get_booster().get_score(importance_type="total_gain")
    assert_allclose([gains.get(name, 0) for name in X], theirs.feature_importance("gain"), 1e-4)


def test_it_can_be_reported_on_trained_further_and_saved_for_xgboost(theirs, tmp_path):
    ours = imported(theirs)
    hb.report(ours, X[:50], SIGNAL[:50]).save(tmp_path / "report.html")
    assert "town" in (tmp_path / "report.html").read_text(encoding="utf-8")
    further = hb.XGBRegressor(n_estimators=5).fit(X, SIGNAL, xgb_model=ours)
    assert further.score(X, SIGNAL) > ours.score(X, SIGNAL)
    ours.save_model(tmp_path / "m.json")
    assert_array_equal(hb.load(tmp_path / "m.json").predict(NEW), ours.predict(NEW))
    codes = hb.DMatrix(NEW, feature_types=ours.get_booster().get_categories()).get_data()
    found = xgboost.Booster(model_file=tmp_path / "m.json").inplace_predict(codes)
    assert_allclose(found, ours.predict(NEW), atol=1e-5)


def test_it_can_be_exported(theirs, tmp_path):
    hb.export(imported(theirs), tmp_path / "model.py")
    predict = runpy.run_path(tmp_path / "model.py")["predict"]
    records = NEW.astype(object).where(NEW.notna(), None).to_dict("records")
    assert_allclose(list(map(predict, records)), theirs.predict(NEW), atol=1e-5)


def test_the_command_line_scores_a_file_that_was_saved_on_windows(theirs, tmp_path, capsys):
    (tmp_path / "m.txt").write_text(theirs.model_to_string(), "utf-8-sig", newline="\r\n")
    NEW.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(tmp_path / "m.txt"), str(tmp_path / "t.csv")])
    found = np.array(capsys.readouterr().out.split()[1:], float)
    assert_allclose(found, theirs.predict(NEW), atol=1e-5)


@pytest.mark.parametrize(
    ("params", "name"),
    [
        ({"linear_tree": True}, "linear trees"),
        ({"reg_sqrt": True}, "reg_sqrt"),
        ({"objective": "cross_entropy_lambda"}, "'cross_entropy_lambda'"),
    ],
)
def test_what_cannot_be_held_is_refused_by_name(params, name):
    with pytest.raises(hb.core.XGBoostError, match=f"is a LightGBM model with .*{name}"):
        imported(trained(params, target=CLASSES / 2))


def test_zeros_that_are_missing_in_only_some_trees_are_refused(theirs):
    with pytest.raises(hb.core.XGBoostError, match="zero_as_missing in some of its trees"):
        imported(trained({"zero_as_missing": True}, start=theirs))


def test_a_json_dump_is_recognised(theirs):
    with pytest.raises(hb.core.XGBoostError, match=r"from dump_model.*Save it with save_model"):
        hb.load(json.dumps(theirs.dump_model()).encode())


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"(?s)Tree=7.*", ""),
        (r"(?s)\[max_bin.*", ""),
        (r"(?s)Tree=7.*(?=\nend of trees)", ""),
        (r"left_child=\S+", "left_child=0"),
        (r"left_child=\S+", "left_child=-99"),
        (r"right_child=\S+", "right_child=29"),
        (r"split_feature=\S+", "split_feature=7"),
        (r"split_feature=\S+", "split_feature=-1"),
        (r"leaf_value=\S+", "leaf_value=nan"),
        (r"leaf_value=\S+ ", "leaf_value="),
        (r"\nthreshold=\S+", "\nthreshold=x"),
        (r"cat_boundaries=.*", "cat_boundaries=0"),
        (r"pandas_categorical:\[", "pandas_categorical:[3, "),
    ],
)
def test_a_damaged_model_is_refused(pattern, replacement, theirs):
    text = re.sub(pattern, replacement, theirs.model_to_string(), count=1)
    with pytest.raises(hb.core.XGBoostError, match="is not a valid LightGBM model"):
        hb.load(text.encode())


@pytest.mark.skipif(not DATA.exists(), reason="It needs the real tables in ../shared/data.")
@pytest.mark.parametrize(("name", "target"), [("adult", "income"), ("diamonds", "price")])
def test_real_tables_predict_the_same_on_every_row(name, target):
    frame = pd.read_parquet(DATA / f"{name}.parquet")
    labels = frame.pop(target)
    kind = lightgbm.LGBMClassifier if name == "adult" else lightgbm.LGBMRegressor
    theirs = kind(n_estimators=50, n_jobs=1, verbose=-1).fit(frame[::4], labels[::4]).booster_
    assert_same(imported(theirs), theirs, frame)
