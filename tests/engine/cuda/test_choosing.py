"""What happens when the GPU that was asked for cannot do the job."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hornbeam as hb
from hornbeam._engine.cuda_runtime.arrays import empty, put
from hornbeam._engine.cuda_runtime.gpu import Gpu, get_gpu
from hornbeam._engine.devices import share_out_gpus
from tests import samples
from tests.engine.cuda.devices import emulated_only

pytestmark = pytest.mark.slow

TABLE = samples.generated(rows=50)
TRAINING = """
import warnings
import numpy as np
import hornbeam as hb
values = np.random.default_rng(0).random((50, 3))
matrix = hb.DMatrix(values, values.sum(axis=1))
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    model = hb.train({"device": "cuda"}, matrix, 3, evals=[(matrix, "all")], verbose_eval=False)
    model.predict(matrix)
assert model.save_raw() == hb.train({}, matrix, 3).save_raw()
print(*(each.message for each in caught), sep="\\n", end="")
"""


def warnings_from(setup, settings):
    """Those of training for a GPU in a new process, which must give the CPU's model."""
    command, root = [sys.executable, "-c", setup + TRAINING], Path(__file__).parents[3]
    run = subprocess.run(
        command, env=os.environ | settings, cwd=root, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()


def test_without_a_driver_or_a_gpu_it_warns_once_and_trains_the_same_model():
    (warning,) = warnings_from("", {"CUDA_VISIBLE_DEVICES": ""})
    assert warning.startswith("No GPU can be used, since NVIDIA's driver ")


@emulated_only
@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("DRIVER", 11080, "driver is too old: it is for CUDA 11.8, and 12.0 or later is needed"),
        ("CAPABILITY", 61, "its compute capability is 6.1, and 7.0 or later is needed"),
        ("GPUS", 0, "driver reports CUDA_ERROR_NO_DEVICE"),
        ("DRIVER", 12000, None),
    ],
)
def test_a_driver_or_gpu_that_will_not_do_is_named(setting, value, cause):
    setup = "from tests import gpu_emulator; gpu_emulator.install()"
    found = warnings_from(setup, {f"GPU_EMULATOR_{setting}": str(value)})
    assert [cause in each for each in found] == ([True] if cause else [])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"tree_method": "exact"}, "tree_method='exact' does not run on a GPU"),
        ({"booster": "gblinear"}, "booster='gblinear' does not run on a GPU"),
        ({"process_type": "update", "updater": "prune"}, "'update' does not run on a GPU"),
        ({"device": "cuda:99"}, "There is no cuda:99"),
        ({"device": "cuda:first"}, "device must be cpu, cuda, or cuda:N"),
    ],
)
def test_what_it_cannot_do_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        TABLE.train(hb, {"device": "cuda"} | params)


def test_running_out_of_memory_gives_the_size_needed():
    with pytest.raises(MemoryError, match=r"cuda:0 is out of memory: 1,048,576 MiB more is needed"):
        empty(get_gpu(0), 2**40, "u1")


@emulated_only
def test_memory_that_is_kept_for_reuse_is_freed_when_it_is_needed(monkeypatch):
    monkeypatch.setenv("GPU_EMULATOR_GPUS", "3")
    monkeypatch.setenv("GPU_EMULATOR_BYTES", "1000")
    gpu = Gpu(2)
    for size in (700, 800, 900):
        assert put(gpu, np.ones(size, "u1")).to_host().sum() == size


@pytest.mark.parametrize(
    ("visible", "ordinals"),
    [
        (["ab", "ab", "ab"], [0, 1, 0]),
        (["abc", "bca", "cab"], [0, 0, 0]),  # As Dask-CUDA rotates CUDA_VISIBLE_DEVICES.
        (["ab", "cd", "ab", "cd"], [0, 0, 1, 1]),
        (["a", "", "ab"], [0, 0, 1]),
    ],
    ids=["one host", "rotated", "two hosts", "uneven"],
)
def test_each_worker_takes_its_own_gpu(visible, ordinals):
    assert share_out_gpus([list(gpus) for gpus in visible]) == ordinals
