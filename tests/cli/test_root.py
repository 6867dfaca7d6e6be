import io
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import hornbeam

pytestmark = pytest.mark.slow

FEATURES = "--feature mass --feature Jet_pt[0] --feature Jet_pt[1]"
SAMPLES = "--signal s.root:Events --background b.root:Events"
TRAIN = f"train {SAMPLES} {FEATURES} --weight w --rounds 5 --model m.json"


def events(label, rows=300):
    random = np.random.default_rng(label)
    counts = random.integers(0, 4, rows)
    jets = random.exponential(40 + 30 * label, counts.sum()).astype(np.float32)
    columns = {
        "event": np.arange(rows, dtype=np.uint64) + np.uint64(2**63 + 1000 * label),
        "mass": random.normal(90 + 20 * label, 20, rows).astype(np.float32),
        "w": random.uniform(0.5, 2, rows),
        "n": counts.astype(np.int32),
        "Jet_pt": ak.unflatten(jets, counts),
    }
    return ak.Array(columns)


def save(name, records, kind="TTree", tree="Events"):
    with uproot.recreate(name) as file:
        make = file.mktree if kind == "TTree" else file.mkrntuple
        make(tree, {field: records[field] for field in records.fields})


def flat(records):
    jets = ak.to_numpy(ak.fill_none(ak.pad_none(records.Jet_pt, 2, clip=True), np.nan))
    return np.c_[records.mass.to_numpy(), jets]


def expected(signal, *backgrounds, scales=(1, 1)):
    samples = [signal, *backgrounds]
    weights = np.concatenate([x.w.to_numpy() * by for x, by in zip(samples, scales, strict=True)])
    rows = np.vstack(list(map(flat, samples)))
    labels = np.arange(len(rows)) < len(signal)
    return hornbeam.XGBClassifier(n_estimators=5).fit(rows, labels, sample_weight=weights)


def assert_scores_like(run, model):
    scores = run("predict m.json s.root").last_column.astype(np.float32)
    np.testing.assert_array_equal(scores, model.predict_proba(flat(SIGNAL))[:, 1])


SIGNAL, BACKGROUND = events(1), events(0)


@pytest.fixture(autouse=True)
def _samples(run):
    save("s.root", SIGNAL)
    save("b.root", BACKGROUND)


@pytest.mark.parametrize("kind", ["TTree", "RNTuple"])
@pytest.mark.parametrize("limit", ["", "--memory-limit 100kB"])
def test_samples_train_the_model_that_their_arrays_do(run, kind, limit):
    save("s.root", SIGNAL, kind)
    save("b.root", BACKGROUND, kind)
    run(f"{TRAIN} {limit}")
    assert_scores_like(run, expected(SIGNAL, BACKGROUND))
    assert run(f"predict m.json s.root {limit}").out == run("predict m.json s.root:Events").out


def test_globs_scales_and_empty_files(run):
    save("top2.root", BACKGROUND[:50], tree="reco/Events")
    save("top10.root", BACKGROUND[50:100], tree="reco/Events")
    save("top1.root", BACKGROUND[:0], tree="reco/Events")
    save("z@1.root", BACKGROUND[100:], "RNTuple")
    backgrounds = "--background top*.root:reco/Events@0.25 --background z@1.root"
    run(f"train {backgrounds} --signal s.root@2 {FEATURES} --weight w --rounds 5 --model m.json")
    model = expected(SIGNAL, BACKGROUND[:100], BACKGROUND[100:], scales=(2, 0.25, 1))
    assert_scores_like(run, model)


def test_samples_may_be_parquet_or_csv(run):
    pd.DataFrame(SIGNAL.to_list()).to_parquet("s.parquet")
    columns = pd.DataFrame(flat(BACKGROUND), columns=["mass", "Jet_pt[0]", "Jet_pt[1]"])
    columns.assign(w=BACKGROUND.w.to_numpy()).to_csv("b.csv", index=False)
    run(TRAIN.replace("s.root:Events", "s.parquet").replace("b.root:Events", "b.csv"))
    assert_scores_like(run, expected(SIGNAL, BACKGROUND))


