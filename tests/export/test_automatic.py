"""The automatic estimators' ensembles predict the same by every route."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam
from hornbeam._api.fitted import BoosterModel
from hornbeam._auto.additive import AdditiveModel, LinearSplines
from hornbeam._auto.features import _calendar
from hornbeam._auto.forest import Forest
from hornbeam._auto.formulas import OPERATIONS, Formula
from hornbeam._auto.kernel import KernelModel
from hornbeam._auto.kernel_regression import curves_of
from hornbeam._auto.target_encoding import Grouping, TargetEncoding
from hornbeam._auto.trend import Trend
from hornbeam._export.calendar import calendar_features
from hornbeam._export.graph import Description, Graph
from hornbeam._export.writers import python
from tests.export.routes import (
    DIALECTS,
    assert_agrees,
    assert_compiles,
    export,
    mixed_table,
    with_unseen,
)

pytestmark = pytest.mark.slow

GOLDEN = Path(__file__).parents[1] / "stored" / "golden"
WORDS = ["Oak", "ASH", "élm", "ÉLM", "東京", "b2b", "42", "yew", "yews", "none", "x", "z" * 40]
MARKS = [" ", ", ", "_", "'", "\n\t", "-", '"\\', "/*", "@[`{", "~\x7f"]


def table(seed):
    frame, y = mixed_table(200, seed)
    counts = np.random.default_rng(seed).integers(4, size=200)
    return frame.assign(count=counts, far=1e12 + 0.1 + y.round(1), marked=counts - 999), y


FRAME, Y = table(0)
NEW = with_unseen(pd.concat([FRAME[:50], table(1)[0][:50]], ignore_index=True))


def fitted(estimator, frame, y):
    with hornbeam.config_context(verbosity=0):
        return estimator.set_params(time_limit=0.001).fit(frame, y)


@cache
def with_every_part(classes):
    """A model whose ensemble has each kind of part, which no one fit would be sure to choose."""
    estimator = hornbeam.AutoClassifier() if classes else hornbeam.AutoRegressor()
    model = fitted(estimator, FRAME, np.arange(200) % classes if classes else Y)
    ensemble, random = model._fitted.ensemble, np.random.default_rng(0)
    encoder = replace(ensemble.encoder, schema=replace(model._fitted.schema, missing=-999.0))
    values, outputs = model._fitted_model().read(FRAME, -999.0).features.values, classes or 1
    first = dict(zip(FRAME, encoder.first_features.tolist(), strict=True))

    def noise(*shape):
        return random.normal(size=shape).astype(np.float32)

    keys = [["town"], ["zone"], ["town", "count"], ["flag", "zone", "x", "marked"]]
    groupings = [Grouping.of(values, tuple(map(first.get, names))) for names in keys]
    derived = [Formula(each, (first["x"], first["count"])) for each in OPERATIONS]
    derived += [TargetEncoding(each, noise(each.size, 2)) for each in groupings]
    ensemble = replace(ensemble, encoder=encoder, derived=derived)
    params = {"multi_strategy": "multi_output_tree", "colsample_bynode": 0.1}
    matrix = hornbeam.DMatrix(ensemble.inputs(values), noise(200, outputs))
    forest = Forest.of(BoosterModel(hornbeam.train(params, matrix, 12)).trees, 0.7)
    assert set(forest.inputs) >= set(range(values.shape[1], matrix.num_col()))
    splines = LinearSplines.of(values, ~encoder.is_nominal)
    terms = len(splines.features) + groupings[0].size + groupings[1].size + 1
    coefficients = random.normal(size=(terms, outputs)) / 9
    additive = AdditiveModel(splines, groupings[:2], coefficients, np.zeros(terms))
    curves = curves_of(values, ~encoder.is_nominal, encoder.is_nominal)
    kernels = [KernelModel(curves, values[:30], noise(30, outputs), each) for each in (False, True)]
    trend = Trend(first["sold"], 0.0, 400.5, noise(outputs) / np.float64(500))
    ensemble = replace(ensemble, forests=[forest], additive=additive, kernels=kernels, trend=trend)
    model._model = model._fitted._replace(ensemble=ensemble)
    assert model._fitted.ensemble is ensemble
    return model


@pytest.mark.parametrize("classes", [0, 3])
def test_every_part_of_an_ensemble_agrees(classes, route, tmp_path):
    assert_agrees(with_every_part(classes), NEW, tmp_path, route)


def test_a_fractional_missing_marker_is_found_in_float32_too(tmp_path):
    model = fitted(hornbeam.AutoRegressor(), pd.DataFrame({"x": Y}), Y)
    ensemble = model._fitted.ensemble
    encoder = replace(ensemble.encoder, schema=replace(model._fitted.schema, missing=99.9))
    model._model = model._fitted._replace(ensemble=replace(ensemble, encoder=encoder))
    for dtype in (np.float32, np.float64):
        assert_agrees(model, pd.DataFrame({"x": [99.9, 99.8]}, dtype=dtype), tmp_path, "py")


@cache
def with_exposure():
    frame = FRAME[["x", "town"]].assign(years=Y / 9)
    estimator = hornbeam.AutoRegressor(objective="count:poisson", exposure="years")
    return fitted(estimator, frame, Y.round()), frame


def test_an_exposure_is_a_column(route, tmp_path):
    assert_agrees(*with_exposure(), tmp_path, route)


def test_an_exposure_of_zero_is_an_error_in_python(tmp_path):
    predict = runpy.run_path(export(with_exposure()[0], tmp_path, "py"))["predict"]
    with pytest.raises(ValueError, match="'years' must hold a number above 0"):
        predict({"x": 1, "town": "a", "years": 0})


def test_quantiles_with_an_offset_agree(tmp_path):
    frame = FRAME[["x", "town"]].assign(start=Y / 2)
    estimator = hornbeam.AutoRegressor(
        objective="reg:quantileerror", quantile_alpha=[0.4, 0.5, 0.6], offset="start"
    )
    assert_agrees(fitted(estimator, frame, Y), frame, tmp_path, "py")


@cache
def with_words():
    random = np.random.default_rng(0)
    chosen = random.integers(len(WORDS), size=(400, 4))
    texts = ["".join(WORDS[at] + random.choice(MARKS) for at in row) for row in chosen]
    frame = pd.DataFrame({"text": texts})
    model = fitted(hornbeam.AutoRegressor(), frame, np.sin(chosen).sum(axis=1))
    others = [None, "", "?!", "None", "oak oak OAK", "ye yewss oakash", "Élm", "yew\xa0oak", "b2b"]
    new = pd.DataFrame({"text": [*texts[:40], *others]})
    assert len(np.unique(model.predict(new[-9:]))) > 3
    return model, new


@pytest.mark.parametrize("route", ["onnx", "h", "py"])
def test_the_words_of_free_text_agree(route, tmp_path):
    model, frame = with_words()
    assert_agrees(model, frame, tmp_path, route)
    assert_agrees(model, frame[41:42], tmp_path, route)


@pytest.mark.parametrize("route", DIALECTS)
def test_sql_refuses_words_by_name(route, tmp_path):
    with pytest.raises(ValueError, match="words of a column of free text"):
        export(with_words()[0], tmp_path, route)


def test_the_headers_compile_cleanly(tmp_path):
    for model in (with_every_part(3), with_words()[0]):
        assert_compiles(export(model, tmp_path, "h"))


def test_the_calendar_features_hold_over_centuries():
    graph = Graph()
    features = calendar_features(graph, graph.input("days", "number"))
    module = {}
    exec(
        python.write(Description(graph.inputs, graph.nodes, features, [], [], {}, False, [])),
        module,
    )
    years = np.array([1, 1600, 1601, 1900, 1901, 1970, 2000, 2001, 2024, 2025, 2100, 2101, 9999])
    new_years = (years - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
    days = np.add.outer(new_years, [-1, -1e-7, 0, 0.5, 1 / 86_400, 59, 60, 364.9, np.nan]).ravel()
    found = [module["predict"]({"days": each}) for each in days]
    np.testing.assert_array_equal(found, np.stack(_calendar(days), axis=1, dtype=np.float32))


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_released_model_with_dates_agrees(release, route, tmp_path):
    folder = GOLDEN / f"tables-{release}"
    frame = hornbeam.read_table(folder / "table.csv", category="zone")
    assert_agrees(hornbeam.load(folder / "model-command-auto.ubj"), frame, tmp_path, route)


def test_a_cross_that_has_only_hashes_is_refused_by_name(tmp_path, monkeypatch):
    model = with_every_part(0)
    *others, cross = model._fitted.ensemble.derived
    hashed = cross._replace(grouping=replace(cross.grouping, values=None))
    ensemble = replace(model._fitted.ensemble, derived=[*others, hashed])
    monkeypatch.setattr(model, "_model", model._fitted._replace(ensemble=ensemble))
    with pytest.raises(ValueError, match="feature cross of 'flag', 'zone', 'x', 'marked'"):
        export(model, tmp_path, "py")
