"""`hornbeam warmup`, in a process of its own, where no other test has loaded a kernel."""

import subprocess
import sys
from pathlib import Path

from hornbeam._engine.runtime import cache

CHECK = """
import gc, importlib, pkgutil
import numpy as np
import hornbeam, hornbeam._engine as engine
from hornbeam._cli.app import app
from hornbeam._engine.runtime.cache import KernelCache
from numba.core.dispatcher import Dispatcher
from tests.samples import generated, params_for, with_categories

app(["warmup"], standalone_mode=False)
for module in pkgutil.walk_packages(engine.__path__, "hornbeam._engine."):
    if module.name.split(".")[2] in ("cpu", "data", "grow", "runtime"):
        importlib.import_module(module.name)
dispatchers = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
kernels = [each for each in dispatchers if isinstance(each._cache, KernelCache)]
assert len(kernels) > 30
warm = {each: len(each.overloads) for each in kernels}
assert all(warm.values()), [each for each in kernels if not warm[each]]

for name in ("binary:logistic", "multi:softprob", "rank:ndcg", "reg:quantileerror"):
    for rows in (300, 120_000):
        dense = generated(name, rows=rows, missing=0.1, weighted=rows == 300)
        for table in (dense, dense.sparse()):
            model = table.train(hornbeam, params_for(name) | {"nthread": 2}, rounds=2)
            model.eval(table.matrix(hornbeam))
            model.inplace_predict(table.values[:200])
            model.inplace_predict(table.values[:1])
table = with_categories()
model = hornbeam.XGBRegressor(n_estimators=3).fit(table.values, table.label)
model.get_booster().predict(table.matrix(hornbeam), pred_contribs=True)
kinds = hornbeam.AutoRegressor, hornbeam.AutoClassifier, hornbeam.AutoClassifier
for kind, classes in zip(kinds, (9, 2, 3)):
    kind().fit(table.values[:300], np.arange(300) % classes).shap_values(table.values[:2])
late = [each for each in kernels if len(each.overloads) > warm[each]]
assert not late, [(each, each.signatures[warm[each] :]) for each in late]
"""


def test_after_a_warmup_nothing_is_left_to_compile():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", CHECK], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert str(cache.cache_folder()) in done.stdout
    assert "warning" not in done.stderr.lower()


def test_a_warmup_that_could_keep_nothing_is_refused(refusal, monkeypatch):
    monkeypatch.setattr("hornbeam._engine.cache_folder", lambda: None)
    assert "HORNBEAM_CACHE_DIR" in refusal("warmup")
