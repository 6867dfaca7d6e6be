"""Collect the signatures that are compiled ahead, and write them to `signatures.json`.

Small jobs here between them call each kernel on each type of argument. `make signatures` runs them.
A kernel's types follow from the layout of the data, the width of its bins, the kind of sums, and
the loss or metric, but never from the data's size.
"""

import itertools
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from hornbeam._engine.grow.precision import LEAST_PACKED_ROWS
from hornbeam._engine.kernels.sketch import LEAST_SAMPLE
from hornbeam._engine.metrics import METRICS
from hornbeam._engine.objectives import OBJECTIVES
from hornbeam._engine.runtime import signatures
from hornbeam._engine.runtime.dispatch import KERNELS
from hornbeam.config import config_context
from hornbeam.core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix
from hornbeam.interpret import shap_values
from hornbeam.objective import CompiledLoss
from hornbeam.training import train

Params = dict[str, Any]

_ROWS, _COLUMNS, _MANY_BINS = 4096, 4, 1024
_MANY_ROWS = max(LEAST_PACKED_ROWS, LEAST_SAMPLE + 1)
_MANY_TREES = 64  # With `_ROWS`, enough for SIMD traversal to pay.
_NEEDS: dict[str, Params] = {
    "multi:softmax": {"num_class": 2},
    "multi:softprob": {"num_class": 2},
    "reg:quantileerror": {"quantile_alpha": [0.3, 0.7]},
    "reg:expectileerror": {"expectile_alpha": [0.3, 0.7]},
}
_METRICS_OF = {
    "multi:softprob": ["merror", "mlogloss", "auc", "aucpr"],
    "rank:ndcg": ["ndcg", "map", "pre", "auc", "aucpr"],
    "reg:gamma": ["gamma-nloglik", "gamma-deviance"],
    "reg:quantileerror": ["quantile"],
    "reg:expectileerror": ["expectile"],
    "survival:cox": ["cox-nloglik"],
    "survival:aft": ["aft-nloglik", "interval-regression-accuracy"],
}
_METHODS: list[Params] = [
    {"subsample": 0.5, "colsample_bynode": 0.5},
    {"subsample": 0.5, "sampling_method": "gradient_based"},
    {"grow_policy": "lossguide", "max_leaves": 8},
    {"monotone_constraints": (1, -1), "interaction_constraints": [[0, 1]]},
    {"extra_trees": True, "min_samples_leaf": 2},
    {"tree_method": "approx"},
    {"objective": "reg:absoluteerror"},
    {"objective": "multi:softprob", "num_class": 2},
    {"objective": "multi:softprob", "num_class": 2, "multi_strategy": "multi_output_tree"},
]


def _table(rows: int = _ROWS, *, sparse: bool = False) -> tuple[Any, Any]:
    """The last column holds whole numbers, which may be taken as categories."""
    values = np.random.default_rng(0).random((rows, _COLUMNS), np.float32)
    values[:, -1] = np.arange(rows) % 8
    labels = (values[:, 0] + values[:, -1] % 2 > 1).astype(np.float32)
    labels[::7] = 1 - labels[::7]
    values[:, -2] = values[:, -2] > 0.5  # Few enough bins to be bundled with the last.
    values[::3, 1] = 0 if sparse else np.nan
    return scipy.sparse.csr_matrix(values) if sparse else values, labels


def _use(model: Booster, matrix: DMatrix) -> None:
    model.copy().predict(matrix)  # The model itself may have kept these margins.
    next(model.staged_predict(matrix))
    model.predict(matrix, pred_leaf=True)
    model.predict(matrix, pred_contribs=True)
    model.predict(matrix, pred_contribs=True, approx_contribs=True)
    shap_values(model, matrix, X_background=matrix)


