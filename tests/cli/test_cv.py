import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import model_selection as sk

import hornbeam as hb
from hornbeam._pipeline.splits import _periods
from tests.auto.conftest import _few_rounds  # noqa: F401

pytestmark = pytest.mark.slow

CV = "cv t.csv --target y --rounds 3 --folds 3"


def by_fold(found, metric):
    return [each["scores"][metric]["model"] for each in found["folds"]]


def sizes(found):
    return [(each["training_rows"], each["held_out_rows"]) for each in found["folds"]]


def train_and_evaluate(run, table, splits, flags, metric):
    """What the other commands give for files of each fold's rows."""
    scores = []
    for trained, held_out in splits:
        table.iloc[trained].to_parquet("trained.parquet", index=False)
        table.iloc[held_out].to_parquet("held_out.parquet", index=False)
        run(f"train trained.parquet --model m.ubj {flags}")
        scores.append(run("evaluate m.ubj held_out.parquet --json").json["scores"][metric]["model"])
    return scores


def test_stratified_folds_score_what_train_and_evaluate_would(run, shared_data):
    table = pd.read_parquet(shared_data / "adult.parquet")[:1500]
    table.to_parquet("t.parquet", index=False)
    flags = "--target income --rounds 30 -p seed=7 -p class_weight=balanced -p subsample=0.8"
    flags += " -p validation_fraction=0.2 -p early_stopping_rounds=2"
    found = run(f"cv t.parquet --folds 2 --json {flags}").json
    splits = sk.StratifiedKFold(2, shuffle=True, random_state=7).split(table, table.income)
    expected = train_and_evaluate(run, table, splits, flags, "auc")
    assert (found["split"], by_fold(found, "auc")) == ("stratified", expected)
    assert found["folds"][-1]["rounds"] == hb.Booster(model_file="m.ubj").num_boosted_rounds() < 30
    summary = [found["scores"]["auc"][key] for key in ("mean", "std", "constant")]
    assert_allclose(summary, [np.mean(expected), np.std(expected, ddof=1), 0.5])


def test_groups_stay_whole_and_are_no_feature(run, shared_data):
    table = pd.read_parquet(shared_data / "fremtpl2_freq.parquet")[::300]
    table = table.astype({"Region": str}).sort_values("Region", kind="stable")
    table.to_parquet("t.parquet", index=False)
    flags = "--target ClaimNb --exposure Exposure --ignore IDpol --rounds 3"
    found = run(f"cv t.parquet --folds 2 --group Region --json {flags}").json
    splits = sk.GroupKFold(2, shuffle=True, random_state=0).split(table, groups=table.Region)
    expected = train_and_evaluate(
        run, table, splits, f"{flags} --ignore Region", "poisson-deviance"
    )
    assert (found["split"], found["objective"]) == ("group", "count:poisson")
    assert by_fold(found, "poisson-deviance") == expected


@pytest.mark.parametrize("features", ["", "--ignore month", "--feature distance"])
def test_time_folds_train_on_the_past(run, shared_data, features):
    columns = ["month", "distance", "carrier", "arr_delay"]
    table = pd.read_parquet(shared_data / "nycflights13.parquet", columns=columns)[::200].dropna()
    table = table[table.month.isin([2, 3, 10])].sample(frac=1, random_state=0)
    table.to_parquet("t.parquet", index=False)
    flags = f"--target arr_delay --rounds 3 {features}"
    found = run(f"cv t.parquet --folds 2 --time month --json {flags}").json
    splits = [(np.flatnonzero(table.month < x), np.flatnonzero(table.month == x)) for x in (3, 10)]
    assert by_fold(found, "rmse") == train_and_evaluate(run, table, splits, flags, "rmse")


def test_dates_go_by_their_order_and_not_their_spelling(run, frame):
    days = pd.to_datetime(["2023-12-31", "2024-01-15", "2024-02-01", "2024-02-02"])
    frame.assign(day=days.repeat([100, 50, 30, 20]))[::-1].to_csv(
        "t.csv", index=False, date_format="%d/%m/%Y"
    )
    assert sizes(run(f"{CV} --time Day --json").json) == [(100, 50), (150, 30), (180, 20)]


