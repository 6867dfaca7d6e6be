"""What happens when the GPU that was asked for cannot do the job."""

import os
import subprocess
import sys
from unittest import mock

import pytest
from cuda.bindings.driver import CUdevice_attribute, CUresult

import hornbeam as hb
from hornbeam._engine.cuda_runtime.arrays import empty
from hornbeam._engine.cuda_runtime.driver import RealGpu, get_gpu
from hornbeam._engine.cuda_runtime.ptx_compiler import IS_SIMULATED
from tests import samples

TABLE = samples.generated(rows=50)
WITHOUT_A_GPU = """
import sys, warnings
if sys.argv[1] == "no extra":
    sys.modules["numba_cuda"] = None
import hornbeam as hb
from sklearn.datasets import load_diabetes
matrix = hb.DMatrix(*load_diabetes(return_X_y=True))
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    model = hb.train({"device": "cuda"}, matrix, 3, evals=[(matrix, "all")], verbose_eval=False)
    model.predict(matrix)
assert model.save_raw() == hb.train({}, matrix, 3).save_raw()
print(*(each.message for each in caught), sep="\\n")
"""


@pytest.mark.parametrize(("lack", "cause"), [("no extra", "hornbeam[gpu]"), ("no GPU", "driver")])
def test_without_a_gpu_it_warns_once_and_trains_the_same_model(lack, cause):
    settings = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", WITHOUT_A_GPU, lack]
    run = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    (warning,) = run.stdout.splitlines()
    assert warning.startswith("No GPU can be used")
    assert cause in warning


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


def full_gpu():
    driver = mock.Mock(CUresult=CUresult, CUdevice_attribute=CUdevice_attribute)
    for name in ("DeviceGet", "DeviceGetAttribute", "DevicePrimaryCtxRetain", "CtxPushCurrent"):
        getattr(driver, f"cu{name}").return_value = CUresult.CUDA_SUCCESS, 9
    driver.cuMemAlloc.return_value = CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
    driver.cuMemGetInfo.return_value = CUresult.CUDA_SUCCESS, 2**20, 2**30
    return RealGpu(driver, 0)


def test_running_out_of_memory_gives_the_size_needed():
    gpu = full_gpu() if IS_SIMULATED else get_gpu(0)
    with pytest.raises(MemoryError, match=r"cuda:0 is out of memory: 1,048,576 MiB more is needed"):
        empty(gpu, 2**40, "u1")