def _learn(objective: str, **params: Any) -> None:
    values, labels = _table()
    family, _, name = objective.partition(":")
    labels = labels + (name in ("gamma", "cox", "aft"))
    matrix = DMatrix(values, labels)
    params |= _NEEDS.get(objective, {})
    if family == "rank":
        matrix.set_group([16] * (_ROWS // 16))
    elif name == "aft":
        matrix.set_info(label_lower_bound=labels, label_upper_bound=labels)
    if objective == "binary:logistic":
        special = {name for names in _METRICS_OF.values() for name in names}
        params["eval_metric"] = [*(METRICS.keys() - special - {"ams"}), "ams@0.15", "auc", "aucpr"]
    elif objective in _METRICS_OF:
        params["eval_metric"] = _METRICS_OF[objective]
    model = train({"objective": objective} | params, matrix, 2)
    model.eval(matrix)
    for dtype in (np.float32, np.float64):
        model.inplace_predict(values[:4].astype(dtype)[::2])  # This code serves any layout.


def _grow(sparse: bool, max_bin: int, rows: int, categorical: bool) -> None:
    values, labels = _table(rows, sparse=sparse)
    types = ["q"] * (_COLUMNS - 1) + ["c" if categorical else "q"]
    matrix = DMatrix(values, labels, feature_types=types, enable_categorical=True)
    for method in _METHODS:
        train({"max_bin": max_bin} | method, matrix, 2)
    if rows == _ROWS:
        binned = QuantileDMatrix(
            values, labels, feature_types=types, enable_categorical=True, max_bin=max_bin
        )
        model = train({"max_bin": max_bin, "max_depth": 2}, binned, _MANY_TREES)
        _use(model, binned)
        _use(model, matrix)


def _grow_with_widest_codes(sparse: bool) -> None:
    """A feature with over 65,536 categories, beside two that are bundled."""
    column = np.arange(1, _MANY_ROWS + 1, dtype=np.float32)
    dense = np.stack([column, column % 3, column % 5], axis=1)
    values, types = scipy.sparse.csr_matrix(dense) if sparse else dense, ["c", "q", "q"]
    matrix = QuantileDMatrix(values, column % 2, feature_types=types, enable_categorical=True)
    for packed in (False, True):
        train({"max_depth": 2, "packed_sums": packed}, matrix, 1).copy().predict(matrix)


def _grow_otherwise(sparse: bool) -> None:
    matrix = DMatrix(*_table(sparse=sparse))
    for params in ({}, {"objective": "reg:absoluteerror"}, {"subsample": 0.5}):
        model = train({"tree_method": "exact"} | params, matrix, 2)
    train({"process_type": "update", "updater": "refresh,prune"}, matrix, 2, xgb_model=model)
    for selector in ("cyclic", "greedy"):
        linear = {"booster": "gblinear", "updater": "coord_descent", "feature_selector": selector}
        train(linear, matrix, 2).predict(matrix)


class _OneBatch(DataIter):
    def __init__(self, **batch: Any) -> None:
        super().__init__()
        self._batch, self._is_read = batch, False

    def reset(self) -> None:
        self._is_read = False

    def next(self, input_data: Callable[..., None]) -> bool:
        if self._is_read:
            return False
        input_data(**self._batch)
        self._is_read = True
        return True


def _grow_from_disk(sparse: bool) -> None:
    """A cluster's workers choose their bins with the same kernels."""
    values, labels = _table(sparse=sparse)
    train({}, ExtMemQuantileDMatrix(_OneBatch(data=values, label=labels)), 1)


def _learn_compiled_loss() -> None:
    train({}, DMatrix(*_table()), 1, obj=CompiledLoss(lambda margin, label: (margin - label, 1)))


def _jobs() -> Iterator[Callable[[], None]]:
    yield _learn_compiled_loss
    for objective in OBJECTIVES:
        yield partial(_learn, objective)
    yield partial(_learn, "rank:ndcg", lambdarank_unbiased=True, lambdarank_pair_method="topk")
    yield partial(_learn, "rank:pairwise", lambdarank_pair_method="mean")
    both = (False, True)
    for kind in itertools.product(both, (256, _MANY_BINS), (_ROWS, _MANY_ROWS), both):
        yield partial(_grow, *kind)
    for sparse in both:
        yield partial(_grow_with_widest_codes, sparse)
        yield partial(_grow_otherwise, sparse)
        yield partial(_grow_from_disk, sparse)


def collect() -> str:
    """Run the jobs, and return the text of `signatures.json`, with a line for each signature."""
    signatures.declared_lists().clear()  # So that each call keeps its own types.
    with config_context(verbosity=0, nthread=2):  # One thread would need no pool.
        for job in _jobs():
            job()
    entries = []
    for name, kernel in sorted(KERNELS.items()):
        if kernel.signatures and not kernel.baseline:
            lines = ",\n".join(sorted(f"  {json.dumps(each)}" for each in kernel.signatures))
            entries.append(f' "{name}": [\n{lines}\n ]')
    return "{\n" + ",\n".join(entries) + "\n}\n"


if __name__ == "__main__":
    signatures.DECLARED_FILE.write_text(collect())
