import hashlib
import html
import re
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from matplotlib.figure import Figure
from sklearn import metrics

import hornbeam
from hornbeam._report import bootstrap

pytestmark = pytest.mark.slow


@pytest.fixture
def page(run, monkeypatch):
    """The text of a command's page. Other tests draw the charts, which takes most of the time."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    monkeypatch.setattr(bootstrap, "RESAMPLES", 100)

    def page(arguments):
        assert run(f"report {arguments} --out r.html").out == "Saved the report to r.html\n"
        source = Path("r.html").read_text(encoding="utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())

    return page


def trained(run, flags):
    """The score that `train` prints, as a page would put it."""
    name, value = run(f"train {flags} --model m.json --rounds 2").out.splitlines()[0].split(": ")
    return f"{name.removeprefix('train-')} {float(value):.4g} "


def test_a_model_remembers_its_columns(run, page, frame):
    frame["day"] = np.datetime64("2024-01-01") + (frame["y"] == "s").to_numpy() * 40
    frame["w"], frame.loc[:4, "y"] = np.arange(200) % 3, None
    frame.to_csv("t.csv", index=False)
    score = trained(run, "t.csv --target y --weight w")
    frame.iloc[:, ::-1].to_csv("other.csv", index=False, sep=";")
    text = page("m.json other.csv")
    assert score in text
    assert "195 rows of other.csv, weighted" in text
    assert "left out 5 row(s) whose target is missing" in text
    assert "day is before 2024-02-10 " in text
    frame.drop(columns="w").to_csv("other.csv", index=False)
    assert "no column 'w', so its rows are not weighted" in page("m.json other.csv")


def test_it_works_without_labels_and_without_data(run, page, frame):
    trained(run, "t.csv --target y")
    frame.drop(columns="y").to_csv("absent.csv", index=False)
    frame.assign(y="").to_csv("empty.csv", index=False)
    assert "Scores need labelled rows, but the data has no column 'y'" in page("m.json absent.csv")
    assert "but the column 'y' is empty" in page("m.json empty.csv")
    assert "Scores need data" in page("m.json")


@pytest.mark.parametrize("flag", ["group", "event"])
def test_queries_and_events_are_read_or_missed(run, page, frame, flag):
    frame = frame.assign(y=1 + (frame["a"] > 0), more=np.arange(200) % 2)
    frame.to_csv("t.csv", index=False)
    assert trained(run, f"t.csv --target y --{flag} more") in page("m.json t.csv")
    frame.drop(columns="more").to_csv("t.csv", index=False)
    assert f"no column 'more'. If it has another name, pass --{flag}" in page("m.json t.csv")


def test_a_nameless_model_of_xgboosts_takes_its_targets_from_flags(page, frame):
    frame = frame.assign(y=frame["a"] * 2, z=frame["b"] * 3)
    matrix = xgboost.DMatrix(frame[["a", "b"]].to_numpy(), frame[["y", "z"]].to_numpy())
    (theirs := xgboost.train({}, matrix, 2)).save_model("m.ubj")
    frame.to_csv("t.csv", index=False)
    expected = float(theirs.eval(matrix).rpartition(":")[2])
    assert f"rmse {expected:.4g} " in page("m.ubj t.csv --target y --target z")
    assert "Name it with --target" in page("m.ubj t.csv --ignore y --ignore z")


def test_an_offset_stays_with_its_row(page, frame):
    X, y = frame[["a", "b"]], frame["a"] + frame["b"]
    model = hornbeam.XGBRegressor(n_estimators=2, offset="b").fit(X, y)
    model.save_model("m.json")
    X.assign(y=y[9:]).to_csv("t.csv", index=False)
    assert f"R² {model.score(X[9:], y[9:]):.4g} " in page("m.json t.csv --target y")


def test_an_auto_model_gets_the_score_that_training_printed(run, page, frame):
    frame.assign(text=[*"pqrs"] * 50, y=frame["y"][3:]).to_csv("t.csv", index=False)
    printed = run("train t.csv --target y --auto --valid t.csv --model m.json").out
    score = float(re.search(r"valid-logloss: (\S+)", printed)[1])
    assert f"logloss {score:.4g} " in page("m.json t.csv")


def test_a_libsvm_file_brings_its_labels(run, page):
    Path("t.svm").write_text(
        "".join(f"{row % 2 * 2 - 1} {row % 2}:{row}\n" for row in range(1, 40))
    )
    assert trained(run, "t.svm") in page("m.json t.svm")


def test_mistakes_are_named_and_nothing_is_written(run, refusal, frame, monkeypatch):
    trained(run, "t.csv --target y")
    assert "no column 'z'" in refusal("report m.json t.csv --target z")
    assert "--target is for reading DATA" in refusal("report m.json --target y")
    assert "--event is for survival" in refusal("report m.json t.csv --event a")
    assert "would overwrite an input" in refusal("report m.json t.csv --out t.csv")
    assert "no model file" in refusal("report none.json")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "hornbeam[plot]" in refusal("report m.json")
    assert not Path("report.html").exists()


def test_a_review_of_motor_insurance_claims(run, page, shared_data, monkeypatch):
    labels = []
    monkeypatch.setattr(
        Figure, "savefig", lambda x, *_, **__: labels.append(x.axes[0].get_xlabel())
    )
    table = pd.read_parquet(shared_data / "fremtpl2_freq.parquet").drop(columns="IDpol")
    training, test = table[::4], table[1::4]
    later = table[2::8].query("DrivAge < 45").drop(columns="ClaimNb")
    for name, part in {"train": training, "test": test, "later": later}.items():
        part.to_parquet(f"{name}.parquet", index=False)
    options = "--rounds 60 -p max_depth=4 -p monotone_constraints={'BonusMalus':1}"
    run(f"train train.parquet --target ClaimNb --exposure Exposure {options} --model m.ubj")
    features, years = ["DrivAge", "Density"], training["Exposure"]
    rival = lightgbm.LGBMRegressor(objective="poisson", n_estimators=20, verbose=-1, n_jobs=1)
    rival.fit(training[features], training["ClaimNb"] / years, sample_weight=years)
    rival.booster_.save_model("rival.txt")
    text = page("m.ubj test.parquet --challenger rival.txt --drift later.parquet")

    claims, years = test["ClaimNb"], test["Exposure"]
    ours, theirs = hornbeam.load("m.ubj").predict(test), rival.predict(test[features]) * years
    own, other, constant = (
        metrics.mean_poisson_deviance(claims, each)
        for each in (ours, theirs, years * claims.sum() / years.sum())
    )
    record = [
        "Target ClaimNb Exposure Exposure",
        "max_depth=4",
        "Monotone constraints BonusMalus increasing",
        f"{len(test):,} rows of test.parquet",
        hashlib.sha256(Path("m.ubj").read_bytes()).hexdigest(),
        f"hornbeam {hornbeam.__version__}",
    ]
    assert [each for each in record if each not in text] == []
    assert f"poisson-deviance is {own:.4g}, against {constant:.4g}" in text
    assert re.search(r"gini 0\.[23]\d+ \D+A constant rate scores 0 lift [23]\.", text)
    assert "Lift chart" in text
    assert "Lorenz curve" in text
    assert "Residuals" not in text
    assert {"Density (log scale)", "DrivAge"} < set(labels)
    new_cars = test["VehAge"] == 0
    actual, expected = claims[new_cars].sum(), ours[new_cars].sum()
    assert re.search(rf"VehAge: 0 \S+ \S+ \S+ {actual / expected:.2f} ", text)
    assert re.search(r"clearest where Exposure ≤", text)  # Short policies claim more.
    found = re.search(rf"poisson-deviance model {own:.4g} {other:.4g} \S+ (\S+) to (\S+)", text)
    assert 0 < float(found[1]) < other - own < float(found[2])
    assert re.search(r"DrivAge \S+ large", text)
    assert re.search(r"VehGas \S+ (small|within chance)", text)
    assert "PSI of the predicted rate" in text


def test_other_libraries_models_are_given_their_exposure_or_offset(run, page, frame):
    years = np.linspace(0.1, 1, 200)
    y = np.random.default_rng(0).poisson(4 * years * np.exp(frame["a"] / 3))
    frame.assign(y=y, years=years, log_years=np.log(years)).to_csv("t.csv", index=False)
    X, params = frame[["a", "b"]], {"objective": "count:poisson", "max_depth": 2}
    rates = xgboost.train(params, xgboost.DMatrix(X, y / years, weight=years), 20)
    totals = xgboost.train(params, matrix := xgboost.DMatrix(X, y, base_margin=np.log(years)), 20)
    rates.save_model("rates.json")
    totals.save_model("totals.json")
    of_rates, of_totals = (
        f"{metrics.mean_poisson_deviance(y, each):.4g}"
        for each in (rates.inplace_predict(X) * years, totals.predict(matrix))
    )
    text = page("rates.json t.csv --target y --exposure years --drift t.csv")
    assert f"poisson-deviance is {of_rates}," in text
    assert "years 0.000 within chance" in text
    assert f"poisson-deviance is {of_totals}," in page(
        "totals.json t.csv --target y --offset log_years"
    )
    run("train t.csv --target y --exposure years --ignore log_years --rounds 9 --model m.json")
    text = page("m.json t.csv --challenger totals.json --offset log_years")
    assert re.search(rf"poisson-deviance \w+ \S+ {of_totals} ", text)


def test_a_challenger_reads_its_own_columns_of_the_same_rows(run, page, frame):
    frame.assign(y=frame["y"][7:]).to_csv("t.csv", index=False)
    run("train t.csv --target y --feature a --rounds 2 --cut b>-1 --model m.json")
    kept = frame[7:].query("b > -1")
    other = hornbeam.XGBClassifier(n_estimators=2).fit(kept[["b"]], kept["y"])
    other.save_model("other.json")
    score = metrics.log_loss(kept["y"], other.predict_proba(kept))
    assert re.search(rf"logloss \w+ \S+ {score:.4g} ", page("m.json t.csv --challenger other.json"))


def test_a_k_fold_model_may_be_the_challenger(run, page, frame):
    (frame := frame.assign(event=np.arange(200))).to_csv("t.csv", index=False)
    run("train t.csv --target y --feature a --rounds 2 --model m.json")
    X = frame.drop(columns="y")
    other = hornbeam.hep.KFoldClassifier(hornbeam.XGBClassifier(n_estimators=2), by="event")
    other.fit(X, frame["y"]).save_model("other.ubj")
    score = metrics.log_loss(frame["y"], other.predict_proba(X))
    assert re.search(rf"logloss \w+ \S+ {score:.4g} ", page("m.json t.csv --challenger other.ubj"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--challenger m.json", "Name a file"),
        ("t.csv --challenger none.json", "no model file 'none.json'"),
        ("t.csv --drift none.csv", "none.csv"),
        ("t.csv --drift d.html --out d.html", "would overwrite an input"),
        ("t.csv --exposure b", "count or amount"),
        ("t.csv --exposure b --offset b", "not both"),
    ],
)
def test_a_mistake_in_the_flags_of_a_review_is_named(run, refusal, frame, flags, cause):
    frame.to_csv("d.html", index=False)
    run("train t.csv --target y --feature a --rounds 1 --model m.json")
    assert cause in refusal(f"report m.json {flags}")


@pytest.fixture
def events(run):
    """Some weights are negative, some masses are marked as missing, and one target is absent."""
    random = np.random.default_rng(0)
    y, mass = np.arange(800) // 2 % 2, random.uniform(50, 200, 800).round(1)
    table = pd.DataFrame({"event": np.arange(800), "pt": random.normal(mass + 60 * y, 30).round(1)})
    table = table.assign(mass=np.where(table.event % 50 == 1, -999, mass), y=y)
    table["w"] = np.where(random.random(800) < 0.1, -1.0, 1.0)
    table.assign(y=table.y.where(table.event != 5)).to_csv("t.csv", index=False)
    return table.drop(5)


def test_the_physics_sections_are_those_of_python(run, page, events):
    options = "--feature pt --weight w --missing -999 -p negative_weights=absolute -p flat_in=mass"
    run(f"train t.csv --target y {options} --rounds 3 --model m.json --cut event%2==0")
    text = page("m.json t.csv --cut event%2==1 --train t.csv")
    seen, unseen = (events[events.event % 2 == side] for side in (0, 1))
    training = {"X_train": seen, "y_train": seen.y, "sample_weight_train": seen.w}
    model = hornbeam.load("m.json")
    expected = hornbeam.report(model, unseen, unseen.y, sample_weight=unseen.w, **training)._page
    assert [each.anchor for each in expected.sections[1:3]] == ["overtraining", "sculpting"]
    for section in expected.sections[1:3]:
        assert " ".join(section.notes) in text
        assert all(" ".join(row) in text for row in section.tables[0].rows)
    assert "8 of its rows have no mass" in text
    assert "400 rows of t.csv, where event%2==0" in text


def test_samples_and_a_feature_serve_the_physics_sections_too(run, page, events):
    for name, label in (("s", 1), ("b", 0)):
        events[events.y == label].to_csv(f"{name}.csv", index=False)
    run("train --signal s.csv --background b.csv --feature pt --rounds 2 --model m.json")
    training = "--train-signal s.csv --train-background b.csv --train-cut event<400"
    text = page(f"m.json t.csv --target y --sculpting pt {training}")
    assert "Sculpting of pt" in text
    assert "Training: all 399 rows. Test: all 799 rows." in text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("t.csv --sculpting mas", "'mas'"),
        ("--sculpting mass", "Name a file"),
        ("t.csv --train-cut event>1", "with --train"),
        ("t.csv --train-signal t.csv", "--train-background"),
        ("t.csv --train none.csv", "none.csv"),
    ],
)
def test_a_mistake_in_the_physics_flags_is_named(run, refusal, events, flags, cause):
    run("train t.csv --target y --feature pt --rounds 1 --model m.json")
    assert cause in refusal(f"report m.json {flags}")


def test_a_warning_says_if_it_is_of_the_challenger_or_the_second_table(run, frame, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 10)
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    for name, towns in {"both": "pq", "few": "pr", "later": "ps"}.items():
        frame.assign(town=[*towns] * 100).to_csv(f"{name}.csv", index=False)
        run(f"train {name}.csv --target y --rounds 1 --model {name}.json")
    run("report both.json both.csv --challenger few.json --drift later.csv --out r.html")
    page = html.unescape(Path("r.html").read_text(encoding="utf-8"))
    assert "'q'. (In the challenger.)" in page
    assert "'s'. (In the table for drift.)" in page
