import json

import numpy as np
import pytest
import xgboost

import hornbeam
from tests.models import trees
from tests.samples import Table, generated, params_for


@pytest.fixture(scope="module")
def table():
    return generated(rows=200)


@pytest.mark.parametrize(
    ("name", "alias", "value"),
    [
        ("eta", "learning_rate", 0.1),
        ("gamma", "min_split_loss", 2),
        ("lambda", "reg_lambda", 9),
        ("alpha", "reg_alpha", 1),
        ("seed", "random_state", 5),
    ],
)
def test_an_alias_has_the_effect_of_its_name(table, name, alias, value):
    named, aliased, neither = (
        trees(table.train(hornbeam, {"subsample": 0.8} | params, 2))
        for params in ({name: value}, {alias: value}, {})
    )
    assert named == aliased != neither


@pytest.mark.parametrize(
    ("unused", "obeyed"),
    [
        ("eta", "learning_rate"),
        ("gamma", "min_split_loss"),
        ("lambda", "reg_lambda"),
        ("alpha", "reg_alpha"),
        ("random_state", "seed"),
        ("n_jobs", "nthread"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_of_two_names_for_a_parameter_the_one_that_xgboost_obeys_counts(
    table, unused, obeyed, step
):
    def value_in(booster):
        learner = json.loads(booster.save_config())["learner"]
        settings = learner["generic_param"] | learner["gradient_booster"]["tree_train_param"]
        return float(settings.get(obeyed) or settings[unused])

    params = dict([(unused, 2), (obeyed, 1)][::step])
    with pytest.warns(UserWarning, match=f"{unused}=2 is not used, since {obeyed}=1"):
        booster = table.train(hornbeam, params, 1)
    assert value_in(booster) == value_in(table.train(xgboost, params, 1)) == 1
    booster.set_param(unused, 2)
    assert value_in(booster) == 2
    table.train(hornbeam, {unused: "1", obeyed: 1}, 1)  # They agree, so there is no warning.


@pytest.mark.parametrize(
    "params",
    [
        {"eta": "0.5", "max_depth": "2"},
        {"eta": np.float32(0.5), "max_depth": np.int64(2)},
        {"eta": 0.5, "max_depth": 2.0, "gamma": None, "n_jobs": 1},
        [("eta", 0.5), ("max_depth", 2)],
    ],
    ids=str,
)
def test_values_come_as_text_or_as_any_kind_of_number(table, params):
    expected = table.train(hornbeam, {"eta": 0.5, "max_depth": 2}, 2)
    assert hornbeam.train(params, table.matrix(hornbeam), 2).save_raw() == expected.save_raw()


@pytest.mark.parametrize("name", ["silent", "use_label_encoder", "n_estimators", "max_dept"])
def test_an_unknown_parameter_is_named_in_a_warning_and_training_goes_on(table, name):
    with pytest.warns(UserWarning, match=f"'{name}'") as caught:
        model = table.train(hornbeam, {name: 1})
    assert len(caught) == 1
    assert model.save_raw() == table.train(hornbeam).save_raw()


def test_a_misspelt_parameter_gets_a_suggestion(table):
    with pytest.warns(UserWarning, match="did you mean 'max_depth'"):
        table.train(hornbeam, {"max_dept": 1}, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("eta", -0.1),
        ("eta", float("nan")),
        ("eta", "fast"),
        ("gamma", -1),
        ("reg_lambda", -1),
        ("alpha", float("inf")),
        ("max_depth", -1),
        ("max_depth", 2.5),
        ("max_leaves", -1),
        ("min_child_weight", -1),
        ("max_delta_step", -1),
        ("subsample", 0),
        ("subsample", 1.1),
        ("colsample_bytree", 0),
        ("colsample_bylevel", 2),
        ("colsample_bynode", [0.5]),
        ("scale_pos_weight", -1),
        ("max_bin", 1),
        ("max_bin", 65_537),
        ("tree_method", "histogram"),
        ("grow_policy", "leafwise"),
        ("objective", "reg:squared"),
        ("eval_metric", "accuracy"),
        ("base_score", float("nan")),
        ("seed", "lucky"),
        ("nthread", 1.5),
    ],
    ids=str,
)
def test_a_bad_value_is_named_with_its_parameter(table, name, value):
    with pytest.raises(ValueError, match=name) as caught:
        hornbeam.train({name: value}, table.matrix(hornbeam), 1)
    assert repr(value) in str(caught.value)


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"objective": "multi:softprob"}, "num_class"),
        ({"objective": "binary:logistic", "num_class": 3}, "num_class"),
        ({"objective": "binary:logistic", "base_score": 2}, "base_score"),
        (params_for("multi:softprob") | {"base_score": [0, 1]}, "base_score"),
        ({"tree_method": "exact", "max_leaves": 4}, "max_leaves"),
        ({"tree_method": "exact", "grow_policy": "lossguide"}, "grow_policy"),
    ],
    ids=str,
)
def test_parameters_that_do_not_fit_together_are_named(params, named):
    with pytest.raises(ValueError, match=named):
        generated("binary:logistic").train(hornbeam, params)


@pytest.mark.parametrize(
    ("objective", "label"),
    [
        ("reg:squarederror", np.nan),
        ("reg:squarederror", np.inf),
        ("reg:squarederror", 1e39),
        ("reg:logistic", 1.5),
        ("binary:logistic", -1),
        ("binary:logitraw", 2),
        ("multi:softmax", 3),
        ("multi:softprob", -1),
        ("multi:softprob", 0.5),
    ],
)
def test_a_bad_label_is_named_with_its_row(objective, label):
    table = generated(objective)
    labels = table.label.astype(float)
    labels[17] = label
    with pytest.raises(ValueError, match=r"label.*row 17\b"):
        table.changed(label=labels).train(hornbeam, params_for(objective))


@pytest.mark.parametrize(
    ("field", "value"),
    [("weight", -1), ("weight", np.nan), ("weight", np.inf), ("base_margin", np.nan)],
)
def test_a_bad_weight_or_margin_is_named_with_its_row(table, field, value):
    column = np.ones(200)
    column[17] = value
    with pytest.raises(ValueError, match=rf"{field}.*row 17\b"):
        table.changed(**{field: column}).train(hornbeam)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"label": np.ones(199)}, "label.*199.*200"),
        ({"label": None}, "label"),
        ({"label": ["a"] * 200}, "label"),
        ({"weight": np.ones(201)}, "weight.*201.*200"),
        ({"weight": np.zeros(200)}, "weight"),
        ({"base_margin": np.ones(199)}, "base_margin.*199.*200"),
        ({"base_margin": np.ones((200, 2))}, "base_margin"),
        ({"feature_names": ["a", "b"]}, "feature_names"),
        ({"values": np.full((200, 6), np.inf)}, "inf"),
        ({"values": np.ones((200, 2, 3))}, "shape|dimension"),
        ({"values": np.ones((200, 0))}, "no feature"),
        ({"values": np.ones((0, 6)), "label": np.ones(0)}, "no rows"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_data_that_cannot_be_trained_on_is_named(table, changes, named):
    with pytest.raises(ValueError, match=named):
        table.changed(**changes).train(hornbeam)


@pytest.mark.parametrize("width", [5, 7])
def test_data_of_another_width_is_refused(table, width):
    model, other = table.train(hornbeam), Table(np.ones((3, width)), label=np.ones(3))
    with pytest.raises(ValueError, match=f"{width} feature.* 6"):
        model.predict(other.matrix(hornbeam))
    with pytest.raises(ValueError, match=f"{width} feature.* 6"):
        other.train(hornbeam, xgb_model=model)
