"""How a second table differs from the first."""

import numpy as np
import pytest
from scipy import stats

import hornbeam
from hornbeam._report.drift import Shift
from hornbeam._report.rows import ColumnValues
from hornbeam._tabular.columns import Column


def shift(first, second):
    return Shift.of(ColumnValues(Column("x"), first), second)


def test_the_index_is_the_symmetric_divergence_over_deciles():
    random = np.random.default_rng(0)
    first, second = random.normal(size=1000), random.normal(0.4, size=700)
    edges = [-np.inf, *np.sort(first)[100::100], np.inf]
    before, after = (np.histogram(each, edges)[0] for each in (first, second))
    found = shift(first, second)
    assert found.psi == pytest.approx(stats.entropy(before, after) + stats.entropy(after, before))
    assert found.verdict == "moderate"


def test_small_samples_of_one_distribution_are_within_chance():
    random = np.random.default_rng(0)
    shifts = [shift(*random.normal(size=(2, 150))) for _ in range(300)]
    assert np.mean([each.psi > 0.1 for each in shifts]) > 0.5
    assert np.mean([each.matters for each in shifts]) < 0.03


@pytest.mark.parametrize("second", [5.0, np.nan])
def test_a_constant_column_can_drift(second):
    assert shift(np.zeros(100), np.full(100, second)).verdict == "large"


def test_only_what_moved_is_named(see, policies, tariff):
    X = policies[0]
    later = X.assign(age=X["age"] + 25, zone=X["zone"].mask(X.index % 2 == 0, "new"))
    with pytest.warns(UserWarning, match="'new'"):
        seen = see(tariff, X, X_drift=later)
    lines = seen.table("drift")
    assert {name for name in lines if lines[name][1] != "within chance"} == {"age", "zone"}
    assert lines["zone"][-1] == "0.0% → 50.0%"
    with pytest.warns(UserWarning, match="'new'"):
        rates = tariff.predict(later.assign(log_years=0))
    cards = {each.name: float(each.value) for each in seen.sections["drift"].scores}
    assert cards["Mean predicted rate"] == pytest.approx(rates.mean(), rel=1e-3)
    assert seen.sections["drift"].finding.needs_attention


def test_a_longer_exposure_does_not_move_the_score(see, policies, tariff):
    X = policies[0]
    seen = see(tariff, X, X_drift=X.assign(log_years=X["log_years"] + 1))
    assert "predicted rate is within chance" in seen.finding("drift")
    assert seen.table("drift")["exp(log_years)"][1] == "large"


def test_mistakes_are_named(table):
    X, y = table
    model = hornbeam.XGBRegressor(n_estimators=1).fit(X, y)
    for options, message in [
        ({"X_drift": X[["a"]]}, "lacks 'b'.*In X_drift"),
        ({"X_drift": X[:0]}, "no rows"),
        ({"X_drift": X, "base_margin": y}, "DMatrix with its own"),
    ]:
        with pytest.raises(ValueError, match=message):
            hornbeam.report(model, X, **options)


def test_rows_of_one_rate_stay_together_whatever_their_exposure(see, policies):
    X, claims = policies[0][["zone", "log_years"]], policies[1]
    # This rate lies halfway between two numbers of 14 bits, so rounding errors would part its rows.
    options = {"objective": "count:poisson", "offset": "log_years", "n_estimators": 1}
    model = hornbeam.XGBRegressor(**options, base_score=0.25 + 2**-16, learning_rate=0)
    seen = see(model.fit(X, claims), X, claims, X_drift=X.assign(log_years=0.0))
    assert "predicted rate is within chance (PSI 0.000)" in seen.finding("drift")
    assert len(seen.table("lift")) == 1
    assert seen.score("gini") == pytest.approx(0, abs=1e-9)
