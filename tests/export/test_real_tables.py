"""From a raw frame to each format, and back to the same predictions."""

import pandas as pd
import pytest

import hornbeam
from tests.auto.conftest import _few_rounds  # noqa: F401
from tests.export.routes import assert_agrees

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def adult(shared_data):
    frame = pd.read_parquet(shared_data / "adult.parquet")
    return frame.drop(columns="income"), frame["income"]


@pytest.fixture(scope="module")
def plain(adult):
    return hornbeam.XGBClassifier(n_estimators=5).fit(*adult)


def test_a_plain_model_of_adult_agrees_on_every_row(plain, adult, route, tmp_path):
    assert_agrees(plain, adult[0], tmp_path, route)


@pytest.fixture(scope="module")
def automatic(adult):
    frame, labels = adult
    return hornbeam.AutoClassifier().fit(frame[:1500], labels[:1500])


def test_an_automatic_model_of_adult_agrees(automatic, adult, route, tmp_path):
    """A kernel model compares each row with many others, so the slow routes get a sample."""
    assert_agrees(automatic, adult[0][:: 1 if route in ("onnx", "h") else 50], tmp_path, route)
