import io
import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_poisson_deviance

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto.folds import FoldSplit
from tests.auto.conftest import _few_rounds, claims, patients, sales, series  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    frame, amount = sales(300, 0)
    frame.assign(amount=amount).to_csv(
        tmp_path / "t.csv", index=False, date_format="%d.%m.%Y", na_rep="?"
    )
    return frame, amount


def scored(run, line):
    return pd.read_csv(io.StringIO(run(f"predict {line}").out))


def test_a_regressor_is_the_one_that_python_fits_and_gives_bounds(run, table):
    options = "--target amount --missing ? --valid t.csv -p seed=3 -p n_jobs=1"
    lines = run(f"train t.csv --auto --model m.json {options}").out.splitlines()
    model, found = (
        AutoRegressor(random_state=3).fit(*table),
        scored(run, "m.json t.csv --coverage 0.8"),
    )
    assert list(found) == ["lower", "upper", "prediction"]
    assert_allclose(found["prediction"], model.predict(table[0]), atol=1e-6)
    assert_allclose(found[["lower", "upper"]], model.predict_interval(table[0], 0.8), atol=1e-6)
    error = np.sqrt(np.mean((found["prediction"] - table[1]) ** 2))
    assert lines[:2] == [f"folds-rmse: {model.validation_loss_:.6g}", f"valid-rmse: {error:.6g}"]


@pytest.mark.parametrize("names", [["low", "high"], [1, 0], ["low", "mid", "=high"]])
def test_a_classifier_scores_files_and_frames_alike(run, refusal, table, names):
    frame, amount = table
    labels = np.array(names)[np.digitize(amount, [4, 6][: len(names) - 1])]
    frame.assign(y=labels, w=1 + frame["member"]).to_parquet("t.parquet")
    run("train t.parquet --auto --target y --weight w --model m.ubj -p time_limit=600")
    model, found = AutoClassifier().load_model("m.ubj"), scored(run, "m.ubj t.parquet")
    assert_array_equal(model.classes_, sorted(names))
    assert model.score(frame, labels) > 0.8
    assert_allclose(
        found[f"probability_{max(names)}"], model.predict_proba(frame)[:, -1], atol=1e-6
    )
    assert "--coverage needs" in refusal("predict m.ubj t.parquet --coverage 0.9")


def test_a_model_from_python_scores_a_file(run, table):
    frame = table[0].assign(zone=pd.Categorical(np.arange(300) % 7))
    (model := AutoRegressor().fit(frame, table[1])).save_model("m.ubj")
    frame.to_csv("new.csv", index=False)
    assert_allclose(scored(run, "m.ubj new.csv")["prediction"], model.predict(frame), atol=1e-6)


def test_training_prints_what_was_tried_and_the_leading_columns(run, table):
    notes = run(
        "train t.csv --auto --target amount --missing ? --model m.ubj --effort best --cv 2"
    ).err
    assert re.search(r"model +rmse +weight +rounds\n +trees ", notes)
    assert "leaf-wise trees" in notes
    assert re.search(r"Importance: '(shop|day)' \d+%, ", notes)


def test_counts_with_an_exposure_are_trained_scored_and_reported_on(run):
    frame, counts, _ = claims(1500, 0)
    frame.assign(claims=counts).to_parquet("t.parquet")
    options = (
        "--target claims --exposure years --valid t.parquet -p monotone_constraints={'age':-1}"
    )
    lines = run(f"train t.parquet --auto --model m.ubj {options}").out.splitlines()
    model = AutoRegressor(exposure="years", monotone_constraints={"age": -1}).fit(frame, counts)
    found = scored(run, "m.ubj t.parquet")["prediction"]
    assert_allclose(found, model.predict(frame), rtol=1e-5)
    assert lines[1] == f"valid-deviance: {mean_poisson_deviance(counts, found):.6g}"
    run("report m.ubj t.parquet --out r.html")
    assert "count:poisson" in Path("r.html").read_text()


def test_groups_share_a_fold(run):
    frame, y, groups = patients(60, 0)
    frame.assign(y=y, patient=groups).to_parquet("t.parquet")
    line = run("train t.parquet --auto --target y --group patient --model m.ubj").out.split("\n")[0]
    assert (
        line == f"folds-rmse: {AutoRegressor().fit(frame, y, groups=groups).validation_loss_:.6g}"
    )


def test_quantiles_follow_a_trend(run):
    frame, y = series(500)
    frame.assign(y=y)[:400].to_csv("t.csv", index=False)
    frame[400:].to_csv("later.csv", index=False)
    options = "--time day -p objective=reg:quantileerror -p quantile_alpha=0.1,0.9"
    run(f"train t.csv --auto --target y --model m.ubj {options}")
    found = scored(run, "m.ubj later.csv")
    assert list(found) == ["quantile_0.1", "quantile_0.9"]
    assert pd.Series(y[400:]).between(*found.to_numpy().T).mean() > 0.6


@pytest.mark.parametrize("flag", ["--effort best", "--time day", "--cv 3"])
def test_autos_flags_need_it(refusal, table, flag):
    assert "needs --auto" in refusal(f"train t.csv --target amount --model m.json {flag}")


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("--rounds 100", "--rounds does not go with --auto"),
        ("--event size", "--event does not go"),
        ("--offset size --exposure size", "one --offset or --exposure"),
        ("--effort most", "effort must be one of"),
        ("--time dy", "has no column 'dy'. Did you mean 'day'"),
        ("-p quantile_alpha=0.5", "go together"),
        ("-p max_depth=3", "leave out 'max_depth'"),
        ("-p objective=rank:ndcg", "takes the objectives"),
        ("-p time_limit=-1", "time_limit"),
    ],
)
def test_what_auto_would_ignore_is_refused(refusal, table, more, named):
    assert named in refusal(f"train t.csv --auto --target amount --model m.json {more}")


@pytest.mark.parametrize("flags", ["--feature x", "--ignore day"])
def test_a_time_that_is_no_feature_still_orders_the_folds(run, flags, monkeypatch):
    frame, y = series(100)
    frame = frame.assign(y=y).sample(frac=1, random_state=0)
    frame.to_csv("t.csv", index=False)
    monkeypatch.setattr(FoldSplit, "forward", forward := Mock(wraps=FoldSplit.forward))
    result = run(f"train t.csv --target y --auto --time Day --valid t.csv --model m.ubj {flags}")
    assert "That column is no feature." in result.err
    assert AutoRegressor().load_model("m.ubj").feature_names_in_.tolist() == ["x"]
    assert_array_equal(forward.call_args.args[0].argsort(), frame["day"].argsort())


def test_a_time_that_cannot_order_the_rows_is_refused_in_the_words_of_flags(refusal, frame):
    frame.assign(kind=frame["y"]).to_csv("t.csv", index=False)
    train = "train t.csv --target y --auto --model m.ubj"
    assert "--time names 'y', which another flag" in refusal(f"{train} --time y")
    assert "--time needs dates or numbers" in refusal(f"{train} --time kind --ignore kind")
