"""Every kernel compiles for a real GPU, for the arguments that it really gets."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import hornbeam as hb
from hornbeam._engine.cuda_runtime.arguments import flatten, signature_of
from hornbeam._engine.cuda_runtime.ptx_compiler import KERNELS
from hornbeam._engine.maths import links, losses, row_errors
from hornbeam._engine.runtime.declarations import DECLARED
from tests import samples
from tests.engine.cuda.devices import Foreign

COMPILE = """
import pickle, sys
from hornbeam._engine.cuda_runtime.ptx_compiler import assemble, compile_ptx
jobs = pickle.load(sys.stdin.buffer)
found = [compile_ptx(kernel, signature, 256) for kernel, signature in jobs]
for ptx in {kernel: ptx for (kernel, _), ptx in zip(jobs, found)}.values():
    assert assemble(ptx, (9, 0))[1:4] == b"ELF"
pickle.dump(found, sys.stdout.buffer)
"""
FAMILIES = {
    "loss_gradients": [
        kind for kind in DECLARED.generics[losses.derivatives] if "hornbeam" in kind.__module__
    ],
    "weighted_errors": row_errors.RowMetric.__args__,
    "link_in_place": links.Link.__subclasses__(),
}


def tour():
    """Each kernel, with each layout of rows and each kind of search."""
    params = {"device": "cuda", "max_depth": 1, "max_bin": 4, "min_child_weight": 0, "lambda": 0}
    dense = samples.generated("binary:logistic", rows=20, columns=4, missing=0.3)
    sampled = {"subsample": 0.9, "sampling_method": "gradient_based", "min_samples_leaf": 2}
    model = dense.train(hb, params | sampled, 1)
    model.inplace_predict(Foreign(dense.values.astype("f2")), missing=0)
    dense.sparse().train(hb, params, 1).predict(dense.sparse().matrix(hb), pred_leaf=True)
    for kind in ({}, {"approx_contribs": True}):
        model.predict(dense.matrix(hb), pred_contribs=True, **kind)
    matrix = hb.QuantileDMatrix(Foreign(dense.values), dense.label, max_bin=4)
    hb.train(params | {"monotone_constraints": [1]}, matrix, 1).predict(matrix)
    for objective in ("multi:softmax", "reg:quantileerror", "survival:aft"):
        table = samples.generated(objective, rows=8, columns=4)
        given = params | samples.params_for(objective) | {"base_score": 0.5}
        model = table.train(hb, given, 1, evals=[(table.matrix(hb), "all")])
        model.predict(table.matrix(hb))


def variants(kernel, arguments):
    """For a kernel whose first argument picks a formula, each of those."""
    for kind in FAMILIES.get(kernel.__name__, ()):
        settings = (kind.__annotations__.get(name, int)(1) for name in kind._fields)
        yield kind(*settings), *arguments[1:]
    yield arguments


def test_every_kernel_compiles_with_no_fused_multiply_add(launches, packed):
    tour()
    assert {kernel for kernel, _, _ in launches} == set(KERNELS)
    words, families = {}, set()
    for kernel, _, arguments in launches:
        for given in [arguments] if kernel in families else variants(kernel, arguments):
            words[kernel, signature_of(given)] = len(flatten(given)[1])
        families.add(kernel)

    run = subprocess.run(
        [sys.executable, "-c", COMPILE],
        input=pickle.dumps(list(words)),
        capture_output=True,
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"},
        cwd=Path(__file__).parents[3],
    )
    assert run.returncode == 0, run.stderr.decode()
    for ((kernel, _), count), ptx in zip(words.items(), pickle.loads(run.stdout), strict=True):
        name = f"{kernel.__module__}.{kernel.__name__}"
        # Without `.rn`, the assembler would be free to fuse a product with a sum.
        loose = re.findall(
            r"\b(?:fma|mad)\.\S*f\d\d|\b(?:mul|add|sub)\.f\d\d|\S*(?:approx|ftz)\S*", ptx
        )
        assert not loose, name
        assert ptx.partition(".entry kernel(")[2].partition(")")[0].count(".param") == count, name
        assert ".extern .func" not in ptx, f"{name} would need linking"
