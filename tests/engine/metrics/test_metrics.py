"""Every metric against XGBoost's. With no rounds, the base margins are the predictions."""

import numpy as np
import pytest
import xgboost
from scipy import stats

import hornbeam
from tests.samples import generated, params_for, with_targets

any_weights = pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
any_ties = pytest.mark.parametrize("decimals", [6, 0], ids=["distinct", "tied"])

ELEMENTWISE = [
    ("rmse", "reg:squarederror"),
    ("mae", "reg:squarederror"),
    ("mphe", "reg:squarederror"),
    ("mape", "reg:gamma"),
    ("rmsle", "reg:gamma"),
    ("gamma-nloglik", "reg:gamma"),
    ("gamma-deviance", "reg:gamma"),
    ("poisson-nloglik", "count:poisson"),
    ("tweedie-nloglik@1.2", "reg:tweedie"),
    ("tweedie-nloglik@1.8", "reg:tweedie"),
    ("logloss", "binary:logistic"),
    ("logloss", "reg:logistic"),
    ("error", "binary:logistic"),
    ("error@0.7", "binary:logistic"),
    ("error", "binary:hinge"),
]


def scores(library, table, params):
    matrix = table.matrix(library)
    line = library.train(params | {"nthread": 1}, matrix, 0).eval(matrix)
    pairs = (field.rpartition(":") for field in line.split("\t")[1:])
    return {name: float(value) for name, _, value in pairs}


def assert_same_scores(table, params, decimals=6):
    """On margins that are partly right, with a column for each output."""
    alphas = params.get("quantile_alpha", params.get("expectile_alpha", 0))
    outputs = max(
        params.get("num_class", 1), np.size(alphas), *np.shape(table.info.get("label"))[1:]
    )
    noise = np.random.default_rng(2).normal(size=(len(table.values), outputs))
    table = table.changed(base_margin=((table.values[:, :outputs] + noise) / 2).round(decimals))
    expected = scores(xgboost, table, params)
    assert expected
    assert scores(hornbeam, table, params) == pytest.approx(expected, rel=2e-6)


@any_weights
@pytest.mark.parametrize("make", [generated, with_targets], ids=["one", "several"])
@pytest.mark.parametrize(("metric", "objective"), ELEMENTWISE)
def test_elementwise_metrics(metric, objective, make, weighted):
    params = {"objective": objective, "eval_metric": metric}
    assert_same_scores(make(objective, weighted=weighted), params)


@any_weights
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:pseudohubererror", "huber_slope": 0.3},
        {"objective": "reg:tweedie", "tweedie_variance_power": 1.3},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        {"objective": "reg:expectileerror", "expectile_alpha": 0.8},
        params_for("reg:quantileerror"),
        params_for("reg:expectileerror"),
        params_for("multi:softprob") | {"eval_metric": ["merror", "mlogloss"]},
        params_for("multi:softmax") | {"eval_metric": ["merror", "mlogloss"]},
        {"objective": "survival:cox"},
        {"objective": "survival:aft", "eval_metric": "interval-regression-accuracy"},
        *(
            {"objective": "survival:aft", "aft_loss_distribution": distribution}
            for distribution in ("normal", "logistic", "extreme")
        ),
    ],
    ids=str,
)
def test_metrics_that_follow_the_objectives_settings(params, weighted):
    assert_same_scores(generated(params["objective"], weighted=weighted), params)


@pytest.mark.parametrize(
    ("name", "noise"),
    [("normal", stats.norm), ("logistic", stats.logistic), ("extreme", stats.gumbel_l)],
)
def test_the_aft_likelihood_has_the_objectives_scale(name, noise):
    """SciPy is the oracle here, since XGBoost's metric keeps a scale of 1."""
    table = generated("survival:aft").changed(base_margin=np.zeros(600))
    lower, upper = table.info["label_lower_bound"], table.info["label_upper_bound"]
    with np.errstate(divide="ignore"):
        low, high = np.log([lower, upper]) / 1.3
    chances, is_exact = noise.cdf(high) - noise.cdf(low), lower == upper
    chances[is_exact] = noise.pdf(low[is_exact]) / (1.3 * lower[is_exact])
    params = {
        "objective": "survival:aft",
        "aft_loss_distribution": name,
        "aft_loss_distribution_scale": 1.3,
    }
    assert scores(hornbeam, table, params) == pytest.approx(
        {"eval-aft-nloglik": -np.log(chances).mean()}
    )


@any_weights
@any_ties
@pytest.mark.parametrize("metric", ["auc", "aucpr"])
@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw", "multi:softprob"])
def test_areas_under_curves(metric, objective, weighted, decimals):
    params = params_for(objective) | {"eval_metric": metric}
    assert_same_scores(generated(objective, weighted=weighted), params, decimals)


@any_weights
@pytest.mark.parametrize("metric", ["auc", "aucpr"])
def test_areas_for_several_labels(metric, weighted):
    params = {"objective": "binary:logistic", "eval_metric": metric}
    assert_same_scores(with_targets("binary:logistic", weighted=weighted), params)


@pytest.mark.parametrize("metric", ["ams@0.15", "ams@0.5", "ams@0"])
def test_approximate_median_significance(metric):
    params = {"objective": "binary:logistic", "eval_metric": metric}
    assert_same_scores(generated("binary:logistic", weighted=True), params)


def with_an_irrelevant_group(table):
    """The forms that end in a minus differ from the others only on such a group."""
    return table.changed(label=np.where(table.info["qid"] == 3, 0, table.label))


@any_weights
@any_ties
@pytest.mark.parametrize(
    ("objective", "names"),
    [
        ("rank:ndcg", "ndcg ndcg- ndcg@1 ndcg@5 ndcg@5- ndcg@1000"),
        ("rank:map", "map map- map@1 map@5 map@5- map@1000"),
        ("rank:map", "pre pre@1 pre@5 pre@1000"),
    ],
)
def test_ranking_metrics(objective, names, weighted, decimals):
    table = with_an_irrelevant_group(generated(objective, weighted=weighted))
    assert_same_scores(table, {"objective": objective, "eval_metric": names.split()}, decimals)


@any_weights
@pytest.mark.parametrize(
    ("metric", "objective"), [("auc", "rank:ndcg"), ("auc", "rank:map"), ("aucpr", "rank:map")]
)
def test_areas_within_groups(metric, objective, weighted):
    params = {"objective": objective, "eval_metric": metric}
    assert_same_scores(generated(objective, weighted=weighted), params)


@pytest.mark.parametrize(
    "params",
    [
        {"ndcg_exp_gain": False},
        {"ndcg_exp_gain": False, "eval_metric": "ndcg@4"},
        {"lambdarank_num_pair_per_sample": 5},
        {"lambdarank_pair_method": "mean"},
        {"objective": "rank:pairwise", "lambdarank_num_pair_per_sample": 5},
    ],
    ids=str,
)
def test_ndcg_follows_the_ranking_options(params):
    assert_same_scores(generated("rank:ndcg"), {"objective": "rank:ndcg"} | params)


def test_rows_without_groups_are_ranked_as_one():
    params = {"objective": "binary:logistic", "eval_metric": ["ndcg@20", "map", "pre@10"]}
    assert_same_scores(generated("binary:logistic"), params)
