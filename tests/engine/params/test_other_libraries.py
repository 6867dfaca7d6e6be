"""LightGBM's and CatBoost's names get a message that gives ours."""

import inspect
import re

import lightgbm
import pytest

import hornbeam as hb
from hornbeam._engine.metrics import parse_metric
from hornbeam._engine.params import other_libraries, parse_value
from hornbeam._engine.params.table import ROWS_BY_NAME

X, Y = [[0.0], [1.0]] * 10, [0, 1] * 10


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("num_leaves", "LightGBM's: use max_leaves"),
        ("feature_fraction", "LightGBM's: use colsample_bytree"),
        ("iterations", "CatBoost's: use n_estimators, num_boost_round or --rounds"),
        ("l2_leaf_reg", "CatBoost's: use reg_lambda"),
        ("linear_tree", "LightGBM's: hornbeam has nothing like it"),
    ],
)
def test_a_parameter_is_not_used_and_the_warning_gives_ours(name, advice):
    with pytest.warns(UserWarning, match=rf"not used: '{name}' \({advice}"):
        hb.train({name: 1}, hb.DMatrix(X, Y), 1)
    with pytest.warns(UserWarning, match=advice):
        hb.XGBClassifier(n_estimators=1, **{name: 1}).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "theirs", "ours"),
    [
        ("objective", "binary", "'binary:logistic'"),
        ("objective", "Quantile:alpha=0.9", "'reg:quantileerror'"),
        ("eval_metric", "binary_logloss", "'logloss'"),
        ("eval_metric", "AUC", "'auc'"),
        ("max_depth", -1, "0"),
    ],
)
def test_a_value_is_refused_and_the_error_gives_ours(name, theirs, ours):
    with pytest.raises(hb.core.XGBoostError, match=f"{theirs!r}, use {ours}"):
        hb.train({name: theirs}, hb.DMatrix(X, Y), 1)


def test_all_advice_names_what_hornbeam_has():
    arguments = [*inspect.signature(hb.train).parameters]
    ours = {*ROWS_BY_NAME, *arguments, *inspect.signature(hb.XGBClassifier).parameters}
    assert not other_libraries.NAME_ADVICE.keys() & ROWS_BY_NAME.keys()
    for advice in other_libraries.NAME_ADVICE.values():
        assert set(re.findall(r"(?<!')\b[a-z]+_\w+", advice)) <= ours, advice
    for name, values in other_libraries._VALUES.items():
        for value in values.values():
            if name == "eval_metric":
                assert parse_metric(value)
            else:
                assert parse_value(name, value) == value


def test_lightgbms_names_are_its_own_and_cover_its_estimators():
    known = set().union(*lightgbm.basic._ConfigAliases._get_all_param_aliases().values())
    named = {name for name, text in other_libraries.NAME_ADVICE.items() if "LightGBM" in text}
    assert named <= known
    ours = inspect.signature(hb.XGBClassifier).parameters.keys()
    assert lightgbm.LGBMClassifier().get_params().keys() <= named | ours
