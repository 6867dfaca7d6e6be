import re
import subprocess
import sys

import hornbeam


def test_the_version_is_printed(run):
    assert run("--version").out == f"hornbeam {hornbeam.__version__}\n"


def test_help_lists_the_commands(run):
    assert {"train", "predict", "run", "demo", "higgs"} <= set(run("--help").out.split())


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "hornbeam", "train", "--help"]
    imported = set(
        subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    )
    assert "typer" in imported
    assert not imported & {"duckdb", "numba", "numpy", "pandas", "sklearn"}


def test_a_misspelt_flag_is_named(run):
    assert "--tagret" in run("train t.csv --model m.json --tagret y", status=2).err


def test_the_demo_prints_a_held_out_score_and_features(run):
    out = run("demo").out
    assert 0.95 < float(re.search(r"Held-out AUC: +(\S+)", out)[1]) < 1
    assert re.search(r"worst \w+ +\d+\.\d%", out)
