"""`hornbeam warmup`."""

import subprocess
import sys

from hornbeam._engine.runtime import ahead_of_time, cache

JOB = """
import sys
import hornbeam
from tests.samples import generated, params_for

for name in ("binary:logistic", "multi:softprob", "rank:ndcg", "reg:quantileerror"):
    dense = generated(name, missing=0.1)
    for table in (dense, dense.sparse()):
        model = table.train(hornbeam, params_for(name) | {"nthread": 2}, rounds=2)
        model.predict(table.matrix(hornbeam), pred_contribs=True)
        model.inplace_predict(table.values[:1])
assert "numba" not in sys.modules
"""


def test_after_a_warmup_a_new_process_needs_no_compiler(run, pytestconfig):
    said = run("warmup").out
    assert (
        str(cache.cache_folder()) if ahead_of_time.variants_to_compile() else "built in"
    ) in said
    done = subprocess.run([sys.executable, "-c", JOB], cwd=pytestconfig.rootpath, text=True)
    assert done.returncode == 0


def test_a_warmup_that_could_keep_nothing_is_refused(refusal, monkeypatch):
    monkeypatch.setattr("hornbeam._engine.runtime.loading._LIBRARY", None)
    monkeypatch.setattr("hornbeam._engine.cache_folder", lambda: None)
    assert "HORNBEAM_CACHE_DIR" in refusal("warmup")
