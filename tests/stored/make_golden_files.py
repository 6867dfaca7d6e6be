"""Write what this release stores into `golden/<release>/`, which every later one must open.

    python -m tests.stored.make_golden_files

Run it once for each minor release, and commit the new folder. An existing one is never rewritten.
"""

import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.sparse

import hornbeam
from hornbeam._auto.portfolio import EFFORTS
from hornbeam.callback import EarlyStopping, EvaluationMonitor, TrainingCheckPoint

GOLDEN = Path(__file__).with_name("golden")
USUAL = {"max_depth": 3, "nthread": 1}
SAMPLED = USUAL | {"eta": 0.2, "subsample": 0.7, "colsample_bynode": 0.6, "seed": 5}
CLASSES = USUAL | {"objective": "multi:softprob", "num_class": 3}
MARKER = -999


def frame_of(values):
    """The last two columns hold the codes of text and of integer categories."""
    codes = np.nan_to_num(values, nan=-1).astype(int)
    return pd.DataFrame(values[:, :2], columns=["size", "größe [m]"]).assign(
        town=pd.Categorical.from_codes(codes[:, 2], ["Zürich", "Bern", "a,b", "Oslo", "Rome"]),
        zone=pd.Categorical.from_codes(codes[:, 3], [10, 20, 30]),
    )


def data_for(name, values):
    if name == "sparse":
        return scipy.sparse.csr_array(np.nan_to_num(values))
    if name == "regressor":
        return np.nan_to_num(values, nan=MARKER)
    return frame_of(values) if name in ("categories", "classifier") else values


def table():
    random = np.random.default_rng(0)
    values = random.uniform(-2, 2, (80, 4)).astype(np.float32)
    values[:, 2], values[:, 3] = random.integers(5, size=80), random.integers(3, size=80)
    score = values[:, 0] + np.sin(2 * values[:, 1]) + 2 * (values[:, 2] % 2) - values[:, 3]
    values[random.random(values.shape) < 0.1] = np.nan
    return values, score, np.digitize(score, [-1, 1])


def write_boosters(folder, values, score, classes):
    ranked = {"label": classes, "group": [20] * 4}
    weighted = {"label": score, "weight": 1.0 + classes, "base_margin": score / 4}
    kinds = {
        "categories": (SAMPLED, weighted),
        "sparse": (USUAL | {"objective": "rank:ndcg", "lambdarank_unbiased": True}, ranked),
        "dropout": (USUAL | {"objective": "binary:logistic", "rate_drop": 1}, {"label": score > 0}),
        "classes": (CLASSES, {"label": classes}),
        "vectors": (CLASSES | {"multi_strategy": "multi_output_tree"}, {"label": classes}),
        "linear": ({"booster": "gblinear", "nthread": 1}, {"label": score}),
    }
    expected = {}
    for name, (params, fields) in kinds.items():
        matrix = hornbeam.DMatrix(data_for(name, values), **fields)
        model = hornbeam.train(params, matrix, 2)
        model.set_attr(note="naïve")
        for suffix in ("json", "ubj"):
            model.save_model(folder / f"booster-{name}.{suffix}")
        (folder / f"booster-{name}.pkl").write_bytes(pickle.dumps(model))
        expected[f"booster-{name}"] = model.predict(hornbeam.DMatrix(data_for(name, values)))
        if name in ("categories", "sparse"):
            matrix.save_binary(folder / f"matrix-{name}.buffer")
            expected[f"matrix-{name}"] = model.predict(matrix)
            expected |= {f"matrix-{name}.{key}": np.array(each) for key, each in fields.items()}
    return expected


def write_checkpoints(folder, values, score):
    matrix = hornbeam.DMatrix(values, score)
    savers = [TrainingCheckPoint(folder, "checkpoint", each, 2) for each in (False, True)]
    model = hornbeam.train(SAMPLED, matrix, 4, callbacks=savers)
    return {"checkpoint_2": model.predict(matrix, iteration_range=(0, 3))}


def write_estimators(folder, values, score, classes):
    usual = {"n_estimators": 3, "max_depth": 2, "n_jobs": 1}
    callbacks = [EarlyStopping(rounds=1), EvaluationMonitor(period=9)]
    labels = np.array(["low", "mid", "hög"])[classes]
    kinds = {
        "classifier": (hornbeam.XGBClassifier(**usual, callbacks=callbacks), labels),
        "regressor": (hornbeam.XGBRegressor(**usual, missing=MARKER), score),
    }
    expected = {}
    for name, (model, target) in kinds.items():
        data = data_for(name, values)
        model.fit(data, target, eval_set=[(data, target)], verbose=False)
        model.save_model(folder / f"estimator-{name}.json")
        (folder / f"estimator-{name}.pkl").write_bytes(pickle.dumps(model))
        expected[f"estimator-{name}"] = model.predict(data)
        expected[f"estimator-{name}.margins"] = model.predict(data, output_margin=True)
    return expected


def raw_frame_of(values):
    days = pd.Timestamp("2020-01-13") + pd.to_timedelta(values[:, 1].round(1) * 50, "D")
    return frame_of(values).assign(day=days)


def write_blends(folder, values, score, classes):
    """Of two folds and a few rounds, to keep the files small."""
    frame, expected = raw_frame_of(values), {}
    quick = EFFORTS["default"]._replace(folds=2, slowdowns=(1, 1), most_rounds=2)
    with (
        patch.dict(EFFORTS, default=quick),
        patch("hornbeam._auto.boosting._STEP", 2),
        patch("hornbeam._auto.portfolio._FIRST_RATE", 1),
        patch("hornbeam._auto.search.find_crosses", return_value=[(2, 3), (2, 3, 5)]),
    ):
        regressor = hornbeam.AutoRegressor().fit(frame, score)
        classifier = hornbeam.AutoClassifier().fit(frame, np.array(["low", "mid", "hög"])[classes])
    regressor.save_model(folder / "auto-regressor.json")
    classifier.save_model(folder / "auto-classifier.ubj")
    (folder / "auto-regressor.pkl").write_bytes(pickle.dumps(regressor))
    expected["auto-regressor"] = regressor.predict_interval(frame, 0.8)
    expected["auto-classifier"] = classifier.predict_proba(frame)
    np.savez_compressed(folder / "expected-auto.npz", **expected)


def run_command(folder, line):
    subprocess.run([sys.executable, "-m", "hornbeam", *line.split()], cwd=folder, check=True)


def write_command_lines(folder, values, classes):
    days = pd.Timestamp("2020-01-13") + pd.to_timedelta(classes * 40 + np.arange(80), "D")
    frame = frame_of(values).assign(day=days, level=np.array(["low", "mid", "hög"])[classes])
    frame.to_csv(folder / "command.csv", index=False, na_rep=str(MARKER), float_format="%.2f")
    options = f"--target level --missing {MARKER} --rounds 2 -p max_depth=3"
    run_command(folder, f"train command.csv --model command.json {options}")
    run_command(folder, "predict command.json command.csv --out command.expected.csv")


def main():
    folder = GOLDEN / ".".join(hornbeam.__version__.split(".")[:2])
    folder.mkdir(parents=True)
    values, score, classes = table()
    expected = write_boosters(folder, values, score, classes)
    expected |= write_checkpoints(folder, values, score)
    expected |= write_estimators(folder, values, score, classes)
    write_blends(folder, values, score, classes)
    write_command_lines(folder, values, classes)
    np.savez_compressed(folder / "expected.npz", values=values, score=score, **expected)


if __name__ == "__main__":
    main()
