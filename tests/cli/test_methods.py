"""Every objective and booster from the command line: the Python API's model, or the reason."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam
from tests.samples import OBJECTIVES, Table, generated, params_for

pytestmark = pytest.mark.slow

TRAIN = "train t.csv --target y --model m.json --rounds 3"


def save(table, **columns):
    frame = pd.DataFrame(table.values.astype(float)).add_prefix("x").assign(**columns)
    frame.to_csv("t.csv", index=False)
    return frame


def flags_of(params):
    return [f"-p{name}={value}" for name, value in params.items()]


def predicted(run, data="t.csv"):
    return pd.read_csv(io.StringIO(run("predict m.json", data).out))


def assert_predicts_as_python(run, table, params, data="t.csv"):
    expected = table.train(hornbeam, params, 3).predict(table.matrix(hornbeam))
    found = predicted(run, data).to_numpy(np.float32)
    found = found[:, -1] if expected.ndim == 1 else found[:, : expected.shape[1]]
    np.testing.assert_array_equal(found, expected)


def with_times(objective):
    """A table of times, some censored, and its columns for a file."""
    table = generated("survival:cox", rows=200)
    times, happened = abs(table.label), table.label > 0
    if objective == "survival:aft":
        upper = np.where(happened, times, np.inf)
        table = Table(table.values, label_lower_bound=times, label_upper_bound=upper)
    return table, {"y": times, "died": happened}


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_trains_the_python_apis_model(run, objective):
    table, flags = generated(objective, rows=200), ""
    if objective.startswith("survival"):
        (table, columns), flags = with_times(objective), "--event died"
    elif objective.startswith("rank"):
        columns, flags = {"y": table.label, "query": table.info["qid"]}, "--group query"
    else:
        columns = {"y": table.label}
    save(table, **columns)
    run(f"{TRAIN} --valid t.csv {flags}", *flags_of(params_for(objective)))
    assert_predicts_as_python(run, table, params_for(objective))


@pytest.mark.parametrize(
    "params",
    [
        {"booster": "gblinear"},
        {"booster": "dart", "rate_drop": 0.5},
        {"tree_method": "exact"},
        {"tree_method": "approx"},
        {"num_parallel_tree": 2, "subsample": 0.5},
        {"multi_strategy": "multi_output_tree"} | params_for("reg:quantileerror"),
        {"monotone_constraints": (1, 0, -1), "interaction_constraints": [[0, 1], [2, 3]]},
    ],
    ids=str,
)
def test_each_booster_trains_the_python_apis_model_and_stops_early(run, params):
    table = generated(rows=200)
    frame = save(table, y=table.label)
    run(TRAIN, *flags_of(params))
    assert_predicts_as_python(run, table, params)
    frame.assign(y=-frame.y).to_csv("v.csv", index=False)
    result = run(f"{TRAIN} --rounds 50 --valid v.csv -p early_stopping_rounds=2", *flags_of(params))
    assert "50/50" not in result.err
    assert len(predicted(run)) == 200


def test_levels_name_their_columns_and_hinge_gives_the_class(run, frame):
    run(f"{TRAIN} --target a -p objective=reg:quantileerror -p quantile_alpha=0.1,0.9")
    assert list(predicted(run)) == ["quantile_0.1", "quantile_0.9"]
    run(f"{TRAIN} --rounds 20 -p objective=binary:hinge")
    assert (predicted(run).prediction == frame.y).mean() > 0.95


def test_a_querys_rows_need_not_be_together(run):
    table = generated("rank:ndcg", rows=200)
    queries = table.info["qid"]
    frame = save(table, y=table.label, query=[f"q{9 - each}" for each in queries])
    assert "Objective: rank:ndcg" in run(f"{TRAIN} --group query").err
    expected = Path("m.json").read_bytes()
    places = np.arange(200) - np.searchsorted(queries, queries)
    frame.iloc[np.argsort(places, stable=True)].to_csv("t.csv", index=False)
    run(f"{TRAIN} --group query")
    assert Path("m.json").read_bytes() == expected


def test_a_libsvm_files_queries_are_ranked(run, refusal):
    table = generated("rank:ndcg", rows=200)
    lines = [
        f"{label} qid:{query} " + " ".join(f"{at}:{value}" for at, value in enumerate(row.tolist()))
        for label, query, row in zip(table.label, table.info["qid"], table.values, strict=True)
    ]
    Path("t.svm").write_text("\n".join(lines))
    run("train t.svm --model m.json --rounds 3")
    assert_predicts_as_python(run, table, {"objective": "rank:ndcg"}, "t.svm")
    Path("t.svm").write_text("\n".join([*lines, "1 0:1"]))
    assert "Only 200 of the lines" in refusal("train t.svm --model m.json")


@pytest.mark.parametrize("objective", ["survival:aft", "survival:cox"])
def test_without_events_a_negative_time_is_censored(run, objective):
    table, columns = with_times(objective)
    save(table, y=np.where(columns["died"], columns["y"], -columns["y"]))
    run(f"{TRAIN} -p objective={objective}")
    assert_predicts_as_python(run, table, {"objective": objective})


def test_an_event_at_time_zero_counts_for_cox_and_is_refused_for_aft(run, refusal):
    table, columns = with_times("survival:cox")
    columns["y"][columns["died"] & (columns["y"] < 0.8)] = 0
    save(table, **columns)
    assert "event(s) at time 0" in refusal(f"{TRAIN} --event died")
    run(f"{TRAIN} --event died -p objective=survival:cox")
    later = table.changed(label=np.sign(table.label) * (columns["y"] + 1))
    assert_predicts_as_python(run, later, {"objective": "survival:cox"})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-p objective=rank:ndcg", "--group COL"),
        ("--group gaps", "group in row 2"),
        ("--event x0", "neither 0 nor 1"),
        ("--event died --target x0", "is negative"),
        ("--event died -p objective=reg:gamma", "--event is for survival"),
        ("-p objective=reg:quantileerror", "quantile_alpha"),
        ("-p process_type=update -p updater=refresh", "xgb_model"),
        ("-p booster=gblinear", "categorical column 'gaps'"),
        ("-p tree_method=exact", "'hist' or 'approx'"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_reason(run, refusal, flags, cause):
    table, columns = with_times("survival:cox")
    save(table, **columns, gaps=["a", None] * 100)
    assert cause in refusal(f"{TRAIN} {flags}")
