import runpy
from pathlib import Path

import pytest

# Each example ends by printing a figure, which must lie in this range.
RANGES = {
    "classification": (0.9, 1),
    "explanations": (0, 0.01),
    "quantiles": (0.75, 0.85),
    "ranking": (0.8, 1),
    "survival": (0, 0.1),
}


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("examples/*.py")), ids=lambda path: path.stem
)
def test_the_example_does_its_job(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    low, high = RANGES[path.stem]
    assert low <= float(capsys.readouterr().out.split()[-1]) <= high
