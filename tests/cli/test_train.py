import gzip
from pathlib import Path

import numpy as np
import pytest

import hornbeam

TRAIN = "train t.csv --target y --model m.json --rounds 5"


def save(frame, name="t.csv"):
    frame.to_csv(name, index=False)


def test_it_trains_the_model_that_the_python_api_trains(run, frame):
    frame = frame.assign(id=range(200), w=np.linspace(0.1, 3, 200))
    frame.loc[::7, "a"] = -999
    save(frame)
    run(f"{TRAIN} --weight w --ignore id --missing -999 -p max_depth=2 -p eta=0.5")
    matrix = hornbeam.DMatrix(frame[["a", "b"]], frame.y == "s", weight=frame.w, missing=-999)
    expected = hornbeam.train(
        {"objective": "binary:logistic", "max_depth": 2, "eta": 0.5}, matrix, 5
    )
    predicted = run("predict m.json t.csv").last_column.astype(np.float32)
    np.testing.assert_array_equal(predicted, expected.predict(matrix))


@pytest.mark.parametrize(
    ("labels", "flags", "objective", "last_name"),
    [
        (["no", "yes"], "", "binary:logistic", "probability_yes"),
        ([True, False], "", "binary:logistic", "probability_1"),
        ([10, 9], "", "binary:logistic", "probability_10"),
        (["x", "y", "z"], "", "multi:softprob", "prediction"),
        ([1, 2, 3], "", "multi:softprob", "prediction"),
        ([0, 1, 7], "", "reg:squarederror", "prediction"),
        ([0.5, 1.5], "", "reg:squarederror", "prediction"),
        ([0, 1, 2], "-p objective=reg:squarederror", "reg:squarederror", "prediction"),
        ([0, 1, 7], "-p objective=multi:softmax", "multi:softmax", "prediction"),
        ([0, 1, 7], "-p num_class=9", "multi:softprob", "prediction"),
        (["1", "2", "3+"], "-p objective=multi:softprob", "multi:softprob", "prediction"),
        ([0.1, 0.9], "-p objective=binary:logistic", "binary:logistic", "probability_1"),
        (["no", "yes"], "-p objective=binary:logitraw", "binary:logitraw", "margin_yes"),
    ],
)
def test_the_objective_follows_the_target_and_is_stated(
    run, frame, labels, flags, objective, last_name
):
    save(frame.assign(y=np.resize(labels, 200)))
    assert f"Objective: {objective}" in run(f"{TRAIN} {flags}").err
    assert hornbeam.Booster(model_file="m.json")._objective_name == objective
    assert run("predict m.json t.csv").header[-1] == last_name


def test_scores_go_to_standard_output_and_the_bar_to_standard_error(run, frame):
    result = run(f"{TRAIN} --valid t.csv -p eval_metric=auc -p eval_metric=error")
    scores = dict(line.split(": ") for line in result.out.splitlines()[:-1])
    assert list(scores) == ["train-auc", "train-error", "valid-auc", "valid-error"]
    assert float(scores["valid-auc"]) == float(scores["train-auc"]) > 0.95
    assert "5/5" in result.err


def test_a_validation_file_with_one_class_keeps_the_training_numbers(run, frame):
    save(frame[frame.y == "s"][["y", "b", "a"]], "v.csv")
    out = run(f"{TRAIN} --valid v.csv -p eval_metric=error").out
    assert float(out.split("valid-error: ")[1].split()[0]) < 0.1


def test_early_stopping_saves_the_rounds_up_to_the_best(run, frame):
    save(frame.assign(y=frame.y.map({"s": "b", "b": "s"})), "v.csv")
    result = run(f"{TRAIN} --rounds 50 --valid v.csv -p early_stopping_rounds=3")
    assert "4/50" in result.err
    assert hornbeam.Booster(model_file="m.json").num_boosted_rounds() == 1
    assert run("predict m.json v.csv").header == ["probability_s"]


def test_rows_with_no_target_are_left_out_and_counted(run, frame):
    save(frame[10:])
    run(TRAIN)
    expected = Path("m.json").read_bytes()
    save(frame.assign(y=frame.y.mask(frame.index < 10, "NA")))
    assert "warning: 't.csv': left out 10 row(s) whose target is missing.\n" in run(TRAIN).err
    assert Path("m.json").read_bytes() == expected


def test_a_target_equal_to_the_missing_value_is_pointed_out(run, frame):
    save(frame.assign(y=frame.a.mask(frame.index < 3, -999)))
    assert "target is -999 in 3 row(s)" in run(f"{TRAIN} --missing -999").err


