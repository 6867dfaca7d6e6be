"""The figures on the page are right, for every kind of model."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse, stats
from sklearn import metrics

import hornbeam
from hornbeam import DMatrix, train
from hornbeam._evaluation.concordance import concordance
from hornbeam._report import curves, rows
from hornbeam._report import shap as shap_section
from hornbeam._report.survival import kaplan_meier

pytestmark = pytest.mark.slow

DATA_SECTIONS = {"scores", "curves", "shap", "dependence", "fit"}


def close(value):
    return pytest.approx(value, rel=1e-3)


def shares(cells):
    return [float(cell.removesuffix("%")) / 100 for cell in cells]


def test_a_weighted_classifier_has_scikit_learns_scores(see, table):
    X, y = table[0], np.where(table[1] > 1, "yes", "no")
    weights = np.linspace(0, 2, len(y))
    model = hornbeam.XGBClassifier(n_estimators=4, max_depth=2).fit(X, y)
    before = model.get_booster().save_raw()
    seen, chances = see(model, X, y, sample_weight=weights), model.predict_proba(X)[:, 1]
    by_weight = {"sample_weight": weights}
    assert seen.lacks == {}
    assert seen.score("logloss") == close(metrics.log_loss(y, chances, **by_weight))
    assert seen.score("auc") == close(metrics.roc_auc_score(y, chances, **by_weight))
    prior = np.average(y == "yes", weights=weights)
    constant = seen.sections["scores"].scores[0].remarks[-1]
    assert float(constant.split()[-1]) == close(stats.entropy([prior, 1 - prior]))
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        y, model.predict(X), average=None, **by_weight
    )
    assert shares(seen.table("fit")["yes"][2:]) == close([precision[1], recall[1]])
    curve = seen.axes["fit", "ROC curve"].lines[1].get_data()
    assert metrics.auc(*curve) == close(seen.score("auc"))
    assert model.get_booster().save_raw() == before


def test_importance_shap_values_and_the_tree_are_the_models(see, table):
    X, y = table
    X = X.assign(a=X["a"].where(X.index % 10 > 0))
    model = hornbeam.XGBRegressor(n_estimators=3, max_depth=3).fit(X, y)
    seen, booster = see(model, X, y), model.get_booster()
    assert seen.score("R²") == close(model.score(X, y))
    gains = booster.get_score(importance_type="total_gain")
    bars = [bar.get_width() for bar in seen.axes["importance", "Gain"].patches]
    assert bars == close([100 * gains[name] / sum(gains.values()) for name in "ba"])
    shap, known = hornbeam.interpret.shap_values(model, X)[0], X["a"].notna()
    assert float(seen.table("shap")["b"][0]) == close(abs(shap[:, 1]).mean())
    plot = seen.axes["dependence", "a"]
    assert np.allclose(plot.collections[0].get_offsets(), np.c_[X["a"], shap[:, 0]][known])
    assert np.allclose(plot.child_axes[0].collections[0].get_offsets()[:, 1], shap[~known, 0])
    residuals = seen.axes["fit", "Residuals"].collections[0].get_offsets()[:, 1]
    assert np.allclose(residuals, y - model.predict(X), atol=1e-5)

    node, row = seen.sections["tree"].tree, X.iloc[[1]]
    while node.children:
        name, threshold = node.text.split(" < ")
        node = node.children[0 if row[name].item() < np.float32(threshold) else 1]
    first_tree = model.predict(row, iteration_range=(0, 1)) - model.intercept_
    assert float(node.text) == close(first_tree.item())


def test_a_model_that_stopped_early_is_shown_at_its_best_round(see, table):
    X, y = table
    model = hornbeam.XGBRegressor(n_estimators=60, learning_rate=0.2)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    recorded = model.evals_result()["validation_0"]["rmse"]
    model.get_booster().best_iteration = 6
    seen = see(model, X[200:], y[200:])
    assert seen.page.facts["Rounds"] == "7, the best of 60"
    assert seen.score("rmse") == close(recorded[6])
    assert list(seen.axes["curves", "rmse in training"].lines[0].get_ydata()) == recorded
    rounds, replayed = seen.axes["curves", "rmse on this data"].lines[0].get_data()
    assert {1, 7, 60} < set(rounds)
    assert replayed == close(np.array(recorded)[rounds - 1])
    assert 12 < seen.axes["curves", "The later rounds"].lines[0].get_xdata()[0] < 15


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_several_classes(see, table, objective):
    X, y = table[0], np.array(["low", "mid", "top"])[np.digitize(table[1], [-1, 1])]
    model = hornbeam.XGBClassifier(n_estimators=2, objective=objective).fit(X, y)
    seen = see(model, X, y)
    assert seen.score("mlogloss") == close(metrics.log_loss(y, model.predict_proba(X)))
    expected = 100 * metrics.confusion_matrix(y, model.predict(X), normalize="true")
    assert np.allclose(seen.axes["fit", "Confusion"].images[0].get_array(), expected)
    shap = hornbeam.interpret.shap_values(model, X)[0]
    drawn = seen.axes["shap", "Mean effect on each output"].images[0].get_array()
    assert np.allclose(drawn, abs(shap).mean(axis=0).T)


@pytest.mark.parametrize(
    ("params", "target", "score", "lacks"),
    [
        ({"objective": "binary:logitraw"}, lambda y: y > 0, "logloss", set()),
        ({"objective": "binary:hinge"}, lambda y: y > 0, "error", {"fit"}),
        ({"objective": "binary:logistic"}, lambda y: np.c_[y > 0, y > 2], "logloss", set()),
        ({"objective": "count:poisson"}, lambda y: abs(y).round(), "poisson-nloglik", set()),
        ({"objective": "reg:tweedie", "rate_drop": 0.5}, abs, "tweedie-nloglik@1.5", set()),
        ({"multi_strategy": "multi_output_tree"}, lambda y: np.c_[y, -y], "rmse", set()),
        ({"booster": "gblinear"}, lambda y: np.c_[y, -y], "rmse", {"curves", "tree"}),
        ({"objective": "survival:cox"}, lambda y: np.exp(y) * np.sign(y + 2), "cox-nloglik", set()),
    ],
)
@pytest.mark.filterwarnings("ignore:.*gblinear. is deprecated")
def test_a_model_from_xgboost_gets_its_score(see, table, params, target, score, lacks):
    X, y = table[0], target(table[1])
    theirs = xgboost.train(params, matrix := xgboost.DMatrix(X, y), 3)
    seen = see(hornbeam.Booster(model_file=theirs.save_raw()), X, y)
    assert set(seen.lacks) == lacks
    if "logitraw" in params.get("objective", ""):
        margins = theirs.predict(matrix)
        assert seen.score("error@0") == close(np.mean((margins > 0) != y))
        assert seen.score(score) == close(metrics.log_loss(y, 1 / (1 + np.exp(-margins))))
    else:
        assert seen.score(score) == close(float(theirs.eval(matrix).rpartition(":")[2]))


def test_quantiles_show_their_coverage(see, table):
    X, y = table
    options = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}
    model = hornbeam.XGBRegressor(n_estimators=3, **options).fit(X, y)
    covered = (y[:, None] <= model.predict(X)).mean(axis=0)
    reached = shares(see(model, X, y).table("fit")["quantile 0.9"])
    assert reached == close([0.9, covered[1]])


def test_a_constant_expectile_reaches_its_level(see, table):
    params = {"objective": "reg:expectileerror", "expectile_alpha": 0.8, "gamma": 1e9}
    with pytest.warns(UserWarning, match="learned nothing"):
        booster = train(params, DMatrix(*table), 1)
    seen = see(booster, *table)
    assert shares(seen.table("fit")["expectile 0.8"]) == close([0.8, 0.8])
    assert set(seen.lacks) == {"importance", "shap", "dependence"}


def test_a_ranker_is_sampled_by_whole_queries(see, table, monkeypatch):
    monkeypatch.setattr(curves, "_MOST_ROWS", 105)
    X, y = table[0].assign(qid=np.arange(300) // 10), np.digitize(table[1], [0, 2])
    model = hornbeam.XGBRanker(n_estimators=2, max_depth=2, eval_metric="ndcg@3").fit(X, y)
    seen = see(model, X, y)
    assert seen.score("ndcg@3") == close(model.score(X, y))
    assert "sample of 100 of the 300 rows" in seen.sections["curves"].charts[0].caption
    order = np.argsort(-model.predict(X).reshape(30, 10), axis=1, kind="stable")
    by_position = np.take_along_axis(y.reshape(30, 10), order, axis=1).mean(axis=0)
    assert seen.axes["fit", "Relevance by position"].lines[0].get_ydata() == close(by_position)
    with pytest.raises(ValueError, match="each row's query"):
        hornbeam.report(model, table[0], y)


def test_survival_times_are_grouped_by_risk(see, table):
    X, times = table[0], np.exp(table[1] / 3)
    upper = np.where(np.arange(300) % 4, times, np.inf)
    matrix = DMatrix(X, label_lower_bound=times, label_upper_bound=upper)
    booster = train({"objective": "survival:aft"}, matrix, 5)
    seen = see(booster, matrix)
    assert seen.score("concordance") > 0.8
    medians = [float(row[-1]) for row in seen.table("fit").values()]
    assert medians == sorted(medians, reverse=True)
    matrix.set_info(label_upper_bound=times * 2)
    assert "300 row(s) have only an interval" in see(booster, matrix).lacks["fit"]


def test_concordance_counts_every_comparable_pair():
    lower, more, risks, weights = np.random.default_rng(0).integers(1, 9, (4, 150)).astype(float)
    upper = lower + np.select([more < 5, more < 7], [0, 2], np.inf)
    precedes = (upper[:, None] < lower) | ((upper[:, None] == lower) & (upper > lower))
    credit = (np.sign(risks[:, None] - risks) + 1) / 2
    expected = np.average(credit, weights=precedes * np.outer(weights, weights))
    assert concordance(lower, upper, risks, weights) == pytest.approx(expected)


def test_kaplan_meier_is_scipys():
    times, kinds = np.random.default_rng(0).integers(1, 20, (2, 80)).astype(float)
    expected = stats.ecdf(stats.CensoredData.right_censored(times, kinds < 6)).sf
    steps, lasting = kaplan_meier(times, kinds >= 6, np.ones(80))
    assert lasting == pytest.approx(expected.evaluate(steps))


def test_categories_go_by_their_names_whatever_their_codes(see, table):
    X = pd.DataFrame({"side": pd.Categorical(np.where(table[1] > 0, "up", "down"))})
    model = hornbeam.XGBRegressor(n_estimators=1, enable_categorical=True).fit(X, table[1])
    cells = X["side"].astype(str).mask(X.index == 0, "new")
    X["side"] = pd.Categorical(cells, ["up", "new", "down"])
    with pytest.warns(UserWarning, match="did not see"):
        seen = see(model, X)
    assert "'new'" in seen.page.notes[0]
    labels = [each.get_text() for each in seen.axes["dependence", "side"].get_yticklabels()]
    assert [each for each in labels if each != "(missing)"] == ["up", "down"]
    root = seen.sections["tree"].tree
    assert root.text == f"side is {'up' if root.children[0].sign > 0 else 'down'}"


def test_each_section_says_what_it_lacks(see, table):
    booster = train({}, DMatrix(*table), 2)
    alone, unlabelled = see(booster), see(booster, table[0])
    assert set(alone.lacks) == DATA_SECTIONS
    assert all("made from the model alone" in lack for lack in alone.lacks.values())
    assert set(unlabelled.lacks) == {"scores", "curves", "fit"}
    assert all("has no labels" in lack for lack in unlabelled.lacks.values())
    assert ("fit", "Predictions") in unlabelled.axes
    assert "curves" not in see(booster, evals_result={"valid": {"rmse": [2, 1]}}).lacks
    assert len(see(train({}, DMatrix(*table), 0)).lacks) == 7


def test_large_and_wide_data_is_sampled_and_the_page_says_so(see, table, monkeypatch):
    monkeypatch.setattr(rows, "MOST_SCORED", 200)
    monkeypatch.setattr(shap_section, "_MOST_CELLS", 120)
    X = sparse.hstack([sparse.csr_array((300, 8)), sparse.csr_array(table[0])], format="csr")
    booster = train({}, DMatrix(X, table[1]), 2)
    seen = see(booster, X, table[1])
    assert "a random sample of 200 of the 300 rows" in seen.notes("scores")
    assert "a random sample of 60 of the 300 rows" in seen.notes("shap")
    dots = seen.axes["dependence", "f8"].collections[0].get_offsets()
    pairs = np.c_[table[0]["a"], hornbeam.interpret.shap_values(booster, X)[0][:, 8]]
    assert len(dots) == 60
    assert {*map(tuple, dots.tolist())} < {*map(tuple, pairs.tolist())}


def test_a_far_value_is_left_out_of_a_dependence_plot_with_a_count(see, table):
    X = table[0].assign(a=table[0]["a"].mask(table[0].index == 0, 1e9))
    seen = see(train({}, DMatrix(*table), 1), X)
    assert seen.axes["dependence", "a"].get_xlim()[1] < 10
    assert "leaves out 1 far value" in seen.sections["dependence"].charts[0].caption


def test_a_score_with_no_value_is_not_given_one(see, table):
    X, y = table[0], table[1] > 0
    seen = see(hornbeam.XGBClassifier(n_estimators=1).fit(X, y), X[:1], y[:1])
    assert seen.scores["auc"] == "undefined"
    assert "only one class" in seen.notes("fit")


def test_a_binned_matrix_and_base_margins_count(see, table):
    matrix = hornbeam.QuantileDMatrix(*table, base_margin=table[1] / 2)
    booster = train({}, matrix, 2)
    seen, expected = see(booster, matrix), float(booster.eval(matrix).rpartition(":")[2])
    assert seen.score("rmse") == close(expected)
    assert seen.axes["curves", "rmse on this data"].lines[0].get_ydata()[-1] == close(expected)


def test_an_offset_text_and_missing_zeros_are_read_as_the_model_reads_them(see, table):
    X, y = table[0].round().assign(text=np.where(table[1] > 1, "p", "q")), table[1]
    model = hornbeam.XGBRegressor(n_estimators=2, offset="b", zero_as_missing=True).fit(X, y)
    assert see(model.get_booster(), X, y).score("R²") == close(model.score(X, y))
    with pytest.raises(ValueError, match="offset 'b'"):
        hornbeam.report(model, DMatrix(X.drop(columns="b"), y))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_an_auto_model_is_explained_by_its_own_columns(see, table, classes, monkeypatch):
    monkeypatch.setattr(shap_section, "MOST_DRAWN", 60)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta((table[0]["b"] * 30).round(), "D")
    X = pd.DataFrame({"a": table[0]["a"] + 500, "day": days, "text": [*"pqr"] * 100})
    y = np.array([*"xyz"])[np.digitize(table[1], [0, 2][: classes - 1])] if classes else table[1]
    kind = hornbeam.AutoClassifier if classes else hornbeam.AutoRegressor
    model = kind().fit(X, y)
    seen, shap, score = see(model, X, y), model.shap_values(X)[0], model.score(X, y)
    name, score = ("m" * (classes > 2) + "error", 1 - score) if classes else ("R²", score)
    assert seen.score(name) == close(score)
    assert set(seen.lacks) == {"curves", "tree"}
    assert shares(seen.table("importance")["a"]) == pytest.approx(
        model.feature_importances_[:1], abs=1e-3
    )
    shown = rows.sample_indices(300, 60)
    own = shap[shown].reshape(60, -1, 3)[:, :, 0]
    expected = np.c_[X["a"][shown], own[:, abs(own).mean(axis=0).argmax()]]
    dots = seen.axes["dependence", "a"].collections[0].get_offsets()
    assert np.allclose(dots, expected, atol=1e-5)
    assert seen.axes["dependence", "day"].get_xticklabels()[1].get_text().startswith("202")


def test_mistakes_are_named(table):
    X, y = table
    booster = train({}, DMatrix(X, y), 1)
    classifier = hornbeam.XGBClassifier(n_estimators=1).fit(X, np.where(y > 0, "p", "n"))
    for arguments, message in [
        ((booster, None, y), "pass X too"),
        ((booster, DMatrix(X), y), "brings its own"),
        ((booster, X[:0]), "no rows"),
        ((booster, X[["b"]]), "lacks 'a'"),
        ((booster, X, np.c_[y, y]), "has 1 target"),
        ((classifier, X, ["maybe"] * 300), "'maybe'"),
    ]:
        with pytest.raises(ValueError, match=message):
            hornbeam.report(*arguments)
    with pytest.raises(ValueError, match="by data and then by metric"):
        hornbeam.report(booster, evals_result={"rmse": [1.0]})


def test_the_effects_on_a_later_expectile_are_called_those_on_its_gap(see, table):
    options = {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8]}
    seen = see(hornbeam.XGBRegressor(n_estimators=3, **options).fit(*table), *table)
    assert ("shap", "Effects on the prediction of expectile 0.2") in seen.axes
    assert ("shap", "Effects on the gap from expectile 0.2 to expectile 0.8") in seen.axes


def test_an_axis_of_times_of_day_shows_the_clock(see, table):
    X = pd.DataFrame({"opened": [datetime.time(at % 24, at % 60) for at in range(300)]})
    y = table[1] + np.arange(300) % 24
    seen = see(hornbeam.XGBRegressor(n_estimators=3).fit(X, y), X, y)
    for section in ("expected", "dependence"):
        assert "12:00" in [
            each.get_text() for each in seen.axes[section, "opened"].get_xticklabels()
        ]


def test_a_cox_model_gets_no_credit_for_totals_that_must_agree(see, table):
    X, times = table[0], np.exp(table[1] / 3)
    model = hornbeam.XGBRegressor(objective="survival:cox", n_estimators=3).fit(X, times)
    seen = see(model, X, times)
    assert seen.sections["expected"].finding is None
    assert "so the totals must agree" in seen.notes("expected")
    assert "without weights" in hornbeam.evaluate(model, X, times)["meaning"]["cox-nloglik"]
