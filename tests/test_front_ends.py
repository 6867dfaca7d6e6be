"""A model from any front end scores its table through any other: dates, text and an offset."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hornbeam as hb
from hornbeam import dask as dxgb
from hornbeam._cli import main
from tests.dask.clusters import collection
from tests.dask.conftest import client  # noqa: F401

RANDOM = np.random.default_rng(0)
ROWS = 300
DAYS = RANDOM.integers(700, size=ROWS)
X = pd.DataFrame(
    {
        "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(DAYS, "D"),
        "town": RANDOM.choice(["Ely", "York", "Bath"], ROWS),
        "area": RANDOM.integers(30, 90, ROWS) / 2,
        "note": np.nan,
        "start": RANDOM.integers(8, size=ROWS) / 4,
    }
)
Y = DAYS / 100 + 3 * (X["town"] == "York") + X["area"] / 10 + X["start"]
FEATURES = X.drop(columns="start")
TABLE = X.assign(y=Y, note="late").iloc[:, ::-1]  # As it is scored.

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column 'sold' is text")]


def command(*words):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    assert stopped.value.code == 0


def spread(frame):
    return collection([frame[:1], frame[1:120], frame[120:]])


def train_command(*flags):
    def train(path, cluster):
        table = FEATURES if "--auto" in flags else X
        data = path.with_name("train.csv")
        table.assign(y=Y).to_csv(data, index=False, date_format="%d/%m/%Y")
        command("train", data, "--target", "y", "--model", path, *flags)

    return train


def train_booster(path, cluster):
    hb.train({}, hb.DMatrix(FEATURES, Y), 20).save_model(path)


def train_estimator(path, cluster):
    hb.XGBRegressor(n_estimators=20, offset="start").fit(X, Y).save_model(path)


def train_on_dask(path, cluster):
    estimator, table = dxgb.DaskXGBRegressor(n_estimators=20, offset="start"), X.assign(y=Y)
    estimator.client = cluster
    estimator.fit(spread(table).drop(columns="y"), spread(table)["y"]).save_model(path)


def train_automatic(path, cluster):
    hb.AutoRegressor().fit(FEATURES, Y).save_model(path)


BOOSTERS = {
    "booster": train_booster,
    "estimator": train_estimator,
    "dask": train_on_dask,
    "command line": train_command("--offset", "start", "--rounds", 20),
}
TRAINERS = BOOSTERS | {"auto": train_automatic, "command line auto": train_command("--auto")}


@pytest.fixture(scope="module")
def trained(client, tmp_path_factory):  # noqa: F811
    """Trains each front end's model once, and gives its file and its predictions."""
    found = {}

    def trained(name):
        if name not in found:
            path = tmp_path_factory.mktemp("model") / "model.json"
            TRAINERS[name](path, client)
            found[name] = path, hb.load(path).predict(X)
        return found[name]

    return trained


@pytest.fixture(scope="module")
def csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    TABLE.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def tables(csv):
    """The table with typed dates, and as each reader gives its file."""
    return [TABLE, pd.read_csv(csv), pl.read_csv(csv), hb.read_table(csv)]


@pytest.mark.parametrize("name", TRAINERS)
def test_the_model_has_learned_from_every_kind_of_column(name, trained):
    assert np.corrcoef(trained(name)[1], Y)[0, 1] > 0.97


@pytest.mark.parametrize("name", ["dask", "command line"])
def test_each_front_end_trains_the_same_model(name, trained):
    assert_allclose(trained(name)[1], trained("estimator")[1], rtol=1e-6)


@pytest.mark.parametrize("name", TRAINERS)
def test_an_estimator_scores_and_explains_it(name, trained, tables):
    path, expected = trained(name)
    model = hb.load(path)
    for table in tables:
        assert_allclose(model.predict(table), expected, rtol=1e-6)
        values, bias = hb.interpret.shap_values(model, table[:20])
        assert_allclose(values.sum(axis=1) + bias, expected[:20], rtol=1e-5)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_scores_it(name, trained, tables):
    path, expected = trained(name)
    booster = hb.Booster(model_file=path)
    for table in tables:
        assert_allclose(booster.inplace_predict(table), expected, rtol=1e-6)
        assert_allclose(booster.predict(hb.DMatrix(table)), expected, rtol=1e-6)
        assert_allclose(list(hb.load(path).staged_predict(table))[-1], expected, rtol=1e-6)


@pytest.mark.parametrize("name", BOOSTERS)
def test_dask_scores_it(name, trained, tables, client):  # noqa: F811
    path, expected = trained(name)
    booster, estimator = hb.Booster(model_file=path), dxgb.DaskXGBRegressor()
    estimator.client = client
    estimator.load_model(path)
    for frame in map(spread, tables[:2]):
        matrix = dxgb.DaskDMatrix(client, frame)
        lazy = [estimator.predict(frame), dxgb.inplace_predict(client, booster, frame)]
        for each in [*lazy, dxgb.predict(client, booster, matrix)]:
            assert_allclose(client.compute(each).result(), expected, rtol=1e-6)


@pytest.mark.parametrize("name", TRAINERS)
def test_dask_scores_it_as_an_estimator(name, trained, tables, client):  # noqa: F811
    path, expected = trained(name)
    for frame in map(spread, tables[:2]):
        lazy = dxgb.inplace_predict(client, hb.load(path), frame)
        assert_allclose(client.compute(lazy).result(), expected, rtol=1e-6)


@pytest.mark.parametrize("name", TRAINERS)
def test_the_command_line_scores_it(name, trained, csv, capsys):
    path, expected = trained(name)
    capsys.readouterr()
    command("predict", path, csv)
    assert_allclose(pd.read_csv(io.StringIO(capsys.readouterr().out)).iloc[:, -1], expected, 1e-6)


@pytest.mark.parametrize("name", TRAINERS)
def test_the_report_scores_it(name, trained, tables, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    path, expected = trained(name)
    [score, *_] = hb.report(hb.load(path), tables[1][:50], Y[:50])._page.sections[0].scores
    assert float(score.value) == pytest.approx(np.sqrt(np.mean((expected - Y)[:50] ** 2)), 1e-3)
