"""Write the files in `xgboost/` for the installed XGBoost, which must be an older release.

    uv run --no-project -p 3.12 --with xgboost==1.7.6,'numpy<2','pandas<2.2',setuptools THIS_FILE
    uv run --no-project -p 3.12 --with xgboost-cpu==2.1.4,'pandas<2.3' THIS_FILE

Each release gets one archive, with every model as JSON and UBJSON, and what that release predicts.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

RELEASE = ".".join(xgboost.__version__.split(".")[:2])
ROWS, SHOWN = 200, 25

random = np.random.default_rng(0)
values = random.uniform(-2, 2, (ROWS, 4)).astype(np.float32)
values[:, 2], values[:, 3] = random.integers(3, size=ROWS), random.integers(9, size=ROWS)
score = values[:, 0] + np.sin(2 * values[:, 1]) + (values[:, 2] == 1) + values[:, 3] % 3 - 1
values[random.random(values.shape) < 0.1] = np.nan
positive, classes = np.exp(score / 3), np.digitize(score, [0, 1])
several = np.stack([score, -score, positive], axis=1)
grouped = {"label": classes, "group": [20] * 10}
bounds = {"label_lower_bound": positive, "label_upper_bound": np.where(classes, positive, np.inf)}
softprob = {"objective": "multi:softprob", "num_class": 3}

MODELS = {
    "regression": ({}, {"label": score}),
    "pruned": ({"tree_method": "exact", "gamma": 12, "max_depth": 5}, {"label": score}),
    "binary": ({"objective": "binary:logistic", "base_score": 0.3}, {"label": score > 0}),
    "logitraw": ({"objective": "binary:logitraw", "base_score": 0.3}, {"label": score > 0}),
    "hinge": ({"objective": "binary:hinge"}, {"label": score > 0}),
    "poisson": ({"objective": "count:poisson"}, {"label": classes}),
    "gamma": ({"objective": "reg:gamma"}, {"label": positive}),
    "tweedie": ({"objective": "reg:tweedie"}, {"label": positive}),
    "huber": ({"objective": "reg:pseudohubererror"}, {"label": score}),
    "absolute": ({"objective": "reg:absoluteerror"}, {"label": score}),
    "softprob": (softprob, {"label": classes}),
    "softmax": (softprob | {"objective": "multi:softmax"}, {"label": classes}),
    "forest": (softprob | {"num_parallel_tree": 2, "subsample": 0.7}, {"label": classes}),
    "dart": ({"booster": "dart", "rate_drop": 0.6, "one_drop": 1}, {"label": score}),
    "linear": ({"booster": "gblinear"}, {"label": score}),
    "linear_softprob": (softprob | {"booster": "gblinear"}, {"label": classes}),
    "categories": ({}, {"label": score}),
    "ndcg": ({"objective": "rank:ndcg"}, grouped),
    "pairwise": ({"objective": "rank:pairwise"}, grouped),
    "cox": ({"objective": "survival:cox"}, {"label": positive}),
    "aft": ({"objective": "survival:aft", "aft_loss_distribution": "logistic"}, bounds),
    "targets": ({}, {"label": several}),
}
if RELEASE != "1.7":
    MODELS |= {
        "vectors": ({"multi_strategy": "multi_output_tree"}, {"label": several}),
        "vectors_softprob": (
            softprob | {"multi_strategy": "multi_output_tree"},
            {"label": classes},
        ),
        "quantiles": (
            {"objective": "reg:quantileerror", "quantile_alpha": np.array([0.2, 0.8])},
            {"label": score},
        ),
        "unbiased": ({"objective": "rank:ndcg", "lambdarank_unbiased": True}, grouped),
    }


def data_for(name, rows):
    if name != "categories":
        return rows
    frame = pd.DataFrame(rows, columns=list("abcd"))
    codes = np.nan_to_num(rows, nan=-1).astype(int)
    return frame.assign(
        c=pd.Categorical.from_codes(codes[:, 2], list("xyz")),
        d=pd.Categorical.from_codes(codes[:, 3], list("rstuvwxyz")),
    )


def main():
    arrays = {"values": values[:SHOWN]}
    for name, (params, info) in MODELS.items():
        trees = {} if "linear" in name else {"tree_method": "hist", "max_depth": 3}
        training = xgboost.DMatrix(data_for(name, values), **info, enable_categorical=True)
        model = xgboost.train({"nthread": 1} | trees | params, training, 3)
        shown = xgboost.DMatrix(data_for(name, values[:SHOWN]), enable_categorical=True)
        arrays[f"{name}.values"] = model.predict(shown)
        arrays[f"{name}.margins"] = model.predict(shown, output_margin=True)
        for kind in ("json", "ubj"):
            arrays[f"{name}.{kind}"] = np.frombuffer(model.save_raw(kind), np.uint8)
        if name == "regression":
            with warnings.catch_warnings(action="ignore"):
                arrays["binary format"] = np.frombuffer(model.save_raw("deprecated"), np.uint8)
    np.savez_compressed(Path(__file__).with_name("xgboost") / f"{RELEASE}.npz", **arrays)


if __name__ == "__main__":
    main()
