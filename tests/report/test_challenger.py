"""A second model on the same rows, and the bootstrap of the difference."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import hornbeam
from hornbeam._api.wrappers import unwrap
from hornbeam._evaluation.inputs import Arguments, read_rows
from hornbeam._evaluation.rows import ModelRows
from hornbeam._report import bootstrap
from hornbeam._report.bootstrap import paired_bootstrap
from hornbeam._report.challenger import challenger_of
from hornbeam._report.record import Origin
from hornbeam._report.rows import GivenRows

pytestmark = pytest.mark.slow


@pytest.fixture
def few_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 40)


def compared(booster, matrix, metric, first, second):
    model = hornbeam.load(booster.save_raw())._fitted_model()
    rows = ModelRows(model, model.read(matrix))
    return paired_bootstrap(rows, [metric], first[:, None], second[:, None])


@pytest.mark.parametrize("most", [4000, 500])
def test_the_interval_is_that_of_the_paired_differences(monkeypatch, most):
    monkeypatch.setattr(bootstrap, "_MOST_ROWS", most)
    y, first, noise = np.random.default_rng(0).normal(size=(3, 4000))
    second, matrix = first + noise / 10, hornbeam.DMatrix(np.zeros((4000, 1)), y)
    [found], drawn, _ = compared(hornbeam.train({}, matrix, 0), matrix, "mae", first, second)
    gaps = abs(second - y) - abs(first - y)
    reach = 1.96 * gaps.std() / np.sqrt(4000)
    assert drawn == most
    assert found.interval == pytest.approx(gaps.mean() + np.array([-reach, reach]), abs=reach / 6)


def test_queries_are_resampled_whole():
    first, second = np.random.default_rng(0).normal(size=(2, 200, 4))
    y = np.tile([0, 0, 1, 0], 200)
    matrix = hornbeam.DMatrix(np.zeros((800, 1)), y, group=[4] * 200)
    booster = hornbeam.train({"objective": "rank:ndcg"}, matrix, 0)
    [found], *_ = compared(booster, matrix, "ndcg@1", first.ravel(), second.ravel())
    gaps = 1.0 * (second.argmax(axis=1) == 2) - (first.argmax(axis=1) == 2)
    assert found.second - found.first == pytest.approx(gaps.mean())
    assert found.differences.std() == pytest.approx(gaps.std() / np.sqrt(200), rel=0.1)


def test_a_few_queries_give_no_interval(few_resamples):
    first, second = np.random.default_rng(0).normal(size=(2, 40))
    matrix = hornbeam.DMatrix(np.zeros((40, 1)), first > 0, group=[20, 20])
    booster = hornbeam.train({"objective": "rank:ndcg"}, matrix, 0)
    assert compared(booster, matrix, "ndcg@5", first, second).comparisons[0].interval is None


def challenger_with_its_totals(kind, X, claims, path):
    """A model of the claims that takes the exposure in its own way, and the report's arguments."""
    features, years, poisson = X[["age", "density"]], np.exp(X["log_years"]), "count:poisson"
    if kind == "rates":
        theirs = lightgbm.LGBMRegressor(objective="poisson", n_estimators=5, verbose=-1, n_jobs=1)
        theirs.fit(features, claims / years, sample_weight=years).booster_.save_model(path)
        return {"challenger": path}, theirs.predict(features) * years
    if kind == "margins":
        matrix = xgboost.DMatrix(features, claims, base_margin=X["log_years"])
        theirs = xgboost.train({"objective": poisson, "max_depth": 2, "eta": 0.7}, matrix, 12)
        options = {"challenger": hornbeam.load(theirs.save_raw()), "base_margin": X["log_years"]}
        return options, theirs.predict(matrix)
    if kind == "auto":
        ours = hornbeam.AutoRegressor(exposure="years")
        ours.fit(features.assign(years=years)[:1000], claims[:1000]).save_model(path)
        return {"challenger": str(path)}, ours.predict(features.assign(years=years))
    ours = hornbeam.XGBRegressor(objective=poisson, n_estimators=5, max_depth=2).fit(X, claims)
    return {"challenger": ours if kind == "feature" else ours.predict(X)}, ours.predict(X)


@pytest.mark.usefixtures("few_resamples")
@pytest.mark.parametrize("kind", ["rates", "margins", "auto", "feature", "predictions"])
def test_each_kind_of_challenger_gets_the_exposure_once(see, policies, tariff, kind, tmp_path):
    X, claims = policies
    options, totals = challenger_with_its_totals(kind, X, claims, tmp_path / "other.model")
    seen = see(tariff, X.assign(years=np.exp(X["log_years"])), claims, **options)
    scores = [metrics.mean_poisson_deviance(claims, x) for x in (tariff.predict(X), totals)]
    found = list(map(float, seen.table("challenger")["poisson-deviance"][1:4]))
    assert found == pytest.approx([*scores, scores[1] - scores[0]], rel=6e-3)
    assert len(seen.axes["challenger", "Double lift chart"].lines) == 3


@pytest.mark.usefixtures("few_resamples")
def test_a_challenger_that_misses_its_base_margins_gets_a_warning(see, policies, tariff):
    options, _ = challenger_with_its_totals("margins", *policies, None)
    with pytest.warns(UserWarning, match="times the model's total"):
        seen = see(tariff, *policies, challenger=options["challenger"])
    assert "needs those, as base_margin" in seen.page.notes[0]


