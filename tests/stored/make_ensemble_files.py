"""Write golden files of automatic format 3 and k-fold format 1. Released ones must never change."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import hornbeam
from hornbeam import hep
from hornbeam._auto.formulas import Formula
from hornbeam._auto.portfolio import EFFORTS

FOLDER = Path(__file__).parent / "golden" / "ensembles-0.2"


def table():
    rows = np.arange(80)
    return pd.DataFrame(
        {
            "event": rows * 7,
            "day": pd.Timestamp("2021-01-04") + pd.to_timedelta(rows * 3, "D"),
            "size": np.where(rows % 9, rows * 37 % 23 / 4, np.nan),
            "shop": np.array(["a", "b", "c", "d"])[rows * 5 % 4],
            "note": [f"word{row % 7} word{row % 5} number{row}" for row in rows],
            "years": 1 + rows % 3,
        }
    )


def outputs_of(model):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(table())
    return np.column_stack([model.predict(table()), model.predict_interval(table(), 0.8)])


def main():
    """Every member is kept, with two rounds, so that the files are small and hold each part."""
    frame, rows = table(), np.arange(80)
    counts = np.round(frame["years"] * np.exp(rows / 30 + (rows % 7 == 3) + rows * 5 % 4 / 4))
    features, classes = frame.drop(columns="event"), np.array(["low", "mid", "hög"])[rows % 7 % 3]
    with (
        patch.dict(EFFORTS, default=EFFORTS["default"]._replace(slowdowns=(1, 1), most_rounds=2)),
        patch("hornbeam._auto.boosting._STEP", 2),
        patch("hornbeam._auto.search.blend", lambda *x: np.full(len(x[2]), 1 / len(x[2]))),
        patch("hornbeam._auto.search.find_formulas", return_value=[Formula("/", (0, 4))]),
        patch("hornbeam._auto.search.find_crosses", return_value=[(1, 5)]),
    ):
        models = {
            "counts.json": hornbeam.AutoRegressor(exposure="years", time="day").fit(
                features, counts
            ),
            "classes.ubj": hornbeam.AutoClassifier().fit(features, classes),
        }
    single = hornbeam.XGBClassifier(n_estimators=2, max_depth=2)
    folded = hep.KFoldClassifier(single, folds=3, by="event")
    models["folds.ubj"] = folded.fit(frame.drop(columns="note"), classes)
    FOLDER.mkdir()
    for name, model in models.items():
        model.save_model(FOLDER / name)
    np.savez_compressed(
        FOLDER / "expected.npz", **{name: outputs_of(x) for name, x in models.items()}
    )


if __name__ == "__main__":
    main()
