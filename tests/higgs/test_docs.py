import re
from pathlib import Path

import pandas as pd

from hornbeam import higgs

PAGE = (Path(__file__).parents[2] / "docs" / "higgs.md").read_text(encoding="utf-8")


def test_the_pages_example_runs_to_a_submission(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    [example] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(example, {})
    assert (pd.read_csv("submission.csv").Class == "s").mean() == 0.15


def test_the_page_has_every_public_name():
    assert [name for name in higgs.__all__ if f"`{name}" not in PAGE] == []
