"""What the GPU's tests share. The emulator gets thousands of rows, and a real GPU a million."""

import os

import numpy as np
import pytest

import hornbeam as hb
from hornbeam._engine.cuda_runtime.arrays import put
from hornbeam._engine.cuda_runtime.gpu import get_gpu

IS_EMULATED = os.environ.get("GPU_TEST_DRIVER") != "real"  # `make test-gpu` sets it.
ROWS = int(os.environ.get("GPU_TEST_ROWS", 5000 if IS_EMULATED else 1_100_000))
FEW_ROWS = min(ROWS, 300 if IS_EMULATED else 3000)
ROUNDS, DEPTH = (2, 4) if IS_EMULATED else (4, 8)

emulated_only = pytest.mark.skipif(not IS_EMULATED, reason="needs the emulator")


class Foreign:
    """Another library's array on the GPU, which offers nothing but the CUDA array interface."""

    def __init__(self, values, view=lambda array: array):
        self._array = view(put(get_gpu(0), np.asarray(values)))
        self.__cuda_array_interface__ = self._array.__cuda_array_interface__


def trained_on_both(table, params=None, rounds=ROUNDS, **options):
    """Asserts that the bytes and the scores are the same, and returns the GPU's model."""
    models, scores = [], []
    for device in ("cpu", "cuda"):
        matrix, given = table.matrix(hb, 0), {"max_depth": DEPTH, "device": device} | (params or {})
        evals = [(matrix, "training")] if options.get("scored", "eval_metric" in given) else []
        others = {name: value for name, value in options.items() if name != "scored"}
        scores.append({})
        others |= {"evals": evals, "evals_result": scores[-1], "verbose_eval": False}
        models.append(hb.train(given, matrix, rounds, **others))
    assert models[0].get_dump(with_stats=True) == models[1].get_dump(with_stats=True)
    assert models[0].save_raw() == models[1].save_raw()
    assert scores[0] == scores[1]
    assert models[1].get_score(), "a model without splits would show little"
    return models[1]
