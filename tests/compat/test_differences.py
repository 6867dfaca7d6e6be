"""Differences from XGBoost that the migration guide lists, and that users could trip over."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_array_equal

import hornbeam as hb

X = np.random.default_rng(0).normal(size=(300, 2))


def test_logitraw_cuts_the_classes_at_margin_0():
    y = X.sum(1) > 0
    for library, cut in ((hb, 0), (xgboost, 0.5)):
        model = library.XGBClassifier(n_estimators=2, objective="binary:logitraw").fit(X, y)
        margins = model.predict(X, output_margin=True)
        assert ((margins > 0) & (margins < 0.5)).any()
        assert_array_equal(model.predict(X), margins > cut)


@pytest.mark.parametrize("field", ["group", "qid", "feature_weights", "label_lower_bound"])
def test_sizes_are_checked_at_once(field):
    assert xgboost.DMatrix(X, **{field: np.ones(3, int)}).num_row() == 300
    with pytest.raises(hb.core.XGBoostError, match=field):
        hb.DMatrix(X, **{field: np.ones(3, int)})


def test_unused_categories_can_change_a_split():
    def agree(frame, y):
        boosters = (
            each.train({"max_depth": 3}, each.DMatrix(frame, y), 1) for each in (hb, xgboost)
        )
        return np.allclose(*(booster.inplace_predict(frame) for booster in boosters), atol=1e-5)

    agreements = []
    for rng in map(np.random.default_rng, range(8)):
        rows = rng.integers(9, size=900)
        codes, y = np.r_[-1, rng.permutation(108)[:8]][rows], rng.normal(size=9)[rows]
        column = pd.Categorical.from_codes(codes, range(108))
        assert agree(pd.DataFrame({"c": column.remove_unused_categories()}), y)
        agreements.append(agree(pd.DataFrame({"c": column}), y))
    assert not all(agreements)
