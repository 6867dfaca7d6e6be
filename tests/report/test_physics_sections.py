"""The over-training check, the sculpting, and negative weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

import hornbeam
from hornbeam._report import rows
from hornbeam.core import HornbeamError


def events(count=2000, seed=0):
    """Signal peaks in the mass, and `pt` follows the mass."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 2
    mass = np.where(y, random.normal(125, 8, count), 60 + random.exponential(50, count))
    columns = {"pt": mass + random.normal(0, 10, count), "angle": random.normal(y)}
    return pd.DataFrame(columns | {"mass": mass}), y, random.uniform(0.5, 1.5, count)


@pytest.fixture(scope="module")
def model():
    X, y, _ = events()
    return hornbeam.XGBClassifier(n_estimators=8, max_depth=2).fit(X[["pt", "angle"]], y)


def test_a_model_that_learned_its_rows_by_heart_is_told_from_a_sound_one(see, model):
    (X_train, y_train, _), (X, y, _) = events(), events(seed=1)
    sound = see(model, X, y, X_train=X_train, y_train=y_train)
    finding = sound.sections["overtraining"].finding
    assert finding == ("No class's scores differ by more than chance.", False)
    for label in (0, 1):
        scores = (model.predict_proba(each[y == label])[:, 1] for each in (X_train, X))
        distance, p_value = ks_2samp(*scores, method="asymp")
        expected = ["1,000", "1,000", f"{distance:.4f}", f"{p_value:.2g}"]
        assert sound.table("overtraining")[str(label)] == expected
    axes = sound.axes["overtraining", "Training and test scores"]
    filled, dots = axes.patches[1].get_data(), axes.containers[1].lines[0].get_ydata()
    for rows_of, drawn in ((X, filled.values), (X_train, dots)):
        counts = np.histogram(model.predict_proba(rows_of[y == 1])[:, 1], filled.edges)[0]
        np.testing.assert_allclose(drawn[drawn > 0], counts[counts > 0] / 10)

    options = {"max_depth": 12, "min_child_weight": 0, "learning_rate": 1}
    deep = hornbeam.XGBClassifier(n_estimators=10, **options).fit(X_train, y_train)
    found = see(deep, X, y, X_train=X_train, y_train=y_train)
    text, needs_attention = found.sections["overtraining"].finding
    assert needs_attention
    assert "class 0 and class 1 differ by more than chance" in text


def test_weights_count_by_their_effective_size_and_absent_classes_are_named(see):
    X, _, weights = events(600)
    y = np.array(["e", "mu", "tau"])[np.arange(600) % 3]
    several = hornbeam.XGBClassifier(n_estimators=2, max_depth=1).fit(X, y)
    weights[::7] *= -1
    found = see(
        several, X[y != "e"], y[y != "e"], X_train=X, y_train=y, sample_weight_train=weights
    )
    own = weights[y == "mu"]
    assert found.table("overtraining")["mu"][:2] == [f"{own.sum() ** 2 / (own @ own):.0f}", "200"]
    assert "Class e is left out" in found.notes("overtraining")


def test_the_divergence_and_efficiencies_are_those_of_the_weighted_background(see, model):
    X, y, weights = events(seed=1)
    found = see(model, X, y, sample_weight=weights, sculpting="mass")
    mass, scores, own = X.mass[y == 0], model.predict_proba(X[y == 0])[:, 1], weights[y == 0]
    tenths = np.quantile(mass, np.arange(1, 10) / 10, weights=own, method="inverted_cdf")
    passes = scores > np.quantile(scores, 0.5, weights=own, method="inverted_cdf")
    kept, rest = (np.bincount(tenths.searchsorted(mass), own * s, 10) for s in (passes, ~passes))
    line = found.table("sculpting")[f"{np.average(passes, weights=own):.1%}"]
    assert line[2] == f"{jensenshannon(kept, rest, 2) ** 2:.4f}"
    assert float(line[2]) > 20 * float(line[3])
    drawn = found.axes["sculpting", "Background efficiency"].containers[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, 100 * kept / (kept + rest))
    whole, *_, tight = (p.get_data() for p in found.axes["sculpting", "Background shape"].patches)
    assert whole.edges[whole.values.argmax()] < 80
    assert 105 < tight.edges[tight.values.argmax()] < 135


def test_a_flat_model_shows_its_own_column_wherever_the_data_has_it(see):
    X, y, _ = events()
    flat = hornbeam.XGBClassifier(n_estimators=5, max_depth=2, flat_in="mass").fit(X, y)
    assert see(flat, X, y).sections["sculpting"].title == "Sculpting of mass"
    assert not {"sculpting", "overtraining"} & {*see(flat, X.drop(columns="mass"), y).sections}


