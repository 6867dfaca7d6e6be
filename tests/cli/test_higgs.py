import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.special import expit

import hornbeam
from hornbeam import higgs

pytestmark = pytest.mark.slow

QUICK = higgs.Recipe(rounds=3)
RUN = "higgs run train.csv --rounds 3"


def save(name, count=400, **options):
    events = higgs.simulate(count, **options)
    events.to_csv(name, index=False, na_rep="-999.0")
    return events


@pytest.fixture
def training(run):
    return save("train.csv")


def test_starting_the_command_line_does_not_import_the_analysis():
    code = "import sys, hornbeam._cli; print({'hornbeam.higgs', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["toy.csv", "toy.csv.gz", "it's [1].parquet"])
def test_simulate_writes_the_challenges_file(run, name):
    assert (
        "50 toy events" in run("higgs simulate --events 50 --layout cern --seed 3 --out", name).out
    )
    pd.testing.assert_frame_equal(higgs.load(name), higgs.simulate(50, layout="cern", seed=3))
    stored = (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(name)
    assert stored.notna().all(axis=None)
    assert stored.PRI_jet_leading_pt.min() == -999


def test_simulate_writes_root_files_whole_or_as_samples(run, refusal):
    expected = higgs.simulate(50)
    run("higgs simulate --events 50 --out all.root")
    pd.testing.assert_frame_equal(higgs.load("all.root:Events"), expected)
    for only in ("signal", "background"):
        run(f"higgs simulate --events 50 --only {only} --out {only}.root:Toys")
        sample = hornbeam.read_table(f"{only}.root:Toys")
        assert sample.EventId.tolist() == expected.EventId[expected.Label == only[0]].tolist()
        assert "Label" not in sample
    assert "--only needs labelled" in refusal("higgs simulate --only signal --layout test")


def test_without_test_events_the_scores_are_out_of_fold(run, training):
    expected, _ = higgs.cross_validate(training, QUICK)
    result = run(f"{RUN} --json")
    found = json.loads(result.out)
    assert found.items() >= asdict(expected).items()
    assert (found["recipe"], found["method"], found["toy"]) == ("baseline", "out-of-fold", True)
    assert not found["comparable"]
    assert "15/15" in result.err
    text = run(RUN).out
    assert f"{expected.auc:.4f} +/- {expected.auc_error:.4f}" in text
    assert f"{expected.ams:.3f} +/- {expected.ams_error:.3f}" in text
    assert "not comparable with the paper's: these are toy events" in text


def test_labelled_test_events_are_scored_by_the_chosen_recipe(run, training):
    test = save("test.csv", seed=1)
    flags = "--test test.csv --recipe tuned --physics -p max_depth=2 --json"
    recipe = higgs.Recipe("tuned", physics=True, rounds=3, params={"max_depth": 2})
    expected = higgs.score(test, higgs.predict(higgs.train(training, recipe), test))
    assert json.loads(run(f"{RUN} {flags}").out).items() >= asdict(expected).items()


def test_the_cern_file_trains_on_one_set_and_scores_the_two_test_sets(run):
    events = save("train.csv", 1000, layout="cern")
    found = json.loads(run(f"{RUN} --json --submission s.csv").out)
    model = higgs.train(higgs.load("train.csv", "training"), QUICK)
    for subset in ("test", "public", "private"):
        part = higgs.load("train.csv", subset)
        expected = higgs.score(part, higgs.predict(model, part), 0.15)
        assert found.get(subset, found)["auc"] == pytest.approx(expected.auc)
    ids = events.EventId[events.KaggleSet.isin(["b", "v"])]
    assert pd.read_csv("s.csv").EventId.tolist() == ids.tolist()
    assert "private:" in run(RUN).out


@pytest.mark.parametrize("physics", ["", "--physics"])
def test_unlabelled_events_get_a_submission_and_the_model_scores_them_again(run, training, physics):
    test = save("test.csv", 200, layout="test")
    result = run(f"{RUN} --test test.csv --submission s.csv --model m.json {physics}")
    assert "Out-of-fold" in result.out
    margins = higgs.predict(hornbeam.Booster(model_file="m.json"), test)
    written = pd.read_csv("s.csv")
    pd.testing.assert_frame_equal(written, higgs.submission(test, margins))
    assert sorted(written.RankOrder) == list(range(1, 201))
    assert (written.Class == "s").tolist() == (written.RankOrder > 170).tolist()
    again = run("predict m.json test.csv")
    assert again.header == ["probability_s"]
    np.testing.assert_allclose(again.last_column.astype(float), expit(margins), atol=1e-6)


def test_a_category_keeps_its_own_yields_on_request(run):
    category = higgs.simulate(2000).query("PRI_jet_num >= 1")
    category.to_csv("train.csv", index=False, na_rep="-999.0")
    assert run(RUN).err.count("look preselected") == 1
    assert "preselected" not in run(f"{RUN} --renormalise").err
    result = run(f"{RUN} --no-renormalise --json")
    expected, _ = higgs.cross_validate(category, QUICK, renormalise=False)
    found = json.loads(result.out)
    assert found["ams"] == pytest.approx(expected.ams)
    assert not found["renormalised"]
    assert "preselected" not in result.err


def test_each_whole_test_set_has_the_full_yields_without_renormalising(run):
    save("train.csv", 1000, layout="cern")
    kept, rescaled = (json.loads(run(f"{RUN} --json --{no}renormalise").out) for no in ("no-", ""))
    for name in ("public", "private"):
        assert kept[name]["ams"] == pytest.approx(rescaled[name]["ams"])


def test_test_events_that_cannot_be_trusted_or_used_are_pointed_out(run, training):
    assert "400 test event(s) are also training" in run(f"{RUN} --test train.csv").err
    save("test.csv", 20, layout="test")
    assert "--submission OUT" in run(f"{RUN} --test test.csv").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("higgs run test.csv", "no column 'Weight', 'Label'"),
        (f"{RUN} --submission s.csv", "--test"),
        (f"{RUN} --test test.csv --submission test.csv", "overwrite an input"),
        (f"{RUN} --test test.csv --submission s --model ./s", "same file"),
        (f"{RUN} --model none/m.json", "no folder"),
        (f"{RUN} --sep ;", "split at ';'"),
        (f"{RUN} -p eta=fast", "eta"),
        (f"{RUN} -p early_stopping_rounds=5", "--rounds"),
        ("higgs paper train.csv --out test.csv", "is a file"),
        ("higgs paper none.csv --out paper", "no file"),
        ("higgs simulate --out toy.xlsx", ".csv.gz"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(refusal, training, line, cause):
    save("test.csv", 20, layout="test")
    assert cause in refusal(line)
    assert sorted(path.name for path in Path().iterdir()) == ["test.csv", "train.csv"]


def test_paper_writes_the_table_and_the_figures(run, training, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda *_, **__: 2)
    result = run("higgs paper train.csv --out a/paper --rounds 3")
    folder = Path("a/paper")
    text = (folder / "table1.md").read_text(encoding="utf-8")
    assert text in result.out
    assert all(
        part in text for part in ("not comparable", "3.72370", "3.38356", "change the tuned")
    )
    assert all(bar in result.err for bar in ("60/60", "9/9", "150/150"))

    table = pd.read_csv(folder / "table1.csv")
    assert table.paper_ams.tolist() == [3.64655, 3.65860, 3.71142, 3.72370]
    last, _ = higgs.cross_validate(training, higgs.Recipe("tuned", physics=True, rounds=3))
    assert table.ams.iloc[-1] == pytest.approx(last.ams, rel=1e-5)
    assert f"{last.auc:.4f} ± {last.auc_error:.4f}" in text

    times = pd.read_csv(folder / "figure3.csv").groupby(["library", "threads"]).trees.agg(list)
    runs = [("hornbeam", 1), ("hornbeam", 2), ("scikit-learn", 1)]
    assert times.to_dict() == {each: [1, 2, 3] for each in runs}
    grid = pd.read_csv(folder / "figure4.csv").set_index(["gamma", "lambda"]).auc
    corner = higgs.Recipe(rounds=3, params={"gamma": 0.1, "lambda": 10})
    assert len(grid) == 10
    assert grid[0.1, 10] == pytest.approx(higgs.cross_validate(training, corner)[0].auc, rel=1e-5)
    assert grid[0.1, 10] != grid[0, 0]
    curves = pd.read_csv(folder / "ams_curve.csv").groupby(["recipe", "physics"])
    assert curves.share.max().tolist() == [1] * 4
    for name in ("figure3", "figure4", "ams_curve"):
        assert (
            np.ptp(imread(folder / f"{name}.png")[..., :3], axis=2).max() > 0.5
        )  # A line's colour.


def test_paper_makes_only_the_part_asked_for_on_the_test_events(run, training):
    test = save("test.csv", seed=1)
    run("higgs paper train.csv --test test.csv --out p --rounds 3 --only figure4")
    assert sorted(path.name for path in Path("p").iterdir()) == ["figure4.csv", "figure4.png"]
    expected = higgs.score(test, higgs.predict(higgs.train(training, QUICK), test))
    assert pd.read_csv("p/figure4.csv").auc[2] == pytest.approx(expected.auc, rel=1e-5)


def test_paper_asks_for_the_plot_extra_before_it_reads_anything(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "hornbeam[plot]" in refusal("higgs paper none.csv --out p")
