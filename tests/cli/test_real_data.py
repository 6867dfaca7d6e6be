from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

DATA = Path(__file__).parents[3] / "shared" / "data"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not DATA.is_dir(), reason="needs the data sets in ../shared/data"),
]


def test_held_out_weighted_auc_on_higgs_events_is_xgboosts(run):
    events = pd.read_parquet(DATA / "higgs_atlas.parquet")
    held_out = np.arange(len(events)) % 3 == 0
    events[~held_out].to_parquet("train.parquet", index=False)
    flags = "--target Label --weight Weight --ignore EventId --missing -999 --model m.json"
    run(f"train train.parquet {flags}")
    result = run("predict m.json", DATA / "higgs_atlas.parquet")
    assert result.header == ["probability_s"]

    values, signal = events.drop(columns=["Label", "Weight", "EventId"]), events.Label == "s"
    matrix = xgboost.DMatrix(values, signal, weight=events.Weight, missing=-999)
    peer = xgboost.train(
        {"objective": "binary:logistic"}, matrix.slice(np.flatnonzero(~held_out)), 100
    )
    ours, theirs = (
        roc_auc_score(signal[held_out], scores[held_out], sample_weight=events.Weight[held_out])
        for scores in (result.last_column.astype(float), peer.predict(matrix))
    )
    assert ours == pytest.approx(theirs, abs=0.003)


def test_a_compressed_libsvm_file_is_learned(run):
    out = run("train --model m.json --rounds 10 -p eval_metric=error", DATA / "agaricus.txt.gz").out
    assert float(out.split()[1]) < 0.005
    assert len(run("predict m.json", DATA / "agaricus.txt.gz").last_column) == 8124