def test_values_stay_with_their_rows_in_a_sample_and_missing_ones_are_counted(
    see, model, monkeypatch
):
    monkeypatch.setattr(rows, "MOST_SCORED", 1500)
    X, y, _ = events()
    mass = X.pop("mass").where(X.index >= 100)
    found = see(model, hornbeam.DMatrix(X, y), sculpting=mass)
    assert "1,500 of the 2,000" in found.notes("sculpting")
    assert "rows have no mass" in found.notes("sculpting")
    assert float(found.sections["sculpting"].scores[0].value) > 0.2


def test_sections_that_lack_something_say_what(see, model):
    X, y, _ = events(200)
    lacks = see(model, X, sculpting="mass", X_train=X, y_train=y).lacks
    assert "no labels" in lacks["sculpting"]
    assert "no labels" in lacks["overtraining"]
    assert "the same mass" in see(model, X.assign(mass=1), y, sculpting="mass").lacks["sculpting"]
    assert "no weight" in see(model, X[y == 1], y[y == 1], sculpting="mass").lacks["sculpting"]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_rows_of_opposite_weights_cancel_in_every_score(see, task):
    X, y, weights = events(400)
    y = {"binary": y, "multiclass": np.arange(400) % 3, "regression": X.mass.to_numpy()}[task]
    kind = hornbeam.XGBRegressor if task == "regression" else hornbeam.XGBClassifier
    fitted = kind(n_estimators=3, max_depth=2).fit(X, y)
    more = np.r_[:400, :100, :100]
    signed = np.r_[weights, [2] * 100, [-2] * 100]
    plain = see(fitted, X, y, sample_weight=weights)
    found = see(fitted, X.iloc[more], y[more], sample_weight=signed)
    assert found.sections["scores"].scores == plain.sections["scores"].scores
    assert found.sections["fit"].tables == plain.sections["fit"].tables
    assert not found.lacks
    assert "100 of them negatively" in found.page.facts["Data"]


def test_many_negative_weights_leave_every_section_whole(see, model):
    X, y, weights = events(400)
    weights[np.random.default_rng(0).random(400) < 0.3] *= -1
    more = {"X_train": X, "y_train": y, "sample_weight_train": weights, "sculpting": "mass"}
    found = see(model, X, y, sample_weight=weights, **more)
    scores = model.predict_proba(X)[:, 1]
    order = (1 + np.sign(scores[y == 1, None] - scores[y == 0])) / 2
    expected = np.average(order, weights=np.outer(weights[y == 1], weights[y == 0]))
    assert found.score("auc") == pytest.approx(expected, abs=1e-3)
    assert not found.lacks
    curve = found.axes["fit", "ROC curve"].lines[1]
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (lambda X, y: {"sculpting": "Mass"}, "'Mass', which X does not have"),
        (lambda X, y: {"sculpting": [1, 2]}, "each of the 50 rows"),
        (lambda X, y: {"sculpting": ["a"] * 50}, "must hold numbers"),
        (lambda X, y: {"X": None, "y": None, "sculpting": "mass"}, "pass X and y"),
        (lambda X, y: {"X_train": X}, "pass y_train"),
        (lambda X, y: {"y_train": y}, "go with X_train"),
        (lambda X, y: {"X_train": X, "y_train": y[1:]}, "In the training rows"),
        (lambda X, y: {"sample_weight": -np.ones(50)}, "0 or less"),
    ],
)
def test_bad_input_is_named(model, options, cause):
    X, y, _ = events(50)
    with pytest.raises(HornbeamError, match=cause):
        hornbeam.report(model, **{"X": X, "y": y} | options(X, y))


def test_the_sections_are_for_classifiers():
    X, y, _ = events(50)
    regressor = hornbeam.XGBRegressor(n_estimators=1).fit(X, y)
    for options in ({"sculpting": "mass"}, {"X_train": X, "y_train": y}):
        with pytest.raises(HornbeamError, match="task is regression"):
            hornbeam.report(regressor, X, y, **options)


def test_a_k_fold_models_training_rows_are_scored_by_folds_that_saw_them(see):
    X, y, _ = events(600)
    X["event"] = np.arange(600) // 2
    deep = hornbeam.XGBClassifier(n_estimators=5, max_depth=12, min_child_weight=0, learning_rate=1)
    folded = hornbeam.hep.KFoldClassifier(deep, folds=3, by="event").fit(X, y)
    found = see(folded, X, y, X_train=X, y_train=y)
    assert found.sections["overtraining"].scores[-1].value == "1"
    assert found.score("auc") < 0.98
    assert "differ by more than chance. Take" in found.sections["overtraining"].finding.text
