"""An environment of `hornbeam-slim` and NumPy."""

import sys
from pathlib import Path

import pytest

from hornbeam._engine.runtime.processor import IS_X86

JOBS = Path(__file__).parents[1] / "jobs.py"


@pytest.fixture(scope="module")
def python(install, slim_wheel):
    return install(slim_wheel)


def test_it_takes_under_100_mb(python):
    files = (path for path in python.parents[1].rglob("*") if not path.is_symlink())
    assert sum(path.stat().st_size for path in files) < 100e6


def test_it_trains_and_predicts(run, python):
    assert run(JOBS, python=python).stdout == JOBS.with_name("digests.txt").read_text()


ON_A_GPU = """
import sys
sys.path.append(sys.argv[1])
import numpy as np
import hornbeam as hb
from tests import gpu_emulator
values = np.random.default_rng(0).random((100, 4))
matrix, params = hb.DMatrix(values, values[:, 0] > 0.5), {"objective": "binary:logistic"}
with gpu_emulator.recording() as events:
    model = hb.train(params | {"device": "cuda"}, matrix, 2)
assert model.save_raw() == hb.train(params, matrix, 2).save_raw()
print(len(events.launches))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the GPU emulator is for Linux")
def test_a_gpu_needs_only_its_driver(run, python):
    result = run("-c", ON_A_GPU, JOBS.parents[1], python=python)
    assert int(result.stdout) > 0
    assert not result.stderr


def test_build_info_lists_no_compiler(run, python):
    source = "import hornbeam; print(hornbeam.build_info()['numba'])"
    assert run("-c", source, python=python).stdout == "None\n"


@pytest.mark.parametrize(
    "source",
    [
        "hornbeam.XGBClassifier",
        "hornbeam.AutoRegressor",
        "hornbeam.read_table('table.csv')",
        "hornbeam.DMatrix([[1.0]]).get_data()",
        "import runpy; runpy.run_module('hornbeam', run_name='__main__')",
        "hornbeam.train({}, hornbeam.DMatrix([[1.0]], [1]),"
        " obj=hornbeam.objective.CompiledLoss(lambda margin, label: (margin, 1)))",
    ],
)
def test_what_needs_more_says_what_to_install(run, python, tmp_path, source):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    result = run("-c", f"import hornbeam; {source}", python=python, succeeds=False)
    assert "pip install" in result.stderr.splitlines()[-1]


@pytest.mark.skipif(not IS_X86, reason="only x86-64 has levels")
def test_a_processor_below_the_library_is_told_what_to_install(run, python):
    assert "pip install" in run(JOBS, python=python, level="x86-64", succeeds=False).stderr
