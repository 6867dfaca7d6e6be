"""Every kind of booster predicts the same by every route."""

from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

import hornbeam
from hornbeam._engine.objectives import OBJECTIVES
from hornbeam._export.outputs import _sorting_network
from tests.export.routes import assert_agrees, comparison, export, mixed_table, with_unseen

pytestmark = pytest.mark.slow

FRAME, Y = mixed_table()
NEW = with_unseen(pd.concat([FRAME[:100], mixed_table(100, seed=1)[0]], ignore_index=True))
CLASSES = np.digitize(Y, np.quantile(Y, [0.3, 0.6]))
GOLDEN = Path(__file__).parents[1] / "stored" / "golden"
LEVELS = [0.1, 0.45, 0.5, 0.52, 0.9]


def trained(params, label=Y, frame=FRAME, rounds=6, **fields):
    return hornbeam.train(
        {"max_depth": 5} | params, hornbeam.DMatrix(frame, label, **fields), rounds
    )


@cache
def of_objective(name):
    objective, params = OBJECTIVES[name], {"objective": name}
    if objective.level_parameter:
        return trained(params | {objective.level_parameter: LEVELS, "eta": 1})
    if objective.needs_label_bounds:
        return trained(params, None, label_lower_bound=Y, label_upper_bound=Y + 1)
    if objective.task == "multiclass":
        return trained(params | {"num_class": 3}, CLASSES)
    if objective.task == "ranking":
        return trained(params, CLASSES == 2, group=[30] * 10)
    return trained(params, CLASSES == 2 if "logi" in name or objective.task == "binary" else Y)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_has_its_link(name, tmp_path):
    assert_agrees(of_objective(name), NEW, tmp_path, "py")


@pytest.mark.parametrize(
    "name",
    [
        *("binary:hinge", "binary:logitraw", "count:poisson", "multi:softmax"),
        *("reg:expectileerror", "reg:quantileerror"),
    ],
)
def test_each_kind_of_link_agrees(name, route, tmp_path):
    assert_agrees(of_objective(name), NEW, tmp_path, route)


def mixed_leaves():
    matrix = hornbeam.DMatrix(FRAME, np.column_stack([Y, -Y * Y]))
    first = hornbeam.train({}, matrix, 2)
    return hornbeam.train({"multi_strategy": "multi_output_tree"}, matrix, 2, xgb_model=first)


