import numpy as np
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score

import hornbeam as hb


def ranker(**params):
    return hb.XGBRanker(**{"n_estimators": 3} | params)


def top_relevance(relevance, scores):
    return relevance[np.argmax(scores)]


def test_queries_come_as_sizes_ids_or_a_column(frame, three, qid):
    want = ranker().fit(frame, three, qid=qid).predict(frame)
    assert_array_equal(ranker().fit(frame, three, group=np.bincount(qid)).predict(frame), want)
    for table in (frame.assign(qid=qid), pl.from_pandas(frame.assign(qid=qid))):
        model = ranker().fit(table, three)
        assert model.feature_names_in_.tolist() == ["a", "b", "c"]
        assert_array_equal(model.predict(table), want)
        assert_array_equal(model.apply(table), model.apply(frame))
        assert "qid" in table.columns


@pytest.mark.parametrize("metric", [None, "ndcg@3", ["ndcg@5", "ndcg@2"], top_relevance])
def test_score_is_xgboosts_for_the_same_model(frame, three, qid, metric):
    table = frame.assign(qid=qid)
    theirs = xgboost.XGBRanker(n_estimators=2, max_depth=2, eval_metric=metric).fit(table, three)
    ours = hb.XGBRanker(eval_metric=metric)
    ours.load_model(theirs.get_booster().save_raw())
    assert ours.score(table, three) == pytest.approx(theirs.score(table, three), abs=1e-6)


@pytest.mark.parametrize("metric", [None, ["ndcg@5", "ndcg@2"]])
def test_score_is_that_of_the_best_round(frame, three, qid, metric):
    table, noisy = frame.assign(qid=qid), np.random.default_rng(0).permutation(three)
    model = ranker(n_estimators=30, early_stopping_rounds=2, eval_metric=metric)
    model.fit(table, three, eval_set=[(table, noisy)], verbose=False)
    assert model.best_iteration < model.get_booster().num_boosted_rounds() - 1
    assert model.score(table, noisy) == model.best_score


def test_a_custom_metric_weighs_queries(X, three, qid):
    weights = np.eye(13)[2]
    model = ranker(eval_metric=top_relevance, n_jobs=2).fit(
        X, three, qid=qid, eval_set=[(X, three)], eval_qid=[qid], sample_weight_eval_set=[weights]
    )
    want = top_relevance(three[qid == 2], model.predict(X[qid == 2]))
    assert model.evals_result()["validation_0"]["top_relevance"][-1] == want


def test_cross_validation_carries_the_column(frame, three, qid):
    scores = cross_val_score(ranker(), frame.assign(qid=qid), three, groups=qid, cv=GroupKFold(2))
    assert scores.min() > 0.85


def test_mistakes_are_named(frame, three, qid):
    with pytest.raises(ValueError, match="pass qid or group"):
        ranker().fit(frame, three)
    with pytest.raises(ValueError, match="pass eval_qid or eval_group"):
        ranker().fit(frame, three, qid=qid, eval_set=[(frame, three)])
    with pytest.raises(ValueError, match="not as both"):
        ranker().fit(frame.assign(qid=qid), three, qid=qid)
    with pytest.raises(ValueError, match="needs the objective rank:"):
        ranker(objective="reg:squarederror").fit(frame, three, qid=qid)
    with pytest.raises(ValueError, match="column 'qid'"):
        ranker().fit(frame, three, qid=qid).score(frame, three)
