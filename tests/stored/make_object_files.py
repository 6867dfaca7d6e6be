"""Write reweighters, and pickles of the classes that no other folder has, into `objects-0.2/`.

    python -m tests.stored.make_object_files

An existing folder is never rewritten.
"""

import pickle
from dataclasses import astuple
from pathlib import Path

import numpy as np

import hornbeam
from hornbeam import hep, higgs
from hornbeam.callback import LearningRateScheduler, ProgressBar, TrainingCheckPoint
from hornbeam.collective import Config
from hornbeam.dask import DaskXGBClassifier
from hornbeam.objective import CompiledLoss
from tests.stored import make_ensemble_files

FOLDER = Path(__file__).with_name("golden") / "objects-0.2"
TABLE = make_ensemble_files.table().drop(columns="note")
SMALL = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}

# By a file's stem: some numbers that the object in it gives.
OUTPUTS = {
    "reweighter": lambda x: [*x.predict_weights(TABLE), x.yield_ratio_, x.min_samples_leaf],
    "folds": lambda x: x.predict_proba(TABLE),
    "bins": lambda x: [*x.edges, x.significance()],
    "blend": lambda x: x.predict_proba(make_ensemble_files.table()),
    "exposure": lambda x: x.predict(TABLE),
    "ranker": lambda x: x.predict(TABLE),
    "forest": lambda x: x.predict_proba(TABLE),
    "dask": lambda x: x.get_booster().inplace_predict(TABLE),
    "loss": lambda x: [*x.predict(TABLE), *x.objective.function(2, 1, **x.objective.settings)],
    "cv": lambda x: [*x.predictions, *x.models[1].inplace_predict(TABLE)],
    "config": lambda x: [x.get_comm_config({})["dmlc_timeout"]],
    "physics": lambda x: x.transform(higgs.simulate(1)).shape,
    "recipe": lambda x: [x.rounds, x.params["max_depth"]],
    "score": astuple,
}


def lopsided(margin, label, over=1.0):
    weight = over if margin > label else 1.0
    return weight * (margin - label), weight


def _estimators():
    counts = np.arange(80) % 7
    is_high = counts > 3
    single = hornbeam.XGBClassifier(**SMALL)
    forest = hornbeam.XGBRFClassifier(**SMALL).fit(TABLE, is_high)
    on_dask = DaskXGBClassifier()  # Only its fit needs a cluster.
    on_dask.load_model(forest.get_booster().save_raw())
    rates = hornbeam.XGBRegressor(objective="count:poisson", exposure="years", **SMALL)
    rates.fit(TABLE, counts).callbacks = [
        LearningRateScheduler([0.3, 0.2]),
        ProgressBar(),
        TrainingCheckPoint("checkpoints"),
    ]
    loss = CompiledLoss(lopsided, over=3.0)
    return {
        "folds": hep.KFoldClassifier(single, folds=2, by="event").fit(TABLE, is_high),
        "blend": hornbeam.load(make_ensemble_files.FOLDER / "classes.ubj"),
        "exposure": rates,
        "ranker": hornbeam.XGBRanker(**SMALL).fit(TABLE, counts, qid=np.arange(80) // 10),
        "forest": forest,
        "dask": on_dask,
        "loss": hornbeam.XGBRegressor(objective=loss, **SMALL).fit(TABLE, counts),
    }


def _others():
    reweighter = hep.Reweighter(2, min_samples_leaf=10, reg_lambda=5)
    matrix = hornbeam.DMatrix(TABLE, np.arange(80))
    return {
        "reweighter": reweighter.fit(TABLE, TABLE[TABLE["years"] > 1]),
        "bins": hep.ScoreBins([0, 0.9, 1], [20, 30], [4000, 100], [0.2, 0.3], [40, 5]),
        "cv": hornbeam.cv({"max_depth": 1}, matrix, 1, nfold=2, as_pandas=False, return_folds=True),
        "config": Config(timeout=60),
        "physics": higgs.PhysicsFeatures("pairs", keep_original=False),
        "recipe": higgs.Recipe("baseline", rounds=7),
        "score": higgs.Score(0.9, 0.01, 3.5, 0.1, 200.0, 3000.0),
    }


def main():
    objects = _estimators() | _others()
    expected = {name: OUTPUTS[name](each) for name, each in objects.items()}
    FOLDER.mkdir()
    for name, each in objects.items():
        (FOLDER / f"{name}.pkl").write_bytes(pickle.dumps(each))
    for name in ("reweighter.json", "reweighter.ubj", "folds.json"):
        objects[Path(name).stem].save_model(FOLDER / name)
    np.savez_compressed(FOLDER / "expected.npz", **expected)


if __name__ == "__main__":
    from tests.stored import make_object_files  # So that pickles find `lopsided` under that name.

    make_object_files.main()
