"""Lift, actual against expected, segments, log axes and the record."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hornbeam
from hornbeam._report.bands import bands_of
from hornbeam._report.charts import is_skewed
from hornbeam._report.expectation import Expectation
from hornbeam._report.rows import ColumnValues
from hornbeam._report.segments import worst_segments
from hornbeam._tabular.columns import Column

pytestmark = pytest.mark.slow


def close(value):
    return pytest.approx(value, rel=2e-3)


def test_counts_are_reviewed_as_rates_over_their_exposure(see, policies, tariff):
    X, claims = policies
    weights = 1.0 + np.arange(len(X)) % 3
    seen = see(tariff, X, claims, sample_weight=weights)
    years, expected = weights * np.exp(X["log_years"]), weights * tariff.predict(X)
    sums = pd.DataFrame({"years": years, "actual": weights * claims, "expected": expected})
    for zone, own in sums.groupby(X["zone"]).sum().iterrows():
        share, actual, predicted, ratio, _ = seen.table("expected")[f"zone: {zone}"]
        assert float(share[:-1]) == pytest.approx(100 * own.years / years.sum(), abs=0.051)
        assert [float(actual), float(predicted)] == close(list(own[1:] / own.years))
        assert ratio == f"{own.actual / own.expected:.2f}"
    assert ("expected", "exp(log_years)") in seen.axes
    assert f"ratio of {sums.actual.sum() / expected.sum():.3f}" in seen.finding("expected")

    deciles = list(seen.table("lift").values())
    assert [float(each[1][:-1]) for each in deciles] == pytest.approx([10] * 10, abs=2.5)
    assert [float(each[3]) for each in deciles] == sorted(float(x[3]) for x in deciles)[::-1]
    assert deciles[-1][-1] == "100.0%"
    _, own, best = (
        1 - 2 * np.trapezoid(*line.get_data()[::-1])
        for line in seen.axes["lift", "Lorenz curve"].lines
    )
    assert own / best == pytest.approx(seen.score("gini"), abs=2e-3)
    assert "fit" not in seen.sections  # Residuals of counts only fall into stripes.
    for section in ("expected", "dependence"):
        assert seen.axes[section, "density"].get_xscale() == "log"
        assert seen.axes[section, "age"].get_xscale() == "linear"


def test_a_rare_class_gets_the_charts_of_credit_scoring(see, policies):
    X, y = policies[0][["age", "density"]], policies[1] > 1
    model = hornbeam.XGBClassifier(n_estimators=5, max_depth=2).fit(X, y)
    seen = see(model, X, y)
    assert model.predict_proba(X)[:, 1].max() < 0.5
    assert seen.sections["fit"].tables == []
    ends = seen.axes["lift", "Kolmogorov-Smirnov chart"].lines[-1].get_ydata()
    assert abs(ends[1] - ends[0]) == close(seen.score("ks"))
    across, up = seen.axes["lift", "Cumulative accuracy profile"].lines[1].get_data()
    assert np.interp(0.1, across, up) / 0.1 == close(seen.score("lift"))


def test_a_model_that_a_constant_beats_is_called_out(see, table):
    seen = see(hornbeam.XGBRegressor(n_estimators=3).fit(table[0], -table[1]), *table)
    assert seen.sections["scores"].finding.needs_attention
    assert "no better than a constant" in seen.finding("scores")


def test_a_model_that_is_right_only_on_average_fails_the_test_of_its_bands(see, policies):
    X, y = policies[0][["age", "density"]], policies[1] > 0
    for rate, is_timid in ((0.02, True), (0.3, False)):
        model = hornbeam.XGBClassifier(n_estimators=10, max_depth=2, learning_rate=rate).fit(X, y)
        sections = see(model, X, y).sections
        assert sections["lift"].finding.needs_attention == is_timid
        assert not sections["expected"].finding.needs_attention


def test_a_close_fit_is_drawn_as_a_ratio(see):
    X = pd.DataFrame({"size": np.linspace(1, 2, 600)})
    model = hornbeam.XGBRegressor(n_estimators=20).fit(X, 100 * X["size"])
    axes = see(model, X, 100.5 * X["size"]).axes["expected", "size"]
    assert axes.get_ylabel() == "Ratio to expected"
    assert axes.lines[0].get_ydata().astype(float) == pytest.approx([1.005] * 15, abs=3e-3)


def counts_around(expected, actual):
    ones = np.ones(len(actual))
    return Expectation("", 1.0 * actual, expected, expected, ones, ones, "rows", is_ratio=True)


def random_columns(random, rows):
    zone = Column("zone", "category", np.array([*"pqrs"]))
    ages = ColumnValues(Column("age"), 1.0 * random.integers(20, 70, rows))
    noise = ColumnValues(Column("noise"), random.normal(size=rows))
    return [ages, ColumnValues(zone, 1.0 * random.integers(4, size=rows)), noise]


def test_a_planted_segment_is_found_once_whatever_the_overall_bias():
    random = np.random.default_rng(0)
    columns, expected = random_columns(random, 20_000), np.full(20_000, 0.2)
    planted = (columns[0].values < 30) & (columns[1].values == 2)
    actual = random.poisson(1.2 * expected * np.where(planted, 2, 1))
    first, *others = worst_segments(counts_around(expected, actual), columns)[0]
    assert (first.text, first.is_significant) == ("age ≤ 29 and zone is r", True)
    assert first.totals.actual == actual[planted].sum()
    assert not any(each.is_significant for each in others)


def test_a_right_model_seldom_has_a_segment_beyond_chance():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        expected = random.exponential(0.05, 2000)
        counts = counts_around(expected, random.poisson(expected))
        alarms += any(
            x.is_significant for x in worst_segments(counts, random_columns(random, 2000))[0]
        )
    assert alarms <= 3


def test_a_common_value_has_a_band_of_its_own():
    values = np.concatenate([np.zeros(800), np.arange(1, 201), [np.nan]])
    bands = bands_of(ColumnValues(Column("x"), values), np.ones(1001), 5)
    assert np.bincount(bands.codes(values)).tolist() == [800, 50, 50, 50, 50, 0, 1]
    assert list(map(bands.name, (0, 1, 4, 6))) == ["0", "1 to 50", "≥ 151", "(missing)"]


def test_only_a_long_tail_is_skewed():
    normal = np.random.default_rng(0).normal(size=2000)
    assert is_skewed(np.exp(2 * normal))
    assert is_skewed(np.where(normal > 0, np.exp(3 * normal), 0))
    assert not any(map(is_skewed, (normal, 50 + np.exp(normal), 1.0 * (normal > 2), -(normal**2))))


@pytest.mark.parametrize("objective", ["survival:cox", "reg:quantileerror", "multi:softprob"])
def test_other_tasks_have_their_own_expectation(see, table, objective):
    X, y = table
    labels, params = {
        "survival:cox": (np.exp(y) * np.where(X.index % 4, 1, -1), {}),
        "reg:quantileerror": (y, {"quantile_alpha": [0.1, 0.9]}),
        "multi:softprob": (np.digitize(y, [-1, 1]), {"num_class": 3}),
    }[objective]
    booster = hornbeam.train({"objective": objective} | params, hornbeam.DMatrix(X, labels), 3)
    found, seen = booster.inplace_predict(X), see(booster, X, labels)
    text = seen.notes("expected") if objective == "survival:cox" else seen.finding("expected")
    if objective == "survival:cox":
        assert "0.75 actual, 0.75 expected" in text  # Breslow's baseline balances the events.
    elif objective == "multi:softprob":
        right, sure = np.mean(found.argmax(axis=1) == labels), found.max(axis=1).mean()
        assert f"{right:.2%} actual, {sure:.2%} expected" in text
    else:
        assert f"{np.mean((found[:, 0] <= y) & (y <= found[:, 1])):.2%} actual, 80.00%" in text


def test_a_ranker_is_reviewed_by_its_queries(see):
    random, qid = np.random.default_rng(0), np.arange(2000) // 5
    X = pd.DataFrame({"a": random.normal(size=2000), "market": np.array([*"pqrs"])[qid % 4]})
    y = (np.where(X["market"] == "q", random.normal(size=2000), X["a"]) > 0.5) * 1
    seen = see(hornbeam.XGBRanker(n_estimators=2, max_depth=2).fit(X, y, qid=qid), X, y, qid=qid)
    assert "market is q" in seen.finding("segments")
    assert [title for anchor, title in seen.axes if anchor == "expected"] == ["market"]
    assert "lift" not in seen.sections


def test_the_record_has_what_would_repeat_the_review(see, policies, tariff, tmp_path):
    X, claims = policies
    model, data, software = see(tariff, X, claims).records()
    tariff.save_model(tmp_path / "m.ubj")
    assert (
        hashlib.sha256((tmp_path / "m.ubj").read_bytes()).hexdigest()
        in model["SHA-256 of its file"]
    )
    assert "max_depth=2" in model["Parameters"]
    assert model["Monotone constraints"] == "age decreasing"
    assert model["Interaction constraints"] == "[age] [density, zone]"
    assert model["Offset"] == "log_years"
    assert data["Target"] == f"claims: from 0 to {claims.max()}, and {claims.sum():,} in all"
    assert f"{np.exp(X['log_years']).sum():,.0f} in all" in data["Exposure"]
    assert software["hornbeam"] == hornbeam.__version__
    changed = see(tariff, X.assign(age=X["age"].mask(X.index == 7, 99)), claims).records()[1]
    assert changed["Checksum of the values read"] != data["Checksum of the values read"]


def test_a_calibrated_pipeline_is_reviewed_in_the_tables_own_columns(see, policies):
    X, y = policies[0], policies[1] > 0
    encoder = make_column_transformer((OneHotEncoder(), ["zone"]), (StandardScaler(), ["age"]))
    steps = make_pipeline(encoder, hornbeam.XGBClassifier(n_estimators=5, max_depth=2))
    model = CalibratedClassifierCV(steps, cv=2).fit(X, y)
    seen = see(model, X, y, X_drift=X[X["zone"] != "p"])
    chances, bands = model.predict_proba(X)[:, 1], seen.table("expected")
    assert bands["zone: p"][2] == f"{chances[X['zone'] == 'p'].mean():.2%}"
    assert {title for anchor, title in seen.axes if anchor == "expected"} == {"age", "zone"}
    assert 18 <= seen.axes["expected", "age"].lines[0].get_xdata().min() < 25
    assert [each[1] for each in seen.table("drift").values()] == ["large", "within chance"]
    assert {"age", "zone_p"} <= set(seen.table("importance"))
    assert "before sigmoid calibration" in seen.notes("shap")
    assert seen.records()[0]["Model"] == "XGBClassifier in Pipeline in CalibratedClassifierCV"


def test_a_calibrated_hinge_is_reviewed_by_its_probabilities(see, table):
    X, y = table[0], table[1] > 0
    hinge = hornbeam.XGBClassifier(objective="binary:hinge", n_estimators=3)
    model = CalibratedClassifierCV(hinge, cv=2).fit(X, y)
    seen = see(model, X, y, challenger=model)
    assert {"logloss", "auc"} <= set(seen.scores) & set(seen.table("challenger"))
    assert {"expected", "lift", "fit"} <= set(seen.sections) - set(seen.lacks)


def test_a_pipeline_gets_columns_that_are_numbered_as_it_did_in_training(see, table):
    X, y = table[0].set_axis([0, 1], axis=1), table[1]
    model = make_pipeline(StandardScaler(), hornbeam.XGBRegressor(n_estimators=2)).fit(X, y)
    seen = see(model, X, y)
    assert "feature names" not in repr(seen.page)
    assert {title for anchor, title in seen.axes if anchor == "expected"} == {"0", "1"}
