"""Raw tables give the same model on a cluster and from disk as in memory, and the same warnings."""

import datetime
import decimal
from itertools import pairwise

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hornbeam
from hornbeam import dask as dxgb
from hornbeam.core import XGBoostError
from tests.batches import Batches
from tests.dask.clusters import collection
from tests.samples import OBJECTIVES, Table, generated, params_for

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
ROWS = 300
ENDS = [0, 1, 110, 110, 240, ROWS]  # Three workers take 100 rows each.
DAYS, GRADES = RANDOM.integers(700, size=ROWS), RANDOM.integers(4, size=ROWS)
X = pd.DataFrame(
    {
        "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(DAYS, "D"),
        "wait": pd.to_timedelta(RANDOM.integers(90, size=ROWS), "h"),
        "town": np.repeat(["Hull", "York", "Ely", "Bath"], [150, 50, 50, 50]),
        "grade": pd.Categorical.from_codes(GRADES, ["poor", "fair", "good", "best"], ordered=True),
        "rooms": pd.array(RANDOM.integers(1, 7, ROWS), "Int64"),
        "note": pd.array([None] * ROWS, "string"),
        "start": RANDOM.integers(8, size=ROWS) / 4,
    }
)
Y = DAYS / 100 + 3.0 * (X["town"] == "York") + np.array([0, 2, 1, 3])[GRADES] + X["start"]
X.loc[:115, ["sold", "town"]] = None  # The first worker has none of these.
X.loc[290:, "rooms"] = None


@pytest.fixture(autouse=True)
def _keep_objects():
    """Dask would turn Python's dates and decimals into text."""
    with dask.config.set({"dataframe.convert-string": False}):
        yield


def partitions(table):
    return [table.iloc[start:stop] for start, stop in pairwise(ENDS)]


def on_cluster(frame, y):
    lazy = collection(partitions(frame.assign(y=y)))
    return lazy.drop(columns="y"), lazy["y"]


def fit_both(client, name, frame, y, start=None, **params):
    """The estimator from memory and from the cluster, which must have the same bytes."""
    params = {"n_estimators": 4} | params
    local = getattr(hornbeam, name)(**params).fit(frame, y, xgb_model=start)
    remote = getattr(dxgb, f"Dask{name}")(**params)
    remote.client = client
    remote.fit(*on_cluster(frame, y), xgb_model=start)
    assert remote.get_booster().save_raw() == local.get_booster().save_raw()
    found = client.compute(remote.predict(on_cluster(frame, y)[0])).result()
    assert_array_equal(np.asarray(found), local.predict(frame))
    return remote


def trainers(client, tmp_path, frame, y, **fields):
    """Functions that take the arguments of `train`, for each way to hold these rows."""
    fields["label"] = y
    rows = frame.assign(**fields)
    batches = [
        Table(part[list(frame)], **{name: part[name].to_numpy() for name in fields})
        for part in partitions(rows)
    ]
    lazy = collection(partitions(rows))
    remote = {name: lazy[name] for name in fields}

    def local(matrix):
        return lambda params, **options: hornbeam.train(params, matrix, 3, **options)

    def cluster(kind):
        matrix = kind(client, lazy[list(frame)], **remote)
        return lambda params, **options: dxgb.train(client, params, matrix, 3, **options)["booster"]

    return [
        local(hornbeam.DMatrix(frame, **fields)),
        local(hornbeam.ExtMemQuantileDMatrix(Batches(batches, cache_prefix=tmp_path))),
        cluster(dxgb.DaskDMatrix),
        cluster(dxgb.DaskQuantileDMatrix),
    ]


def assert_same_models(trainers, params, **options):
    in_memory, *others = (train(params, **options).save_raw() for train in trainers)
    assert [each == in_memory for each in others] == [True] * len(others)


def test_every_kind_of_column_with_a_constraint_on_an_ordered_one(client, tmp_path):
    frame = X.assign(
        price=[decimal.Decimal(int(each)) / 4 for each in DAYS],
        opens=[datetime.time(each % 24) for each in DAYS],
        built=X["sold"].dt.date,
        zoned=X["sold"].dt.tz_localize("Asia/Tokyo"),
        listed=pd.array(np.where(DAYS < 30, None, DAYS % 2 == 0), "boolean"),
    )
    params = {"monotone_constraints": {"grade": 1}}
    assert_same_models(trainers(client, tmp_path, frame, Y), params)
    fit_both(client, "XGBRegressor", frame, Y, **params)


