import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import xgboost

from benchmarks import (
    disk,
    explanations,
    growth,
    jobs,
    losses,
    memory,
    reading,
    records,
    speed,
    threads,
)
from benchmarks.timing import compare
from benchmarks.workloads import WORKLOADS
from tests.children import needs_linux

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_libraries_do_like_work(name):
    workload = replace(WORKLOADS[name], rows=2000, held_out_rows=500, rounds=2, turns=1)
    found = compare(name, workload, scale=1, threads=1, repeats=1)
    assert found.hornbeam.loss == pytest.approx(found.xgboost.loss, rel=0.03)
    assert found.hornbeam.leaves == pytest.approx(found.xgboost.leaves, rel=0.15)
    if name == "exact":
        assert found.lightgbm is None
    else:
        assert found.lightgbm.loss == pytest.approx(found.xgboost.loss, rel=0.15)


def test_the_command_prints_a_table_and_draws_a_chart(capsys, tmp_path):
    chart = tmp_path / "speed.png"
    options = ["--scale", "0.0001", "--threads", "1", "--repeats", "1", "--chart", str(chart)]
    speed.main(["exact", "predict", *options])
    about, table = capsys.readouterr().out.split("\n\n")
    assert f"XGBoost {xgboost.__version__}" in about
    header, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    exact, predict = (dict(zip(header, row, strict=True)) for row in rows)
    assert (exact["workload"], exact["x LightGBM"]) == ("`exact`", "n/a")
    assert predict["work"].startswith("200 x 28")
    ours, theirs = (float(predict[name].split()[0]) for name in ("hornbeam", "XGBoost"))
    assert float(predict["x XGBoost"]) == pytest.approx(theirs / ours, rel=0.02, abs=0.01)
    assert chart.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "named"), [(["dens"], "no workload 'dens'"), (["--repeats", "0"], "--repeats must")]
)
def test_a_bad_argument_is_named(words, named, capsys):
    with pytest.raises(SystemExit):
        speed.main(words)
    assert named in capsys.readouterr().err


def test_threads_shows_one_model_for_every_count(capsys):
    threads.main(["tiny", "--threads", "1", "2", "--scale", "0.1", "--repeats", "1", "--busy", "1"])
    _, _, one, two = (line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines())
    assert (one[0], one[2], two[0]) == ("1", "1.00", "2")
    assert one[-1] == two[-1]


def test_jobs_gives_like_scores_for_each_job(capsys):
    jobs.main(["--scale", "0.05", "--repeats", "1"])
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert len(rows) == 4
    for *_, scores in rows:
        ours, theirs = map(float, scores.split(" / "))
        assert ours == pytest.approx(theirs, rel=0.1)


def test_records_times_each_model_and_form(capsys):
    records.main(["--rows", "200", "--repeats", "1", "--no-auto"])
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [given for _, given, _ in rows] == ["a dict"] * 2 + ["a frame"] * 3


def test_the_projection_says_that_it_is_one():
    command = [sys.executable, "-m", "benchmarks.projection", "tiny", "--scale", "10"]
    text = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert "projection" in text.splitlines()[0]
    name, serial, *speedups = text.splitlines()[-1][2:-2].split(" | ")
    assert name == "`tiny`"
    assert 0 < float(serial.rstrip("%")) < 100
    assert all(float(each) > 0 for each in speedups)


def test_losses_gives_each_time_beside_the_built_in_ones(capsys):
    losses.main(["--scale", "0.0001", "--repeats", "1"])
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()[4:]]
    assert (len(rows), rows[0][::2]) == (4, ["built-in logistic", "1.00"])


def test_explanations_gives_the_same_values_as_shap(capsys):
    explanations.main(
        ["diamonds", "digits", "--scale", "0.01", "--rows", "10", "--background", "120"]
    )
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()[4:]]
    assert [row[2] for row in rows] == ["10 x 120"] * 2
    assert all(float(row[-2]) < 1e-4 for row in rows)


@needs_linux
def test_memory_gives_each_librarys_peak(capsys):
    memory.main(["--rows", "30000"])
    _, _, *rows = (line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines())
    assert [name for name, megabytes in rows if float(megabytes) >= 1] == ["hornbeam", "xgboost"]


@needs_linux
def test_growth_gives_each_steps_cost_beside_the_base_jobs(capsys):
    growth.main(["rows", "--scale", "0.002", "--threads", "1"])
    about, table = capsys.readouterr().out.split("\n\n")
    assert "400 rows" in about
    _, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
    steps = ("train", "save and load", "predict")
    assert [row[:2] for row in rows] == [[job, at] for job in ("base", "10x rows") for at in steps]
    base, larger = (float(rows[place][2].replace(",", "")) for place in (0, 3))
    assert float(rows[3][3].rstrip("x")) == pytest.approx(larger / base, rel=0.1, abs=0.1)


@needs_linux
def test_growth_sees_memory_that_a_step_has_freed_again():
    _, cost = growth.measured(lambda: len(b"x" * 50_000_000))
    assert cost.megabytes == pytest.approx(50, abs=5)
    assert growth.measured(list)[1].megabytes < 5


@needs_linux
def test_disk_gives_the_rate_from_disk_beside_that_in_memory(capsys, monkeypatch):
    monkeypatch.setattr(disk, "_apart", disk._cost)  # New processes would take most of the time.
    for name, fewer in {"_ROUNDS": 1, "_BATCHES": 5, "_BATCHES_IN_MEMORY": 1}.items():
        monkeypatch.setattr(disk, name, fewer)
    disk.main(["--rows", "5000"])
    _, _, *rows = (line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines())
    places = [["in memory", "1,000"], ["on disk", "5,000"]]
    assert [row[:3] for row in rows] == [[name, *at] for name in disk._LIBRARIES for at in places]


def test_reading_is_timed_for_each_kind_of_cell(capsys):
    reading.main(["--scale", "0.005", "--repeats", "1"])
    header, _, *rows = capsys.readouterr().out.splitlines()
    assert header == "| cells like | 50 x 6 | 1,000 x 5 |"
    assert [row.count(" s |") for row in rows] == [2] * 6