def test_the_flags_for_text_files_reach_the_reader(run, frame):
    run(TRAIN)
    expected = run("predict m.json t.csv").out
    text = "Année\t\t\n" + frame.to_csv(index=False, sep="\t", decimal=",")
    Path("t.csv").write_text(text, encoding="cp1252")
    flags = r"--sep \t --decimal , --skip 1 --encoding cp1252"
    run(f"{TRAIN} {flags}")
    assert run(f"predict m.json t.csv {flags}").out == expected


def test_libsvm_needs_no_target_and_may_be_narrower_or_wider_later(run, refusal):
    Path("t.txt.gz").write_bytes(gzip.compress(b"-1 1:1 5:1\n+1 2:1\n" * 20))
    Path("narrow.txt").write_text("1 2:1\n-1 1:1\n")
    Path("wide.txt").write_text("1 2:1 9:1\n-1 1:1\n")
    run("train t.txt.gz --model m.ubj --rounds 9 --valid narrow.txt")
    assert hornbeam.Booster(model_file="m.ubj").num_features() == 6
    narrow, wide = run("predict m.ubj narrow.txt"), run("predict m.ubj wide.txt")
    assert narrow.last_column.astype(float).round().tolist() == [1, 0]
    assert wide.out == narrow.out
    assert "indices up to 9" in wide.err
    assert "--target is for named columns" in refusal("train t.txt.gz --model m.ubj --target y")


def test_an_unknown_parameter_is_one_line_of_warning(run, frame):
    [line] = [each for each in run(f"{TRAIN} -p max_dpeth=2").err.splitlines() if "dpeth" in each]
    assert line.startswith("warning: ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train t.csv --model m.json", "--target"),
        ("train none.csv --target y --model m.json", "no file 'none.csv'"),
        (f"{TRAIN} --target z", "no column 'z'"),
        (f"{TRAIN} --ignore z", "no column 'z'"),
        (f"{TRAIN} --ignore a --ignore b", "no columns left"),
        (f"{TRAIN} --category y", "no feature"),
        (f"{TRAIN} --weight a", "weight in row 2"),
        (f"{TRAIN} --weight y", "cannot be both"),
        (f"{TRAIN} --model none/m.json", "no folder"),
        (f"{TRAIN} --model .", "is a folder"),
        (f"{TRAIN} --model ./t.csv", "overwrite an input"),
        (f"{TRAIN} -p eta", "key=value"),
        (f"{TRAIN} -p eta=fast", "eta"),
        (f"{TRAIN} -p eta=1 -p eta=0.5", "twice"),
        (f"{TRAIN} -p n_estimators=9", "--rounds 9"),
        (f"{TRAIN} -p eval_metric=acu", "acu"),
        (f"{TRAIN} -p objective=reg:squarederror", "target of numbers"),
        (f"{TRAIN} -p objective=binary:logistc", "binary:logistc"),
        (f"{TRAIN} -p num_class=3", "num_class is 3"),
        (f"{TRAIN} -p early_stopping_rounds=3", "--valid"),
        (f"{TRAIN} --valid t.csv -p early_stopping_rounds=0", "above 0"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_the_files_alone(refusal, frame, line, cause):
    before = Path("t.csv").read_bytes()
    assert cause in refusal(line)
    assert list(Path().iterdir()) == [Path("t.csv")]
    assert Path("t.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["same"], "nothing to learn"),
        (["NA"], "missing in every row"),
        ([1, 2, "three"], "'three' in row 3"),
        ([1, "inf"], "row 2"),
        (["$1,200", "$900", "€5"], "same unit"),
        ([f"person {n}" for n in range(200)], "200 distinct"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(refusal, frame, labels, cause):
    save(frame.assign(y=np.resize(labels, 200)))
    assert cause in refusal(TRAIN)


def test_a_class_that_training_never_saw_is_named(refusal, frame):
    save(frame.replace("s", "S"), "v.csv")
    assert "'v.csv' has the label 'S'" in refusal(f"{TRAIN} --valid v.csv")


@pytest.mark.parametrize(
    ("slip", "warning"),
    [("S", "'S', 's' look alike"), ("s.", "'s', 's.' look alike"), ("<i>s</i>", "only one row")],
)
def test_a_mistyped_class_is_pointed_out(run, frame, slip, warning):
    assert "warning" not in run(TRAIN).err
    save(frame.assign(y=frame.y.mask(frame.index == 0, slip)))
    assert warning in run(TRAIN).err