def test_dasks_own_text_type_gives_the_same_model(client):
    with dask.config.set({"dataframe.convert-string": True}):
        fit_both(client, "XGBClassifier", X, pd.Series(np.where(Y > 6, "high", "low")))


@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical.from_codes(np.sort(GRADES), list("dcba")),
        np.sort(GRADES) * 10 - 5,
        np.sort(GRADES) > 2,
        pd.array(np.sort(GRADES) + 1, "Int64"),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(GRADES), "D"),
    ],
    ids=["categories", "integers", "booleans", "nullable", "dates"],
)
def test_class_labels_that_most_workers_lack(labels, client):
    model = fit_both(client, "XGBClassifier", X, labels)
    assert len(model.classes_) == len(set(labels))


@pytest.mark.parametrize(
    "objective",
    [each for each in OBJECTIVES if not each.startswith(("survival", "rank", "multi"))],
)
def test_an_offset_gets_the_same_intercept(objective, client):
    table, params = generated(objective, rows=ROWS), params_for(objective)
    frame = pd.DataFrame(table.values).add_prefix("x").assign(start=X["start"] / 4)
    outputs = len(np.ravel(params.get("quantile_alpha", params.get("expectile_alpha", 0))))
    model = fit_both(
        client, "XGBRegressor", frame, table.label, offset=["start"] * outputs, **params
    )
    assert model.get_booster()._learner.model.offset_intercept is not None


def test_several_classes_take_an_offset_each(client):
    frame = X.assign(b=-X["start"], c=pd.array(DAYS % 2, "Int64"))
    fit_both(client, "XGBClassifier", frame, GRADES % 3, offset=["start", "b", "c"])


def test_a_gap_in_an_offset_names_its_column(client):
    model = dxgb.DaskXGBRegressor(offset="rooms")
    model.client = client
    with pytest.raises(XGBoostError, match="offset column 'rooms'"):
        model.fit(*on_cluster(X, Y))


def test_a_model_with_an_offset_is_continued(client, tmp_path):
    start = hornbeam.XGBRegressor(n_estimators=2, offset="start").fit(X, Y)
    fit_both(client, "XGBRegressor", X, Y + 2, start, offset="start")
    ways = trainers(client, tmp_path, X.drop(columns="start"), Y + 2, base_margin=X["start"])
    assert_same_models(ways, {}, xgb_model=start.get_booster())


def test_a_model_that_learned_nothing_gets_the_same_warning_once(client, tmp_path):
    messages = []
    for train in trainers(client, tmp_path, X, Y > 6, weight=np.full(ROWS, 1 / ROWS)):
        with pytest.warns(UserWarning, match="learned nothing.*min_child_weight") as caught:
            train({"objective": "binary:logistic"})
        messages += [str(each.message) for each in caught]
    assert messages == messages[:1] * 4


def test_continued_training_learns_new_categories(client, tmp_path):
    earlier = X.assign(town=X["town"].replace({"York": "Ely", "Bath": "Wells"}))
    start = hornbeam.XGBRegressor(n_estimators=2).fit(earlier, Y)
    frame = X.assign(note=np.where(np.arange(ROWS) > 250, "late", None))
    model = fit_both(client, "XGBRegressor", frame, Y, start)
    categories = dict(model.get_booster().get_categories(export_to_arrow=True).to_arrow())
    assert categories["town"].to_pylist() == ["Ely", "Hull", "Wells", "Bath", "York"]
    assert_same_models(trainers(client, tmp_path, frame, Y), {}, xgb_model=start.get_booster())


@pytest.mark.parametrize("dtype", ["category", "str"])
def test_new_categories_that_come_as_numbers_and_differ_between_workers(dtype, client):
    shops = np.where(GRADES == 0, 9 - np.arange(ROWS) // 100, GRADES)
    earlier = pd.DataFrame({"shop": GRADES}).astype(dtype)
    start = hornbeam.XGBRegressor(n_estimators=2).fit(earlier, Y)
    fit_both(client, "XGBRegressor", pd.DataFrame({"shop": shops}), Y + shops, start)


def test_dates_that_come_as_text_continue_a_model(client):
    start = hornbeam.XGBRegressor(n_estimators=2).fit(X, Y)
    with pytest.warns(UserWarning, match="'sold' is text"):
        fit_both(client, "XGBRegressor", X.assign(sold=X["sold"].dt.strftime("%Y-%m-%d")), Y, start)
