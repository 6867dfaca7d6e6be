"""Write small CatBoost models, with its predictions, to `catboost/VERSION.npz`.

The tests do not need CatBoost. This does: `pip install catboost`, and then
`python -m tests.stored.make_catboost_files`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).with_name("catboost")
NAMES = ["size", "floor area", "rooms"]


def _cases(X):
    """By name: the kind of estimator, its parameters, and the target."""
    signal = np.nan_to_num(X["size"], nan=2) + X["floor area"] * X["rooms"] / 3
    amount, three = np.exp(signal / 3), np.digitize(signal, [-0.5, 1])
    pair = np.column_stack([signal, amount])
    return {
        "rmse": ("Regressor", {}, 100 + signal),
        "scaled": ("Regressor", {}, signal),
        "unnamed": ("Regressor", {}, signal),
        "nan-max": ("Regressor", {"nan_mode": "Max"}, signal),
        "stumps": ("Regressor", {"depth": 0}, signal),
        "depthwise": ("Regressor", {"grow_policy": "Depthwise"}, signal),
        "quantile": ("Regressor", {"loss_function": "Quantile:alpha=0.25"}, signal),
        "quantiles": ("Regressor", {"loss_function": "MultiQuantile:alpha=0.55,0.5"}, signal),
        "expectile": ("Regressor", {"loss_function": "Expectile:alpha=0.2"}, signal),
        "poisson": ("Regressor", {"loss_function": "Poisson"}, amount),
        "tweedie": ("Regressor", {"loss_function": "Tweedie:variance_power=1.3"}, amount),
        "cox": ("Regressor", {"loss_function": "Cox"}, amount),
        "outputs": ("Regressor", {"loss_function": "MultiRMSE"}, pair),
        "uncertainty": ("Regressor", {"loss_function": "RMSEWithUncertainty"}, signal),
        "categories": ("Regressor", {"cat_features": ["rooms"]}, signal),
        "ranker": ("Ranker", {}, three),
        "binary": ("Classifier", {"boost_from_average": True}, signal > 1),
        "words": ("Classifier", {"class_names": ["yes", "no"]}, np.where(signal > 1, "yes", "no")),
        "classes": ("Classifier", {}, np.array([3, 5, 9])[three]),
        "lossguide": ("Classifier", {"grow_policy": "Lossguide"}, np.array(list("abc"))[three]),
        "labels": ("Classifier", {"loss_function": "MultiLogloss"}, (pair > 1) * 1),
    }


def _rows_to_score(X, borders):
    """Some of the training rows, and others with values on each border, or missing."""
    values = X.to_numpy(np.float64)[:60].copy()
    for feature, own in borders.items():
        values[: len(own[:20]), feature] = own[:20]
    values[50:55, 1] = np.nan  # Training had none in this column.
    return pd.DataFrame(values, columns=NAMES)


def main():
    import catboost

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=NAMES[:2])
    X["rooms"], X.loc[::9, "size"] = rng.integers(1, 6, 300), np.nan
    usual = {"iterations": 4, "depth": 4, "learning_rate": 0.3, "thread_count": 1}
    usual |= {"verbose": 0, "allow_writing_files": False}
    arrays = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        for name, (kind, params, target) in _cases(X).items():
            model = getattr(catboost, f"CatBoost{kind}")(**usual | params)
            queries = {"group_id": np.arange(300) // 10} if kind == "Ranker" else {}
            model.fit(X.to_numpy() if name == "unnamed" else X, target, **queries)
            if name == "scaled":
                model.set_scale_and_bias(2, [-3])
            model.save_model(path, format="json")
            arrays[f"{name}.json"] = np.frombuffer(path.read_bytes(), np.uint8)
            if name == "categories":
                continue
            rows = _rows_to_score(X, model.get_borders())
            arrays[f"{name}.rows"] = rows.to_numpy()
            predictions = model.predict(rows)
            arrays[f"{name}.predict"] = np.array(predictions.tolist())  # Text, and no objects.
            if kind == "Classifier":
                arrays[f"{name}.proba"] = model.predict_proba(rows)
            if name == "rmse":
                pool = catboost.Pool(rows)
                arrays["rmse.shap"] = model.get_feature_importance(pool, type="ShapValues")
                model.save_model(path)
                arrays["rmse.cbm"] = np.frombuffer(path.read_bytes(), np.uint8)
    release = ".".join(catboost.__version__.split(".")[:2])
    np.savez_compressed(FOLDER / f"{release}.npz", **arrays)


if __name__ == "__main__":
    main()
