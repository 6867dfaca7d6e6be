"""Each peer at its defaults, told which columns are categories and given dates as days."""

from typing import Any

import pandas as pd

from benchmarks.accuracy.tables import Split, Task


def for_peers(split: Split) -> Split:
    """Missing text becomes a category, since CatBoost takes no nulls among categories."""
    frame = pd.concat([split.train, split.test])
    for name, column in frame.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            frame[name] = (column - column.min()) / pd.Timedelta(days=1)
        elif not pd.api.types.is_numeric_dtype(column):
            frame[name] = column.astype(object).fillna("(missing)").astype(str).astype("category")
    return split._replace(train=frame[: len(split.train)], test=frame[len(split.train) :])


def catboost(task: Task, frame: pd.DataFrame, threads: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if task == "regression" else CatBoostClassifier
    categories = list(frame.select_dtypes("category"))
    return kind(cat_features=categories, thread_count=threads, verbose=0, allow_writing_files=False)


def xgboost(task: Task, frame: pd.DataFrame, threads: int) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    kind = XGBRegressor if task == "regression" else XGBClassifier
    return kind(enable_categorical=True, n_jobs=threads)


def lightgbm(task: Task, frame: pd.DataFrame, threads: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMRegressor if task == "regression" else LGBMClassifier
    return kind(n_jobs=threads, verbosity=-1)


PEERS = {"CatBoost": catboost, "XGBoost": xgboost, "LightGBM": lightgbm}
