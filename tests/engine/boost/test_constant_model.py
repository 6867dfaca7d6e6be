"""A model that has learned nothing says so once, and names the cause."""

import numpy as np
import pytest

import hornbeam
from tests.samples import generated

TABLE = generated("binary:logistic")
LIGHT = TABLE.changed(weight=np.full(600, 1 / 600))
LOGISTIC = {"objective": "binary:logistic"}


def only_warning(recwarn):
    [warning] = recwarn
    assert "learned nothing" in str(warning.message)
    return str(warning.message)


def by_update():
    matrix = LIGHT.matrix(hornbeam)
    booster = hornbeam.Booster(LOGISTIC, [matrix])
    for iteration in range(3):
        booster.set_param("max_depth", 3 + iteration)
        booster.update(matrix, iteration)


FRONT_ENDS = {
    "train": lambda: LIGHT.train(hornbeam, LOGISTIC),
    "sampled": lambda: LIGHT.train(hornbeam, LOGISTIC | {"subsample": 0.8}),
    "exact": lambda: LIGHT.train(hornbeam, LOGISTIC | {"tree_method": "exact"}),
    "dart": lambda: LIGHT.train(hornbeam, LOGISTIC | {"one_drop": True}),
    "update": by_update,
    "cv": lambda: hornbeam.cv(LOGISTIC, LIGHT.matrix(hornbeam), 3),
    "estimator": lambda: hornbeam.XGBClassifier(n_estimators=3).fit(
        TABLE.values, TABLE.label, sample_weight=LIGHT.info["weight"]
    ),
}


@pytest.mark.parametrize("name", FRONT_ENDS)
def test_weights_that_sum_to_one_are_blamed_on_min_child_weight(name, recwarn):
    FRONT_ENDS[name]()
    message = only_warning(recwarn)
    assert "ruled out by min_child_weight=1." in message
    assert "scale the weights" in message


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"gamma": 1e6}, "by gamma=1e+06."),
        ({"alpha": 1e6}, "by alpha=1e+06."),
        ({"min_samples_leaf": 400}, "by min_samples_leaf=400."),
        ({"gamma": 1e6, "min_samples_leaf": 400}, "by min_samples_leaf=400 and gamma=1e+06."),
        ({"booster": "gblinear", "alpha": 10}, "by alpha=10."),
    ],
)
def test_another_cause_is_named_instead(params, cause, recwarn):
    TABLE.train(hornbeam, params)
    assert cause in only_warning(recwarn)


def test_constant_features_are_not_blamed_on_a_parameter(recwarn):
    TABLE.changed(values=np.ones((600, 2))).train(hornbeam)
    assert "features vary" in only_warning(recwarn)


@pytest.mark.parametrize(
    ("table", "params", "rounds"),
    [
        (LIGHT.changed(label=np.full(600, 0.1)), {"base_score": 3}, 3),
        (LIGHT.changed(label=np.zeros(600)), LOGISTIC, 3),
        (TABLE.changed(base_margin=TABLE.label), {}, 3),
        (TABLE, {"max_depth": 0}, 3),
        (LIGHT, LOGISTIC, 0),
        (LIGHT, LOGISTIC | {"verbosity": 0}, 3),
    ],
    ids=["one label", "one class", "no residual", "any depth", "no rounds", "silenced"],
)
def test_there_is_no_false_alarm(table, params, rounds, recwarn):
    table.train(hornbeam, params, rounds)
    assert not recwarn


@pytest.mark.parametrize(
    ("table", "params"),
    [
        (TABLE, LOGISTIC | {"base_score": 1e-3}),
        (
            TABLE.changed(values=np.c_[np.ones((600, 5)), TABLE.values[:, 0]]),
            {"colsample_bytree": 0.2},
        ),
    ],
    ids=["Hessians grow", "a later sample has the feature"],
)
def test_a_first_tree_without_a_split_is_no_alarm(table, params, recwarn):
    trees = table.train(hornbeam, params, 30).get_dump()
    assert trees[0].startswith("0:leaf")
    assert not recwarn
