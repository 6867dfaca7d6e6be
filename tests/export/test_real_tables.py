"""From a raw frame to each format, and back to the same predictions."""

import pandas as pd
import pytest

import hornbeam
from tests.export.routes import assert_agrees


@pytest.fixture(scope="module")
def adult(shared_data):
    frame = pd.read_parquet(shared_data / "adult.parquet")
    return frame.drop(columns="income"), frame["income"]


@pytest.fixture(scope="module")
def plain(adult):
    return hornbeam.XGBClassifier(n_estimators=10).fit(*adult)


def test_a_plain_model_of_adult_agrees_on_every_row(plain, adult, route, tmp_path):
    assert_agrees(plain, adult[0], tmp_path, route)