@given(st.lists(st.integers(1, 50), min_size=3, max_size=12), st.integers(3, 12))
def test_no_period_is_empty_however_uneven_the_times(counts, periods):
    ranks, periods = np.repeat(np.arange(len(counts)), counts), min(periods, len(counts))
    found = _periods(ranks, len(counts), periods)
    assert np.unique(found).tolist() == list(range(periods))
    assert (np.diff(found) >= 0).all()


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("--no-stratify", "random"),
        ("--target a", "random"),
        ("--target a --stratify", "stratified"),
        ("--group g --stratify", "stratified group"),
    ],
)
def test_the_kind_of_folds_follows_the_task_and_the_flags(run, frame, flags, kind):
    frame.assign(g=np.arange(200) // 5).to_csv("t.csv", index=False)
    found = run(f"{CV} {flags} --json").json
    assert (found["split"], sum(held for _, held in sizes(found))) == (kind, 200)


def test_plain_folds_are_scikit_learns(run, frame):
    found = run("cv t.csv --target a --ignore y --rounds 3 --json --metric mae").json
    model, folds = hb.XGBRegressor(n_estimators=3), sk.KFold(5, shuffle=True, random_state=0)
    errors = sk.cross_val_score(
        model, frame[["b"]], frame.a, cv=folds, scoring="neg_mean_absolute_error"
    )
    assert list(found["scores"]) == ["mae"]
    assert_allclose(by_fold(found, "mae"), -errors, rtol=1e-5)


def test_folds_by_event_number_are_those_of_train(run, frame):
    frame.assign(event=2**60 + np.arange(200)).to_csv("t.csv", index=False)
    found = run(f"{CV} --folds 4 --fold-by event --json").json
    trained = run(
        "train t.csv --target y --rounds 3 --folds 4 --fold-by event --model m.ubj --json"
    )
    assert found["scores"]["logloss"]["mean"] == pytest.approx(
        trained.json["scores"]["folds-logloss"]
    )


@pytest.mark.parametrize("more", ["", "--time day"])
def test_queries_are_ranked_when_the_objective_says_so(run, frame, more):
    queries = np.arange(200) % 20
    frame.assign(y=frame.y == "s", q=queries, day=queries + frame.a / 99).to_csv(
        "t.csv", index=False
    )
    assert "objective=rank:ndcg" in run(f"{CV} --group q").err
    found = run(f"{CV} --group q -p objective=rank:ndcg --json {more}").json
    assert all(held % 10 == 0 for _, held in sizes(found))
    assert found["scores"]["ndcg@5"]["mean"] > found["scores"]["ndcg@5"]["constant"] + 0.2


def test_survival_and_libsvm_files_are_cross_validated(run, shared_data):
    flags = "--target futime --event death --ignore chapter -p objective=survival:cox"
    found = run(f"cv {flags} --rounds 3 --folds 2 --json", shared_data / "flchain.parquet").json
    assert found["scores"]["concordance"]["mean"] > 0.75
    found = run("cv --rounds 3 --folds 2 --json", shared_data / "agaricus.txt.gz").json
    assert found["scores"]["auc"]["mean"] > 0.99


def test_an_automatic_model_is_fitted_anew_in_each_fold(run, frame):
    table = frame.assign(day=np.arange(200))
    table.to_csv("t.csv", index=False)
    flags = "--target a --auto --time day --cv 2"
    found = run(f"cv t.csv {flags} --folds 2 --json").json
    splits = [(range(66), range(66, 133)), (range(133), range(133, 200))]
    assert by_fold(found, "rmse") == train_and_evaluate(run, table, splits, flags, "rmse")


def test_the_tables_list_the_folds_and_then_the_metrics(run, frame):
    found = run(f"{CV} --json").json
    folds, metrics = (part.splitlines() for part in run(CV).out.split("\n\n"))
    assert folds[1].split() == ["1", "133", "67", "3", f"{by_fold(found, 'logloss')[0]:.6g}"]
    assert metrics[0].split() == ["metric", "mean", "std", "constant", "better"]
    assert metrics[1].split()[:2] == ["logloss", f"{found['scores']['logloss']['mean']:.6g}"]


def test_a_fold_with_one_class_is_left_out_of_the_mean_with_a_warning(run, frame):
    frame.assign(n=np.arange(200), y=frame.y.where(frame.index < 150, "b")).to_csv(
        "t.csv", index=False
    )
    result = run(f"{CV} --time n --json")
    *others, last = by_fold(result.json, "auc")
    assert (last, result.json["scores"]["auc"]["mean"]) == (None, pytest.approx(np.mean(others)))
    assert "some folds have no value for 'auc'" in result.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--time a --group two", "--time and --group"),
        ("--time a --stratify", "--time and --stratify"),
        ("--fold-by two --group a", "--fold-by and --group"),
        ("--time y", "another flag gives a role"),
        ("--time when", "no column 'when'"),
        ("--time word", "needs dates or numbers"),
        ("--time gap", "missing in 1 row"),
        ("--time two", "need 4 different times, but 'two' has 2"),
        ("--group two", "cannot be made of 2 group(s)"),
        ("--folds 201", "cannot be made of 200 row(s)"),
        ("--folds 150", "--no-stratify"),
        ("--effort best", "needs --auto"),
        ("--auto", "--rounds does not go with --auto"),
        ("-p early_stopping_rounds=2", "needs rows to watch"),
    ],
)
def test_a_mistake_is_one_message_and_no_json(refusal, frame, flags, cause):
    more = {"two": frame.index % 2, "word": "text", "gap": frame.a.shift()}
    frame.assign(**more).to_csv("t.csv", index=False)
    assert cause in refusal(f"{CV} {flags} --json")


def test_a_class_that_a_fold_never_learns_is_named(run, refusal, frame):
    frame.assign(y=frame.y.where(frame.index > 0, "rare")).to_csv("t.csv", index=False)
    words = "has no training rows of the class 'rare'"
    assert words in run(CV).err
    assert words in refusal("cv t.csv --target y --auto")


@pytest.mark.parametrize("name", ["acu", "lift@2", ""])
def test_a_misspelt_metric_is_refused_before_any_file_is_read(refusal, name):
    assert f"eval_metric {name!r}" in refusal(f"{CV} --metric r2 --metric auc --metric", name)


def test_a_warning_that_every_fold_has_comes_once(run, frame):
    table = frame.assign(w=np.linspace(1e-5, 1e-4, len(frame)))
    table.to_csv("t.csv", index=False)
    assert run("cv t.csv --target y --weight w --rounds 2").err.count("has learned nothing") == 1