def test_a_scale_needs_no_column_of_weights(run):
    run(f"train --signal s.root --background b.root@3 {FEATURES} --rounds 5 --model m.json")
    ones = (ak.with_field(each, 1.0, "w") for each in (SIGNAL, BACKGROUND))
    assert_scores_like(run, expected(*ones, scales=(1, 3)))


@pytest.mark.parametrize("limit", ["", "--memory-limit 10kB"])
def test_training_takes_the_rows_that_pass_and_predict_takes_all(run, limit):
    result = run(f"{TRAIN} {limit} --cut", "n >= 1 && event % 2 == 0")
    passing = [each[(each.n >= 1) & (np.arange(300) % 2 == 0)] for each in (SIGNAL, BACKGROUND)]
    assert f"The cut left out {600 - sum(map(len, passing))} more" in result.err
    assert_scores_like(run, expected(*passing))
    assert "Scoring every row, although" in run("predict m.json s.root").err


@pytest.mark.parametrize("limit", ["", "--memory-limit 10kB"])
def test_a_friend_tree_has_every_entry_in_order(run, limit):
    run(TRAIN)
    keep = "--keep event --keep Jet_pt[1]"
    run(f"predict m.json s.root {keep} --cut mass>140 --out f.root:Scores {limit}")
    with uproot.open("f.root") as file:
        assert file.classnames(cycle=False) == {"Scores": "TTree"}
        friend = file["Scores"].arrays(library="np")
    scores = run("predict m.json s.root").last_column.astype(np.float32)
    assert list(friend) == ["event", "Jet_pt_1", "probability_1"]
    assert friend["event"].tolist() == SIGNAL.event.to_list()
    np.testing.assert_array_equal(friend["Jet_pt_1"], flat(SIGNAL)[:, 2])
    wanted = np.where(SIGNAL.mass.to_numpy() > 140, scores, np.nan)
    np.testing.assert_array_equal(friend["probability_1"], wanted)


def test_an_empty_tree_gets_an_empty_friend(run):
    run(TRAIN)
    save("none.root", SIGNAL[:0])
    assert "has no rows" in run("predict m.json none.root --keep event --out f.root").err
    with uproot.open("f.root") as file:
        assert file["Events"].num_entries == 0


def test_kept_columns_are_exact_in_csv(run):
    run(TRAIN)
    found = pd.read_csv(io.StringIO(run("predict m.json s.root --keep event --cut n>0").out))
    assert found.event.tolist() == SIGNAL.event.to_list()
    assert found.probability_1.isna().tolist() == (SIGNAL.n == 0).to_list()


def test_kept_cells_of_a_csv_file_stay_text_in_csv_and_get_types_in_a_tree(run):
    Path("t.csv").write_text(f"id,=note,x,y\n007,=1+1,1.50,a\n{2**63 + 1},,2,b\n9,z,3,c\n")
    run("train t.csv --target y --feature x --model m.json --rounds 1")
    keep = "predict m.json t.csv --keep id --keep =note --keep x"
    rows = [line.split(",")[:3] for line in run(keep).out.splitlines()[:3]]
    assert rows == [["id", "'=note", "x"], ["007", "'=1+1", "1.50"], [str(2**63 + 1), "", "2"]]
    run(f"{keep} --out f.root")
    with uproot.open("f.root") as file:
        friend = file["Events"].arrays()
    assert friend.id.to_list() == ["007", str(2**63 + 1), "9"]
    assert friend.x.to_list() == [1.5, 2, 3]
    assert friend["_note"].to_list() == ["=1+1", "", "z"]
    assert friend.prediction.to_list() == run(keep).last_column.tolist()


