from dataclasses import replace

import pytest
import xgboost

from benchmarks import speed
from benchmarks.timing import compare
from benchmarks.workloads import WORKLOADS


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
