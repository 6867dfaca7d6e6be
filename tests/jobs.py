"""Jobs whose results must have the same bytes on every system, processor and way of compiling.

`python tests/jobs.py [NAME ...]` prints a digest of each, and needs only NumPy. `tests/digests.txt`
is what it must print.
"""

import hashlib
import sys

import numpy as np

import hornbeam

BINARY = {"objective": "binary:logistic", "eval_metric": "auc"}
JOBS = {
    "packed": BINARY | {"subsample": 0.8},
    "leafwise": BINARY | {"grow_policy": "lossguide", "max_leaves": 24, "max_bin": 1024},
    "categories": {"objective": "count:poisson", "colsample_bynode": 0.5},
    "classes": {"objective": "multi:softprob", "num_class": 3},
    "vectors": {
        "objective": "multi:softprob",
        "num_class": 3,
        "multi_strategy": "multi_output_tree",
    },
    "quantile": {"objective": "reg:quantileerror", "quantile_alpha": 0.7, "tree_method": "approx"},
    "ranking": {"objective": "rank:ndcg"},
    "exact": BINARY | {"tree_method": "exact"},
    "dart": {"booster": "dart", "rate_drop": 0.5, "objective": "reg:tweedie"},
    "linear": BINARY | {"booster": "gblinear"},
}


def digest(name):
    rows = 100_000 if name == "packed" else 4000
    # Whole numbers, since NumPy's other draws may use the system's maths library.
    values = (np.random.PCG64(0).random_raw((rows, 9)) >> 52).astype(np.float32) / 4096
    values[:, 8] = np.floor(values[:, 8] * 30)
    labels = (values[:, 0] * values[:, 1] > values[:, 2] / 2) + (values[:, 8] % 3 == 0) * 1.0
    values[::7, 1] = np.nan
    matrix = hornbeam.DMatrix(
        values,
        labels > 0 if JOBS[name].get("objective") == "binary:logistic" else labels,
        feature_types=["q"] * 8 + ["c" if name == "categories" else "q"],
        group=[20] * (rows // 20) if name == "ranking" else None,
        enable_categorical=True,
    )
    model = hornbeam.train(JOBS[name], matrix, 12)
    results = [model.save_raw(), model.copy().predict(matrix), model.eval(matrix).encode()]
    if name != "linear":
        results += [model.inplace_predict(values), model.inplace_predict(values[:3])]
    if name == "packed":
        results.append(model.predict(hornbeam.DMatrix(values[:200]), pred_contribs=True))
    return hashlib.sha256(b"".join(map(bytes, results))).hexdigest()[:16]


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        print(name, digest(name))
