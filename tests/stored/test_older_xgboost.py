"""Models that XGBoost 1.7 and 2.1 wrote. `make_xgboost_files.py` made the archives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import allow_gblinear, assert_close, load

pytestmark = allow_gblinear

ARCHIVES = {}
for path in sorted(Path(__file__).with_name("xgboost").glob("*.npz")):
    with np.load(path) as archive:
        ARCHIVES[path.stem] = dict(archive)
FILES = [
    (release, name)
    for release, files in ARCHIVES.items()
    for name in files
    if name.endswith((".json", ".ubj"))
]


def matrix_for(library, release, name):
    rows = ARCHIVES[release]["values"]
    if name == "categories":
        codes = np.nan_to_num(rows, nan=-1).astype(int)
        rows = pd.DataFrame(rows, columns=list("abcd")).assign(
            c=pd.Categorical.from_codes(codes[:, 2], list("xyz")),
            d=pd.Categorical.from_codes(codes[:, 3], list("rstuvwxyz")),
        )
    return library.DMatrix(rows)


@pytest.mark.filterwarnings("ignore:The model has only codes")
@pytest.mark.parametrize(("release", "file"), FILES)
def test_an_older_model_predicts_what_it_did(release, file):
    files, name = ARCHIVES[release], file.partition(".")[0]
    model = hornbeam.Booster(model_file=files[file].tobytes())
    matrix, margins = matrix_for(hornbeam, release, name), files[f"{name}.margins"]
    assert model.num_boosted_rounds() == 3
    assert_close(model.predict(matrix), files[f"{name}.values"], 1e-6)
    assert_close(model.predict(matrix, output_margin=True), margins, 1e-6)
    assert_close(model.predict(matrix, pred_contribs=True).sum(-1), margins, 1e-5)
    for library in (hornbeam, xgboost):
        again = load(library, model).predict(matrix_for(library, release, name), output_margin=True)
        assert_close(again, margins, 1e-6)


@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_the_old_binary_format_is_named(release):
    with pytest.raises(XGBoostError, match="old binary format"):
        hornbeam.Booster(model_file=ARCHIVES[release]["binary format"].tobytes())
