"""Kernels compiled for an older processor, against those for this one."""

import os
import platform
import subprocess
import sys

import pytest

JOB = """
import hashlib
import numpy as np
import hornbeam
values = np.random.default_rng(0).standard_normal((100_000, 9), np.float32)
labels = values[:, 0] * values[:, 1] > values[:, 2]
values[::7, 1] = np.nan
params = {"objective": "binary:logistic", "subsample": 0.8}
model = hornbeam.train(params, hornbeam.QuantileDMatrix(values, labels), 4)
shap = model.predict(hornbeam.DMatrix(values[:200]), pred_contribs=True)
for result in (model.save_raw(), model.inplace_predict(values), shap):
    print(hashlib.sha256(result).hexdigest())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_without_avx_the_bits_are_the_same():
    here, older = (
        subprocess.check_output([sys.executable, "-c", JOB], env=os.environ | settings)
        for settings in ({}, {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": ""})
    )
    assert len(here.split()) == 3
    assert here == older
