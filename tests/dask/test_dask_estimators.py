"""Prediction and the estimators on a cluster give what they do in memory."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import median_absolute_error

import hornbeam
from hornbeam import dask as dxgb
from hornbeam.core import XGBoostError
from tests.batches import own_categories
from tests.dask.clusters import matrix_of, spread
from tests.samples import generated, params_for, with_categories, with_targets

pytestmark = pytest.mark.slow

CLASSES = generated("multi:softprob", missing=0.1, weighted=True)
FRAME = own_categories(with_categories("binary:logistic", rows=600, missing=0.1))
RANKED = generated("rank:ndcg")


def assert_computes(client, lazy, expected):
    found = np.asarray(client.compute(lazy).result())
    np.testing.assert_array_equal(found, expected)
    assert (lazy.ndim, found.dtype) == (expected.ndim, expected.dtype)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"output_margin": True, "iteration_range": (1, 3), "strict_shape": True},
        {"pred_leaf": True},
        {"pred_contribs": True},
    ],
)
def test_predict_takes_matrices_arrays_and_frames(options, client):
    for table, params in ((CLASSES, params_for("multi:softprob")), (FRAME, {})):
        model = table.train(hornbeam, params)
        expected = model.predict(table.matrix(hornbeam), **options)
        for data in (matrix_of(client, table), spread(table).values):
            lazy = dxgb.predict(client, {"booster": model}, data, **options)
            assert isinstance(lazy, da.Array) != isinstance(data, dd.DataFrame)
            assert_computes(client, lazy, expected)


def test_a_frames_predictions_have_its_index(client):
    frame, model = FRAME.values.set_axis(np.arange(600) * 2), FRAME.train(hornbeam)
    lazy = dd.from_pandas(frame, npartitions=3)
    scored = lazy.assign(score=dxgb.inplace_predict(client, client.scatter(model), lazy))
    expected = pd.Series(model.inplace_predict(frame), frame.index, name="score")
    pd.testing.assert_series_equal(client.compute(scored.score).result(), expected)


def test_base_margins_and_missing_values_reach_each_partition(client):
    table = generated(levels=4).changed(base_margin=np.linspace(-1, 1, 600))
    model, parts, margins = table.train(hornbeam), spread(table), table.info["base_margin"]
    expected = model.inplace_predict(table.values, base_margin=margins, missing=0)
    assert_computes(
        client, dxgb.predict(client, model, matrix_of(client, table, missing=0)), expected
    )
    frame = dd.from_array(table.values, chunksize=201)
    for data in (parts.values, frame):
        options = {"base_margin": parts.info["base_margin"], "validate_features": False}
        assert_computes(
            client, dxgb.inplace_predict(client, model, data, missing=0, **options), expected
        )


def test_a_workers_warning_in_prediction_reaches_the_client(client):
    model, frame = FRAME.train(hornbeam), FRAME.values.assign(**{"of 3": "new"})
    lazy = dxgb.inplace_predict(client, model, dd.from_pandas(frame, npartitions=1))
    with pytest.warns(UserWarning, match="training did not see"):
        client.compute(lazy).result()


def fitted(client, name, table, **params):
    """The estimator from memory and from the cluster, having asserted that they are the same."""
    models = []
    for module, prefix, rows in ((hornbeam, "", table), (dxgb, "Dask", spread(table))):
        model = getattr(module, prefix + name)(n_estimators=4, subsample=0.7, **params)
        model.client, X, y, info = client, rows.values, rows.label, rows.info
        queries = {"qid": info["qid"], "eval_qid": [info["qid"]]} if "qid" in info else {}
        model.fit(X, y, sample_weight=info.get("weight"), eval_set=[(X, y)], verbose=0, **queries)
        models.append(model)
    local, remote = models
    assert remote.get_booster().save_raw() == local.get_booster().save_raw()
    assert remote.evals_result() == local.evals_result()
    assert_computes(client, remote.predict(spread(table).values), local.predict(table.values))
    return local, remote


NAMED = CLASSES.changed(label=np.array(["b", "c", "a"])[np.sort(CLASSES.label)])


@pytest.mark.parametrize(
    ("name", "table", "params"),
    [
        ("XGBRegressor", FRAME, {"eval_metric": median_absolute_error, "early_stopping_rounds": 1}),
        ("XGBRegressor", FRAME, {"offset": "number"}),
        ("XGBRegressor", with_targets(), {}),
        ("XGBRFRegressor", CLASSES, {}),
        ("XGBClassifier", FRAME, {"class_weight": {0: 2, 1: 1}}),
        ("XGBClassifier", NAMED, {"class_weight": "balanced"}),
        ("XGBClassifier", with_targets("binary:logistic"), {}),
        ("XGBRFClassifier", NAMED, {}),
        ("XGBRanker", RANKED, {}),
    ],
)
def test_an_estimator_is_its_namesake_in_memory(name, table, params, client):
    local, remote = fitted(client, name, table, **params)
    for method in ("apply", "predict_proba"):
        if hasattr(local, method):
            lazy = getattr(remote, method)(spread(table).values)
            assert_computes(client, lazy, getattr(local, method)(table.values))


@pytest.mark.parametrize(
    ("name", "table", "params"),
    [("XGBRegressor", FRAME, {"offset": "number"}), ("XGBClassifier", NAMED, {})],
)
def test_shap_values_are_lazy_and_take_a_background_in_memory(name, table, params, client):
    local, remote = fitted(client, name, table, **params)
    X = spread(table).values
    for background in (None, table.values[:40]):
        lazy = remote.shap_values(X, X_background=background)
        expected = local.shap_values(table.values, X_background=background)
        for pair in zip(lazy, expected, strict=True):
            assert_computes(client, *pair)
    with pytest.raises(XGBoostError, match="X_background must be in memory"):
        remote.shap_values(X, X_background=X)


def test_a_ranker_takes_its_queries_from_a_column(client):
    frame = pd.DataFrame(RANKED.values).add_prefix("x").assign(qid=RANKED.info["qid"])
    table = RANKED.changed(values=frame)
    del table.info["qid"]
    local, remote = fitted(client, "XGBRanker", table)
    parts = spread(table)
    assert remote.score(parts.values, parts.label) == local.score(frame, RANKED.label)


def test_an_estimator_is_stored_and_cloned_without_its_client(client, tmp_path):
    local, remote = fitted(client, "XGBClassifier", NAMED)
    X, expected = spread(NAMED).values, local.predict(NAMED.values)
    remote.save_model(tmp_path / "model.json")
    loaded, unpickled = clone(remote), pickle.loads(pickle.dumps(remote))
    loaded.load_model(tmp_path / "model.json")
    for each in (loaded, unpickled):
        assert each._client is None
        each.client = client
        assert_computes(client, each.predict(X), expected)
    stages = zip(
        remote.staged_predict_proba(X), local.staged_predict_proba(NAMED.values), strict=True
    )
    for lazy, stage in stages:
        assert_computes(client, lazy, stage)
    assert_computes(
        client, next(remote.staged_predict(X)), next(local.staged_predict(NAMED.values))
    )


def test_validation_fraction_is_refused_with_the_remedy(client):
    estimator, parts = dxgb.DaskXGBRegressor(validation_fraction=0.2), spread(CLASSES)
    with pytest.raises(XGBoostError, match=r"validation_fraction cannot .* pass eval_set"):
        estimator.fit(parts.values, parts.label)


def test_any_fitted_estimator_predicts_in_place(client):
    model = hornbeam.XGBClassifier(n_estimators=3).fit(NAMED.values, NAMED.label)
    X = spread(NAMED).values
    lazy = dxgb.inplace_predict(client, model, X)
    margins = dxgb.inplace_predict(client, model, X, predict_type="margin")
    expected = model.predict_proba(NAMED.values), model.predict(NAMED.values, output_margin=True)
    model.fit(NAMED.values, NAMED.label == "a")  # The lazy results keep the earlier model.
    assert_computes(client, lazy, expected[0])
    assert_computes(client, margins, expected[1])
    with pytest.raises(XGBoostError, match="iteration_range and validate_features need a Booster"):
        dxgb.inplace_predict(client, model, X, iteration_range=(0, 1))
    with pytest.raises(TypeError, match="Give an estimator to inplace_predict"):
        dxgb.predict(client, model, X)
