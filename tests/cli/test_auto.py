import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hornbeam import AutoClassifier, AutoRegressor
from tests.auto.conftest import _few_rounds, sales  # noqa: F401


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


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("--rounds 100", "--rounds does not go with --auto"),
        ("--group shop", "--group does not go"),
        ("-p max_depth=3", "leave out 'max_depth'"),
        ("-p objective=count:poisson", "takes the objectives"),
        ("-p time_limit=-1", "time_limit"),
    ],
)
def test_what_auto_would_ignore_is_refused(refusal, table, more, named):
    assert named in refusal(f"train t.csv --auto --target amount --model m.json {more}")
