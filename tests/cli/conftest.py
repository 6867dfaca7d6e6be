import csv
import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from hornbeam._cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def header(self):
        return next(csv.reader(io.StringIO(self.out)))

    @property
    def json(self):
        """Standard output, which must be strict JSON and nothing else."""
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))

    @property
    def last_column(self):
        return np.array([row[-1] for row in csv.reader(io.StringIO(self.out))][1:])


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run a command in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([*line.split(), *map(str, more)])
        result = Result(stopped.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def refusal(run):
    """The one error line of a command that must fail."""

    def refusal(line, *more):
        result = run(line, *more, status=1)
        assert result.out == ""
        [error] = [each for each in result.err.splitlines() if each.startswith("error: ")]
        assert result.err.endswith(error + "\n")
        return error

    return refusal


@pytest.fixture
def frame(tmp_path):
    """Two features and a text label, also saved as t.csv."""
    a, b = np.random.default_rng(0).normal(size=(2, 200)).round(2)
    frame = pd.DataFrame({"a": a, "b": b, "y": np.where(a + b > 0, "s", "b")})
    frame.to_csv(tmp_path / "t.csv", index=False)
    return frame