def stopped_early():
    model = hornbeam.XGBRegressor(learning_rate=1, early_stopping_rounds=4)
    model.fit(FRAME[:200], Y[:200], eval_set=[(FRAME[200:], Y[200:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    return model


VECTORS = {"multi_strategy": "multi_output_tree"}
MODELS = {
    "vector leaves": lambda: trained(
        VECTORS | {"objective": "multi:softprob", "num_class": 3}, CLASSES
    ),
    "both kinds of leaf": mixed_leaves,
    "dart": lambda: trained({"booster": "dart", "rate_drop": 0.5}),
    "a forest": lambda: hornbeam.XGBRFRegressor(n_estimators=3).fit(FRAME, Y),
    "several labels": lambda: hornbeam.XGBClassifier(n_estimators=3).fit(FRAME, np.eye(3)[CLASSES]),
    "one category a split": lambda: trained({"max_cat_to_onehot": 99}),
    "zeros as missing": lambda: trained({"zero_as_missing": True}),
    "stopped early": stopped_early,
    "no splits": lambda: trained({"gamma": 1e9, "verbosity": 0}),
    "no rounds": lambda: trained({}, rounds=0),
}


@cache
def model_of(name):
    with hornbeam.config_context(verbosity=0):
        return MODELS[name]()


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_forest_agrees(name, route, tmp_path):
    assert_agrees(model_of(name), NEW, tmp_path, route)


def test_a_linear_model_agrees(route, tmp_path):
    frame = FRAME[["x", "flag", "wait"]]
    model = hornbeam.XGBClassifier(booster="gblinear", n_estimators=5).fit(frame, CLASSES)
    assert_agrees(model, frame, tmp_path, route)


def test_an_offset_is_a_column(route, tmp_path):
    frame = FRAME.assign(start=np.log(Y) / 2)
    model = hornbeam.XGBRegressor(objective="count:poisson", offset="start", n_estimators=4)
    assert_agrees(model.fit(frame, Y), frame, tmp_path, route)


def test_the_missing_marker_is_a_missing_value(route, tmp_path):
    frame = pd.DataFrame({"x": np.where(Y > 8, -999.1, FRAME["x"].fillna(1))})
    model = hornbeam.XGBRegressor(missing=-999.1, n_estimators=4).fit(frame, Y)
    others = pd.DataFrame({"x": [np.nan, -999.1 + 1e-9, -999, -1000]})
    assert_agrees(model, pd.concat([frame, others], ignore_index=True), tmp_path, route)


def test_codes_without_categories_are_cut_to_whole_numbers(route, tmp_path):
    codes = np.arange(300.0)[:, None] % 12
    model = trained({}, codes[:, 0] % 5, codes, feature_types=["c"])
    cells = [*np.arange(0, 14, 0.25), -0.5, -3, 1e9, np.nan]
    assert_agrees(model, pd.DataFrame({"f0": cells}), tmp_path, route)


def test_categories_too_large_for_a_double_are_text(route, tmp_path):
    frame = pd.DataFrame({"id": pd.Categorical(2**60 + np.arange(300) % 4)})
    assert_agrees(trained({}, np.arange(300) % 4, frame), frame, tmp_path, route)


@pytest.mark.parametrize("scale", [1e-42, 1e-9, 1, 1e30])
def test_doubles_around_a_threshold_go_the_way_of_their_float32(scale, route, tmp_path):
    values = (np.array([0, 0.1, 1 / 3, 0.5, 1, 2, 3, -1, -0.7, 1023.99]) * scale).astype(np.float32)
    frame = pd.DataFrame({"x": np.tile(values, 3)})
    model = trained({"max_depth": 9, "eta": 1, "lambda": 0}, np.arange(30) % 10, frame, 1)
    exact = values.astype(np.float64)
    ties = (exact + np.nextafter(values, np.float32("-inf"))) / 2
    around = [np.nextafter(each, side) for each in (exact, ties) for side in (-np.inf, np.inf)]
    cells = np.concatenate([exact, ties, *around, [-1e-60, -0.0]])
    assert len(np.unique(model.inplace_predict(cells[:, None]))) == len(values)
    assert_agrees(model, pd.DataFrame({"x": cells}), tmp_path, route)


def test_a_tree_of_a_thousand_levels_agrees(route, tmp_path):
    frame = pd.DataFrame({"x": np.arange(1100.0)})
    params = {"max_depth": 0, "max_leaves": 2000, "tree_method": "exact", "lambda": 0}
    model = trained(params | {"max_depth": 2000, "max_leaves": 0}, frame["x"] % 2, frame, 1)
    assert model._learner.model.rounds[0][0].depth > 1000
    assert_agrees(model, frame[::10], tmp_path, route)


def test_more_trees_and_joins_than_one_expression_takes_agree(route, tmp_path):
    codes = np.random.default_rng(0).integers(3, size=(200, 70))
    frame = pd.DataFrame(codes).add_prefix("c").astype("category")
    model = trained({"max_depth": 1}, (codes == 1).sum(axis=1), frame, 1100)
    assert len(model.get_score()) > 64
    assert_agrees(model, frame[:20], tmp_path, route)


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_released_model_with_dates_and_an_offset_agrees(release, tmp_path):
    folder = GOLDEN / f"tables-{release}"
    frame = hornbeam.read_table(folder / "table.csv", category="zone")
    assert_agrees(hornbeam.load(folder / "model-command.ubj"), frame, tmp_path, "py")


def test_sparse_training_data_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="absent entries are missing"):
        export(GOLDEN / "0.1" / "booster-sparse.json", tmp_path, "py")


def test_the_comparison_finds_a_wrong_export(route, tmp_path, monkeypatch):
    other, real = of_objective("reg:absoluteerror"), hornbeam.export
    monkeypatch.setattr(hornbeam, "export", lambda _, path, **more: real(other, path, **more))
    assert not comparison(of_objective("reg:squarederror"), NEW, tmp_path, route).agrees


@pytest.mark.parametrize("count", range(1, 13))
def test_the_sorting_network_sorts_every_list_of_zeros_and_ones(count):
    bits = np.arange(2**count) >> np.arange(count)[:, None] & 1
    for pair in map(list, _sorting_network(count)):
        bits[pair] = np.sort(bits[pair], axis=0)
    assert (np.diff(bits, axis=0) >= 0).all()


def test_a_model_from_lightgbm_agrees(route, tmp_path):
    frame, new = (each[["x", "flag", "town"]].astype({"town": "category"}) for each in (FRAME, NEW))
    params = {"objective": "multiclass", "num_class": 3, "min_data_per_group": 1, "verbose": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(frame, CLASSES), 4)
    assert_agrees(hornbeam.load(booster.model_to_string().encode()), new, tmp_path, route)