@pytest.mark.usefixtures("few_resamples")
def test_base_margins_go_to_the_model_that_needs_them(see, policies, tariff):
    X, claims = policies
    options, totals = challenger_with_its_totals("margins", X, claims, None)
    years, features = np.exp(X["log_years"]), X[["age", "density"]]
    rates = hornbeam.XGBRegressor(objective="count:poisson", n_estimators=3, max_depth=2)
    rates.fit(features, claims / years, sample_weight=years)
    found = see(rates, X, claims, exposure=years, **options).table("challenger")["poisson-deviance"]
    scores = (metrics.mean_poisson_deviance(claims, x) for x in (rates.predict(X) * years, totals))
    assert found[1:3] == [f"{score:.4g}" for score in scores]
    with pytest.raises(ValueError, match="not as both"):  # Neither does.
        hornbeam.report(tariff, X, claims, challenger=totals, base_margin=X["log_years"])


@pytest.mark.usefixtures("few_resamples")
def test_the_better_model_is_named(see, table):
    X, y = table[0], np.where(table[1] > 0, "up", "down")
    weak = hornbeam.XGBClassifier(n_estimators=2, max_depth=1).fit(X[["b"]], y)
    scorecard = LogisticRegression().fit(X, y).predict_proba(X)
    seen = see(weak, X, y, challenger=scorecard)
    assert seen.table("challenger")["gini"][0] == "challenger"
    assert seen.sections["challenger"].finding.needs_attention
    numbered = hornbeam.XGBClassifier(n_estimators=2, max_depth=1).fit(X[["b"]], y == "up")
    seen = see(weak, X, y, challenger=numbered.get_booster())
    assert seen.table("challenger")["logloss"][-1] == "0 to 0"
    assert "No difference" in seen.finding("challenger")
    assert "taken to be 'down', 'up'" in seen.notes("challenger")


@pytest.mark.usefixtures("few_resamples")
def test_hazards_and_times_are_compared_by_their_order(see, table):
    X, times = table[0], np.exp(table[1] / 3)
    matrix = hornbeam.DMatrix(X, times, label_lower_bound=times, label_upper_bound=times)
    cox, aft = (hornbeam.train({"objective": f"survival:{x}"}, matrix, 3) for x in ("cox", "aft"))
    own = hornbeam.evaluate(aft, matrix)["model"]["concordance"]
    assert see(cox, matrix, challenger=aft).table("challenger")["concordance"][2] == f"{own:.4g}"


def test_mistakes_are_named(table):
    X, y = table
    model = hornbeam.XGBClassifier(n_estimators=1).fit(X, labels := np.where(y > 0, "p", "n"))
    for challenger, message in [
        (hornbeam.XGBRegressor(n_estimators=1).fit(X, y), "task is regression"),
        (hornbeam.XGBClassifier(n_estimators=1).fit(X, np.where(y > 0, "u", "d")), "'d', 'u'"),
        (hornbeam.XGBClassifier(n_estimators=1).fit(X.assign(c=y), labels), "In the challenger"),
        (y, "probabilities"),
        (np.full(9, 0.5), "each of the 300 rows"),
        (np.full(300, np.nan), "missing"),
        ("none.json", "none.json"),
    ]:
        with pytest.raises(ValueError, match=message):
            hornbeam.report(model, X, labels, challenger=challenger)
    with pytest.raises(TypeError, match="its predictions for X"):
        hornbeam.report(model, X, labels, challenger=LogisticRegression().fit(X, labels))
    with pytest.raises(ValueError, match="challenger needs test rows"):
        hornbeam.report(model, challenger=model)


@pytest.mark.usefixtures("few_resamples")
def test_a_softmax_challenger_is_compared_by_its_probabilities(see, table):
    X, y = table[0], np.digitize(table[1], [-1, 1])
    softprob, softmax = (
        hornbeam.XGBClassifier(objective=f"multi:{name}", n_estimators=2).fit(X, y)
        for name in ("softprob", "softmax")
    )
    lines = see(softprob, X, y, challenger=softmax).table("challenger")
    assert [lines[name][-1] for name in ("mlogloss", "merror")] == ["0 to 0"] * 2


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["<=50K", ">50K"], ["<=50K ", " >50K"]),
        ([0, 1], ["0", " 1"]),
        (["1.0", "2.0", "10.0"], ["01", "02", "10"]),
    ],
)
def test_classes_are_matched_however_they_are_spelled(table, ours, theirs):
    X, y = table
    codes = np.digitize(y, [0, 2][: len(ours) - 1])
    first, second = (
        read_rows(unwrap(hornbeam.XGBClassifier(n_estimators=2).fit(X, labels)), Arguments(X))
        for labels in (np.array(ours)[codes], np.array(theirs)[codes])
    )
    found = challenger_of(GivenRows(first), second, Origin("other"))
    np.testing.assert_allclose(found.predictions, first.predictions, atol=1e-5)
    assert not found.notes


def test_ties_that_the_tables_order_settles_are_pointed_out(see, few_resamples, table):
    X, y = table
    X, grades = X.assign(qid=np.arange(300) // 10), np.digitize(y, [-2, 0, 2])
    model = hornbeam.XGBRanker(n_estimators=1, max_depth=1).fit(X, grades)
    assert not see(model, X, grades, challenger=np.zeros(300)).page.notes
    order = np.lexsort((-grades, X["qid"]))
    with pytest.warns(UserWarning, match="keep the table's order"):
        seen = see(model, X.iloc[order], grades[order], challenger=np.zeros(300))
    ours, theirs = seen.page.notes
    assert "the model scores alike" in ours
    assert "the challenger scores alike" in theirs
    assert "ndcg@10 is 1.000, against 0." in theirs
