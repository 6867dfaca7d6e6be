"""`evaluate`, `inspect` and `predict --shap` on each kind of file that `hornbeam.load` reads."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, roc_auc_score

import hornbeam as hb
from hornbeam import hep
from tests.auto.conftest import _few_rounds  # noqa: F401
from tests.importers.test_catboost import STORED, rows

pytestmark = pytest.mark.slow

TUMOURS = load_breast_cancer(as_frame=True)
X, Y = TUMOURS.data.iloc[:, :5].rename(columns=lambda x: x.replace(" ", "_")), TUMOURS.target
TABLE = X.assign(event=np.arange(len(X)), y=Y)
KINDS = {
    "ours": "trees",
    "linear": "linear",
    "auto": "automatic",
    "k-fold": "k-fold",
    "xgboost": "trees",
    "lightgbm": "trees",
    "catboost": "trees",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of two classes from each source, with its table beside it."""
    folder, small = tmp_path_factory.mktemp("models"), hb.XGBClassifier(n_estimators=3)
    models = {
        "ours": hb.XGBClassifier(n_estimators=4, max_depth=2).fit(X, Y),
        "linear": hb.XGBClassifier(n_estimators=4, booster="gblinear").fit(X, Y),
        "auto": hb.AutoClassifier(cv=2).fit(X, Y),
        "k-fold": hep.KFoldClassifier(small, folds=3, by="event").fit(TABLE.drop(columns="y"), Y),
        "xgboost": xgboost.XGBClassifier(n_estimators=4, n_jobs=1).fit(X, Y),
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1)
        .fit(X, Y)
        .booster_,
    }
    for name, model in models.items():
        model.save_model(folder / f"{name}.json")
        TABLE.to_csv(folder / f"{name}.csv", index=False)
    (folder / "catboost.json").write_bytes(STORED["binary.json"].tobytes())
    chances = STORED["binary.proba"][:, 1]
    classes = hb.load(folder / "catboost.json").classes_
    labels = classes[np.random.default_rng(0).binomial(1, chances)]
    rows("binary").assign(y=labels).to_csv(folder / "catboost.csv", index=False)
    return folder


@pytest.fixture(params=KINDS)
def files(request, folder):
    return folder / f"{request.param}.json", folder / f"{request.param}.csv"


def test_the_scores_are_scikit_learns_beside_a_constants(run, files):
    model, table = hb.load(files[0]), pd.read_csv(files[1])
    chances, y = model.predict_proba(table)[:, 1], table.y == model.classes_[1]
    found = run("evaluate --target y --json", *files).json
    scores = found["scores"]
    assert (found["objective"], next(iter(scores))) == ("binary:logistic", "logloss")
    assert scores["logloss"]["model"] == pytest.approx(log_loss(y, chances), rel=1e-5)
    assert scores["logloss"]["constant"] == pytest.approx(log_loss(y, y * 0 + y.mean()), rel=1e-5)
    assert scores["auc"]["model"] == pytest.approx(roc_auc_score(y, chances), rel=1e-5)
    assert (scores["auc"]["constant"], scores["auc"]["better"]) == (0.5, "higher")


def test_shap_values_are_pythons_and_add_up_to_the_log_odds(run, files):
    model, found = hb.load(files[0]), run("predict --shap --keep y", *files).table
    values, bias = hb.interpret.shap_values(model, pd.read_csv(files[1]))
    assert list(found.columns[[0, -2]]) == ["y", "bias"]
    assert found.columns[1] == f"shap_{pd.read_csv(files[1]).columns[0]}"
    assert_allclose(found.iloc[:, 1:-1], np.column_stack([values, bias]), atol=1e-5)
    assert_allclose(expit(found.iloc[:, 1:-1].sum(axis=1)), found.iloc[:, -1], atol=1e-5)


def test_inspect_gives_the_task_the_columns_and_their_importance(run, files):
    about, model = run("inspect --json", files[0]).json, hb.load(files[0])
    assert (about["kind"], about["task"]) == (KINDS[files[0].stem], "binary")
    assert about["classes"] == list(map(str, model.classes_))
    assert about["size"]["bytes"] == files[0].stat().st_size
    assert (about["blend"] is not None) == (about["kind"] == "automatic")
    importances = {each["name"]: each["importance"] for each in about["columns"]}
    unused = ["y"] if about["kind"] == "k-fold" else ["y", "event"]
    assert list(importances) == [name for name in pd.read_csv(files[1]) if name not in unused]
    if about["kind"] == "linear":
        assert_allclose(list(importances.values()), model.coef_)
    else:
        assert sum(importances.values()) == pytest.approx(1)
    lines = run("inspect", files[0]).out.splitlines()
    assert lines[-len(importances)].split()[0] == max(
        importances, key=lambda x: abs(importances[x])
    )


def test_the_size_and_the_gains_are_xgboosts(run, folder):
    about = run("inspect --json", folder / "xgboost.json").json
    booster = xgboost.Booster(model_file=folder / "xgboost.json")
    gains, dump = booster.get_score(importance_type="total_gain"), "".join(booster.get_dump())
    shares = [gains[name] / sum(gains.values()) for name in X]
    assert_allclose([each["importance"] for each in about["columns"]], shares, rtol=1e-5)
    depth = max(line.count("\t") for line in dump.splitlines())
    size = [about["size"][key] for key in ("rounds", "trees", "leaves", "depth")]
    assert size == [4, 4, dump.count("leaf="), depth]


def test_a_k_fold_model_shows_its_folds(run, folder):
    about = run("inspect --json", folder / "k-fold.json").json
    assert (about["size"]["folds"], about["size"]["trees"]) == (3, 9)
    assert about["roles"] == {"fold_by": "event"}