def test_a_failure_leaves_the_old_friend(run, refusal):
    run(TRAIN)
    save("part1.root", SIGNAL)
    save("part2.root", ak.with_field(SIGNAL, 0.5, "n"))
    Path("f.root").write_text("old")
    before = set(Path().iterdir())
    assert "a branch has one type" in refusal("predict m.json part*.root --keep n --out f.root")
    assert Path("f.root").read_text() == "old"
    assert set(Path().iterdir()) == before


def test_a_report_takes_samples_and_applies_the_cut_of_training(run):
    run(f"{TRAIN} --cut n>=1")
    assert run(f"report m.json {SAMPLES}").err.count("warning") == 0
    page = Path("report.html").read_text()
    assert "s.root:Events, b.root:Events, where n&gt;=1" in page
    assert f"{ak.sum(SIGNAL.n >= 1) + ak.sum(BACKGROUND.n >= 1)} rows" in page
    assert "Give --signal and --background" in run("report m.json s.root").err


def test_read_table_gives_text_flags_nested_fields_and_fixed_arrays():
    columns = {
        "name": ak.Array(["a", "b"]),
        "tight": np.array([True, False]),
        "p": np.array([[1, 2], [3, 4]], np.int16),
        "Jet": ak.Array([[{"hits": [5, 6]}], []]),
    }
    save("t.root", ak.Array(columns), "RNTuple")
    names = ["name", "tight", "p[1]", "p[2]", "Jet.hits[0][1]"]
    found = hornbeam.read_table("t.root", feature=names)
    values = [["a", "b"], [1, 0], [2, 4], [np.nan] * 2, [6, np.nan]]
    wanted = pd.DataFrame(dict(zip(names, values, strict=True)))
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (SAMPLES, "as in --feature 'Jet_pt[0]'"),
        (f"{SAMPLES} --feature mas", "Did you mean 'mass'?"),
        (f"{SAMPLES} --feature w --weight w", "another flag gives a role"),
        (f"{SAMPLES} --feature w --feature w", "twice"),
        (f"{SAMPLES} --feature mass --cut event>{2**63 + 999}", "'b.root:Events' has no rows that"),
        (f"{SAMPLES} --target n", "leave out --target"),
        (f"{SAMPLES} --valid s.root", "validation_fraction"),
        (f"{SAMPLES} b.root", "put a pattern in quotes"),
        ("--signal s.root", "--signal needs --background"),
        ("--signal s.root --background *.root", "'s.root' is in two samples"),
        ("--signal s.root@1/2 --background b.root", "must be a number other than 0"),
        ("s.root:Evnts --target n", "has no tree 'Evnts'. It holds 'Events'"),
        ("absent.root:Events --target n", "there is no file 'absent.root'"),
    ],
)
def test_training_is_refused_with_the_cause(refusal, arguments, message):
    assert message in refusal(f"train {arguments} --model m.json")


def test_files_that_hold_no_one_tree_are_refused(run, refusal):
    run(TRAIN)
    with uproot.recreate("two.root") as file:
        file.mktree("A", {"x": "f4"})
        file.mktree("B", {"x": "f4"})
    Path("cut.root").write_bytes(Path("s.root").read_bytes()[:3000])
    Path("text.root").write_text("a,b\n1,2\n" * 100)
    assert "Name one, as in 'two.root:A'" in refusal("predict m.json two.root")
    assert "is damaged" in refusal("predict m.json cut.root")
    assert "not a ROOT file" in refusal("predict m.json text.root")
    assert "would overwrite an input" in refusal("predict m.json s.root:Events --out s.root:More")


def test_without_uproot_the_extra_is_named(refusal, monkeypatch):
    monkeypatch.delitem(sys.modules, "hornbeam._tabular.formats.root", raising=False)
    monkeypatch.setitem(sys.modules, "uproot", None)
    assert 'pip install "hornbeam[hep]"' in refusal(TRAIN)
