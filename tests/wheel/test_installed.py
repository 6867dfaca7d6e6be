"""A new install runs at once, and gives the bytes that a checkout does."""

import sys
from pathlib import Path

import pytest

from hornbeam._engine.runtime.dispatch import processor_level
from hornbeam._engine.runtime.processor import IS_X86, LEVELS

ROOT = Path(__file__).parents[2]
JOBS, DIGESTS = ROOT / "tests" / "jobs.py", (ROOT / "tests" / "digests.txt").read_text()
BUILD_INFO = "import hornbeam; print(*map(hornbeam.build_info().get, ('cpu_level', 'kernels')))"
NOTE = "compiling kernels for this processor"

FEATURES = """
import sys
import dask.array, distributed, numpy as np, pandas as pd
import hornbeam, hornbeam.dask

values = np.random.default_rng(0).random((600, 4))
labels = values[:, 0] > values[:, 1]
frame = pd.DataFrame(values, columns=list("abcd")).assign(kind=pd.Categorical(["x", "y"] * 300))

model = hornbeam.XGBClassifier(n_estimators=3).fit(frame, labels)
model.get_booster().predict(hornbeam.DMatrix(frame), pred_interactions=True)
hornbeam.AutoClassifier().fit(frame, labels).predict_proba(frame)

class Batches(hornbeam.DataIter):
    def reset(self):
        self.left = [slice(0, 300), slice(300, 600)]

    def next(self, input_data):
        if not self.left:
            return False
        rows = self.left.pop()
        input_data(data=values[rows], label=labels[rows])
        return True

batches = Batches(cache_prefix="pages")
batches.reset()
hornbeam.train({}, hornbeam.ExtMemQuantileDMatrix(batches), 3)

loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
with distributed.Client(n_workers=2, processes=False, **loopback):
    parts = [dask.array.from_array(each, 300) for each in (values, labels)]
    hornbeam.dask.DaskXGBClassifier(n_estimators=3).fit(*parts).predict(parts[0]).compute()
print(*sys.modules)
"""
COMPILED_LOSS = """
import math
import numba, numpy as np
import hornbeam
from hornbeam.objective import CompiledLoss

def logistic(margin, label):
    probability = 1 / (1 + math.exp(-margin))
    return probability - label, probability * (1 - probability)

values = np.random.default_rng(0).random((600, 4))
matrix = hornbeam.DMatrix(values, values[:, 0] > values[:, 1])
own = hornbeam.train({"base_score": 0}, matrix, 5, obj=CompiledLoss(logistic))
built_in = hornbeam.train({"objective": "binary:logistic", "base_score": 0.5}, matrix, 5)
np.testing.assert_allclose(own.predict(matrix), built_in.predict(matrix, True), atol=1e-5)
print(numba.__version__)
"""


@pytest.mark.parametrize("level", LEVELS[1:] if IS_X86 else LEVELS)
def test_every_level_gives_the_recorded_bytes_with_nothing_compiled(run, cache, level):
    if LEVELS.index(level) > LEVELS.index(processor_level()):
        pytest.skip(f"this processor is below {level}")
    result = run(JOBS, level=level)
    assert (result.stdout, result.stderr) == (DIGESTS, "")
    in_use, library = run("-c", BUILD_INFO, level=level).stdout.split(maxsplit=1)
    assert (in_use, Path(library).stem) == (level, "libkernels")
    assert not cache.exists()


@pytest.mark.skipif(not IS_X86, reason="only x86-64 has levels")
def test_a_processor_below_the_library_compiles_with_one_note(run):
    first, second = (run(JOBS, "packed", level="x86-64") for _ in range(2))
    assert first.stdout == second.stdout == DIGESTS.splitlines(keepends=True)[0]
    assert (first.stderr.count(NOTE), second.stderr) == (1, "")
    assert run("-c", BUILD_INFO, level="x86-64").stdout == "x86-64 compiled on demand\n"


def test_estimators_shap_auto_disk_and_dask_import_no_compiler(run):
    modules = set(run("-c", FEATURES).stdout.split())
    assert "hornbeam.dask" in modules
    assert not modules & {"numba", "llvmlite"}


def test_warmup_has_nothing_to_compile(run):
    assert "nothing to compile" in run("-m", "hornbeam", "warmup").stdout


@pytest.mark.parametrize(("numba", "oldest"), [("numba==0.61.0", True), ("numba", False)])
def test_both_ends_of_numbas_range_compile_a_loss_and_the_kernels(
    run, install, slim_wheel, numba, oldest
):
    if oldest and sys.version_info >= (3, 14):
        pytest.skip("Numba 0.61 is for Pythons up to 3.13")
    python = install(slim_wheel, numba, "platformdirs")
    assert run("-c", COMPILED_LOSS, python=python).stdout.startswith("0.61") == oldest
    [library] = python.parents[1].rglob("libkernels.*")
    library.unlink()
    result = run(JOBS, "packed", python=python)
    assert NOTE in result.stderr
    assert result.stdout == DIGESTS.splitlines(keepends=True)[0]


def test_an_install_from_a_git_url_builds_for_this_processor(run, install, cache):
    python = install("--no-deps", f"git+{ROOT.as_uri()}", "numpy")
    assert run("-c", BUILD_INFO, python=python).stdout.split()[0] == processor_level()
    assert run(JOBS, python=python).stdout == DIGESTS
    assert not cache.exists()
