"""Each library behind one interface, doing the same work in its own fastest usual way."""

import json
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import lightgbm
import numpy as np

from benchmarks.workloads import Data, Workload

_LIGHTGBM_OBJECTIVES = {
    "binary:logistic": "binary",
    "count:poisson": "poisson",
    "multi:softprob": "multiclass",
    "reg:squarederror": "regression",
}


@dataclass(frozen=True)
class XGBoostLike:
    name: str
    module: ModuleType
    threads: int

    def train(self, workload: Workload, data: Data) -> Any:
        is_exact = workload.params.get("tree_method") == "exact"
        matrix_class = self.module.DMatrix if is_exact else self.module.QuantileDMatrix
        matrix = matrix_class(data.values, data.labels, nthread=self.threads)
        params = workload.params | {"nthread": self.threads}
        return self.module.train(params, matrix, workload.rounds)

    def adopt(self, model: Any) -> Any:
        return self.module.Booster({"nthread": self.threads}, model_file=model.save_raw())

    def predict(self, model: Any, values: Any) -> np.ndarray:
        return model.inplace_predict(values)

    def shap(self, model: Any, values: Any) -> np.ndarray:
        return model.predict(self.module.DMatrix(values, nthread=self.threads), pred_contribs=True)

    def leaves(self, model: Any) -> int:
        trees = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        # Counted from the splits, since a file keeps the places of nodes that were pruned.
        return sum(1 + sum(child > 0 for child in tree["left_children"]) for tree in trees)


@dataclass(frozen=True)
class LightGBM:
    name: str
    is_quantized: bool
    threads: int

    def train(self, workload: Workload, data: Data) -> Any:
        given, classes = workload.params, workload.params.get("num_class", 1)
        # Its softmax Hessians have a factor of K / (K - 1) where XGBoost's have 2.
        step = classes / (classes - 1) / 2 if classes > 1 else 1
        params = {
            "objective": _LIGHTGBM_OBJECTIVES[given["objective"]],
            "num_class": classes,
            "learning_rate": given["eta"] * step,
            "max_depth": given["max_depth"] or -1,
            "num_leaves": given.get("max_leaves", 2 ** given["max_depth"]),
            "bagging_fraction": given.get("subsample", 1),
            "bagging_freq": int("subsample" in given),
            "feature_fraction": given.get("colsample_bytree", 1),
            # XGBoost's defaults, so that the trees come out about as large.
            "lambda_l2": 1,
            "min_sum_hessian_in_leaf": 1,
            "min_data_in_leaf": 1,
            "use_quantized_grad": self.is_quantized,
            "num_threads": self.threads,
            "verbosity": -1,
        }
        matrix = lightgbm.Dataset(data.values, data.labels)
        try:
            return lightgbm.train(params, matrix, workload.rounds)
        except lightgbm.basic.LightGBMError:  # With sampling, one of its own assertions can fail.
            print(f"LightGBM failed in its {self.name} mode, which is left out.", file=sys.stderr)
            return None

    def predict(self, model: Any, values: Any) -> np.ndarray:
        return model.predict(values, num_threads=self.threads)

    def shap(self, model: Any, values: Any) -> np.ndarray:
        return model.predict(values, pred_contrib=True, num_threads=self.threads)

    def leaves(self, model: Any) -> int:
        return sum(tree["num_leaves"] for tree in model.dump_model()["tree_info"])


Library = XGBoostLike | LightGBM
