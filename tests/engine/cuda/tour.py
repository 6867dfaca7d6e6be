"""Collect the GPU's variants whose PTX goes into a wheel. `make signatures` runs this module.

Small jobs on the emulator launch each kernel, with the types of the usual ways to train and score.
"""

import json
from unittest import mock

import numpy as np

import hornbeam as hb
from hornbeam._engine.cuda_runtime import gpu
from hornbeam._engine.cuda_runtime.arguments import signature_of
from hornbeam._engine.cuda_runtime.ptx import DECLARED_FILE, THREADS
from hornbeam._engine.runtime.signatures import name_of
from tests import gpu_emulator, samples
from tests.engine.cuda.devices import Foreign

PARAMS = {"device": "cuda", "max_depth": 1, "max_bin": 4, "min_child_weight": 0, "lambda": 0}
METHODS = [
    {"subsample": 0.9, "sampling_method": "gradient_based"},
    {"monotone_constraints": [1], "min_samples_leaf": 2},
    {"max_delta_step": 1},
    {"extra_trees": True},
]


def _train(matrix, params):
    model = hb.train(PARAMS | params, matrix, 2, evals=[(matrix, "all")], verbose_eval=False)
    model.copy().predict(matrix)  # The model itself has kept these margins.
    return model


def _objectives():
    for objective in samples.OBJECTIVES:
        table = samples.generated(objective, rows=40, columns=4)
        _train(table.matrix(hb), samples.params_for(objective) | {"base_score": 0.5})


def _layouts():
    """Dense rows with codes of one byte and of two, and sparse rows."""
    table = samples.generated("binary:logistic", rows=400, columns=4, missing=0.2)
    for own, max_bin in ((table, 4), (table, 300), (table.sparse(), 4)):
        params = {"objective": "binary:logistic", "max_bin": max_bin}
        _train(hb.QuantileDMatrix(own.values, own.label, max_bin=max_bin), params)
        model = _train(own.matrix(hb), params)
        for kind in ("pred_leaf", "pred_contribs"):
            model.predict(own.matrix(hb).slice(range(4)), **{kind: True})


def _methods():
    matrix = samples.generated(rows=40, columns=4).matrix(hb)
    for method in METHODS:
        _train(matrix, method)


def _arrays_on_the_gpu():
    table = samples.generated("binary:logistic", rows=40, columns=4, missing=0.2)
    for dtype in (np.float16, np.float32, np.float64):
        by_column = Foreign(table.values.T.astype(dtype, order="C"), lambda array: array.T)
        for values in (Foreign(table.values.astype(dtype)), by_column):
            matrix = hb.QuantileDMatrix(values, Foreign(table.label), max_bin=4)
            _train(matrix, {}).inplace_predict(values, missing=0)


def collect():
    """Run the jobs, and return the text of `signatures.json`, with a line for each variant."""
    found, launch = set(), gpu.Gpu.launch

    def noting(self, body, grid, arguments):
        found.add(json.dumps([name_of(body), max(grid.threads, THREADS), signature_of(arguments)]))
        launch(self, body, grid, arguments)

    with (
        mock.patch.object(gpu.Gpu, "launch", noting),
        mock.patch("hornbeam._engine.grow.grower.LEAST_PACKED_ROWS", 0),
    ):
        for job in (_objectives, _layouts, _methods, _arrays_on_the_gpu):
            job()
    return "[\n" + ",\n".join(sorted(found)) + "\n]\n"


if __name__ == "__main__":
    gpu_emulator.install()
    DECLARED_FILE.write_text(collect())
