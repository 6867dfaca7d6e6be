"""SHAP values against background rows, for each kind of model and of input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb
from hornbeam.interpret import shap_values
from tests.coalitions import interventional_values
from tests.samples import generated, params_for, with_categories, with_targets

TABLE = generated(missing=0.15)
ROWS, BACKGROUND = TABLE.values[:8], TABLE.values[100:125]
LEAFWISE = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 100}
MODELS = {
    "regression": (TABLE, {}),
    "leaf-wise": (TABLE, LEAFWISE),
    "classes": (generated("multi:softprob", missing=0.15), params_for("multi:softprob")),
    "targets": (with_targets(missing=0.15), {}),
    "vector leaves": (with_targets(missing=0.15), {"multi_strategy": "multi_output_tree"}),
    "dart": (TABLE, {"rate_drop": 0.5}),
    "forest": (TABLE, {"num_parallel_tree": 3, "subsample": 0.5}),
    "linear": (with_targets(missing=0.15), {"booster": "gblinear"}),
    "constant": (TABLE, {"verbosity": 0, "gamma": 1e9}),
}


@pytest.fixture(scope="module")
def booster():
    return TABLE.train(hb)


def assert_shapleys(found, predict, rows, background, weights=None):
    values, bias = found
    expected = interventional_values(predict, rows, background, weights)
    assert_allclose(values.reshape(expected.shape), expected, atol=2e-6)
    assert_allclose(values.sum(axis=-1) + bias, predict(rows), atol=1e-5)


def margins_of(booster, **options):
    return lambda rows: booster.predict(hb.DMatrix(rows), output_margin=True, **options)


@pytest.mark.parametrize("name", MODELS)
def test_values_are_shapleys(name):
    table, params = MODELS[name]
    model = table.train(hb, params)
    found = shap_values(model, ROWS, X_background=BACKGROUND)
    assert_shapleys(found, margins_of(model), ROWS, BACKGROUND)
    for own, usual in zip(found, shap_values(model, ROWS), strict=True):
        assert (own.shape, own.dtype) == (usual.shape, usual.dtype)


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
@pytest.mark.parametrize("growth", [{}, LEAFWISE], ids=["depth-wise", "leaf-wise"])
def test_values_are_the_shap_packages(objective, growth):
    table = generated(objective, rows=2000, columns=20, missing=0.1)
    model = table.train(hb, params_for(objective) | growth)
    rows, background = table.values[:50], table.values[50:150]
    explainer = shap.TreeExplainer(xgboost.Booster(model_file=model.save_raw()), background)
    values, bias = shap_values(model, rows, X_background=background)
    assert_allclose(np.moveaxis(values, -1, 1), explainer.shap_values(rows), atol=1e-5)
    assert_allclose(bias[0], explainer.expected_value, atol=1e-5)


def test_nodes_that_xgboost_has_pruned_play_no_part():
    pruned = TABLE.train(xgboost, {"tree_method": "exact", "gamma": 5})
    model = hb.Booster(model_file=pruned.save_raw())
    found = shap_values(model, ROWS, X_background=BACKGROUND)
    assert_shapleys(found, margins_of(model), ROWS, BACKGROUND)


def test_a_range_of_rounds_is_explained(booster):
    found = shap_values(booster, ROWS, X_background=BACKGROUND, iteration_range=(1, 3))
    assert_shapleys(found, margins_of(booster, iteration_range=(1, 3)), ROWS, BACKGROUND)


@pytest.mark.parametrize("name", ["regression", "linear"])
def test_a_backgrounds_rows_count_by_their_weights(name):
    table, params = MODELS[name]
    model, weights = table.train(hb, params), np.arange(25) % 4
    found = shap_values(model, ROWS, X_background=hb.DMatrix(BACKGROUND, weight=weights))
    assert_shapleys(found, margins_of(model), ROWS, BACKGROUND, weights)


def test_raw_frames_are_read_by_the_models_schema():
    table = with_categories(rows=600, missing=0.1)
    frame = table.values.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(range(600), "D"))
    model = hb.XGBRegressor(n_estimators=5).fit(frame, table.label + np.arange(600) / 300)
    rows, background = frame[:6], frame[300:320]

    def predict(sources):
        """Each cell of `sources` is the row of the frame that its value comes from."""
        cells = {name: frame[name].array[sources[:, at]] for at, name in enumerate(frame)}
        return model.predict(pd.DataFrame(cells))

    found = model.shap_values(rows, X_background=background)
    sources = (np.tile(each.index, (5, 1)).T for each in (rows, background))
    assert_shapleys(found, predict, *sources)
    assert found[0].any(axis=0).all()

    text = background.astype(dict.fromkeys(frame.columns[1:4], object)).iloc[:, ::-1]
    for other in (text.assign(label=1), pl.from_pandas(background), background.to_dict("records")):
        assert_array_equal(model.shap_values(rows, X_background=other)[0], found[0])


def test_every_layout_gives_the_same_bits():
    table = generated(missing=0.15, levels=16)
    table.values += 0.1  # A model that has seen zeros would warn of sparse input.
    model, expected = table.train(hb), None
    for source in (table, table.sparse()):
        for data in (source.values, source.matrix(hb), hb.QuantileDMatrix(source.values)):
            found = [each.tobytes() for each in shap_values(model, data, X_background=data)]
            assert found == (expected := expected or found)


def test_the_missing_value_applies_to_the_background(booster):
    rows, background = (np.nan_to_num(each, nan=-999) for each in (ROWS, BACKGROUND))
    assert_array_equal(
        shap_values(booster, rows, X_background=background, missing=-999)[0],
        shap_values(booster, ROWS, X_background=BACKGROUND)[0],
    )


def test_each_row_keeps_its_own_offset_in_its_bias():
    frame = pd.DataFrame(TABLE.values).add_prefix("x").assign(start=np.linspace(-1, 1, 600))
    model = hb.XGBRegressor(n_estimators=3, offset="start").fit(frame, TABLE.label)
    values, bias = model.shap_values(frame, X_background=frame[:50])
    assert_allclose(values.sum(axis=1) + bias, model.predict(frame), atol=1e-5)
    assert_allclose(bias - frame["start"], model.predict(frame[:50].assign(start=0)).mean(), 1e-5)
    without = model.shap_values(frame, X_background=frame[:50].drop(columns="start"))
    assert_array_equal(without[0], values)
    assert_array_equal(without[1], bias)
    with pytest.raises(ValueError, match="offset needs X to be a frame with the column 'start'"):
        model.shap_values(frame.drop(columns="start"), X_background=frame)


def test_an_exposure_enters_the_bias_as_its_logarithm():
    frame = pd.DataFrame(TABLE.values).add_prefix("x").assign(years=np.linspace(0.1, 2, 600))
    model = hb.XGBRegressor(n_estimators=3, objective="count:poisson", exposure="years")
    model.fit(frame, np.arange(600) % 3)
    for values, bias in (
        model.shap_values(frame, X_background=frame[:50]),
        shap_values(model.get_booster(), frame, X_background=frame[:50]),
    ):
        assert_allclose(np.exp(values.sum(axis=1) + bias), model.predict(frame), 1e-5)


def test_no_rows_get_no_values(booster):
    values, bias = shap_values(booster, ROWS[:0], X_background=BACKGROUND)
    assert (values.shape, bias.shape) == ((0, 6), (0,))


@pytest.mark.parametrize(
    ("background", "options", "named"),
    [
        (BACKGROUND[:0], {}, "X_background is empty"),
        (hb.DMatrix(BACKGROUND, weight=np.zeros(25)), {}, "X_background has no weight"),
        (BACKGROUND[:, :5], {}, r"5 feature columns.*\(In X_background"),
        (np.full((2, 6), np.inf), {}, r"inf.*\(In X_background"),
        (hb.DMatrix(BACKGROUND), {"missing": 0}, "missing cannot change a DMatrix"),
    ],
)
def test_a_bad_background_is_named(booster, background, options, named):
    with pytest.raises(ValueError, match=named):
        shap_values(booster, ROWS, X_background=background, **options)
