import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto.words import find_vocabulary, words_in
from tests.auto.conftest import sales, with_notes


@pytest.fixture(scope="module")
def noted():
    return AutoRegressor().fit(*with_notes(*sales(800, 0)))


def test_a_telling_word_is_learned_and_credited_to_its_column(noted):
    frame, amount = with_notes(*sales(400, 1))
    error = np.sqrt(np.mean((noted.predict(frame) - amount) ** 2))
    assert error < 1  # The word's effect alone has a spread of 1.8.
    assert noted.validation_loss_ == pytest.approx(error, rel=0.25)
    values, bias = noted.shap_values(frame)
    assert_allclose(values.sum(axis=1) + bias, noted.predict(frame), atol=1e-4)
    is_urgent = frame["note"].str.contains("Urgent").to_numpy()
    assert values[is_urgent, -1].mean() - values[~is_urgent, -1].mean() == pytest.approx(4, abs=0.6)


def test_case_punctuation_and_new_words_change_nothing(noted):
    frame = sales(20, 1)[0]
    plain = noted.predict(frame.assign(note="urgent"))
    assert_array_equal(noted.predict(frame.assign(note="Never seen:URGENT, urgent.")), plain)
    assert_array_equal(*(noted.predict(frame.assign(note=each)) for each in (None, "never seen")))


def test_whole_texts_are_not_stored(noted):
    assert with_notes(*sales(800, 0))[0]["note"][0].encode() not in pickle.dumps(noted)


def test_words_of_no_use_do_not_leak_the_target():
    random = np.random.default_rng(0)
    words = random.choice([f"w{each}" for each in range(2000)], (600, 20))
    frame = pd.DataFrame({"text": list(map(" ".join, words)), "x": random.normal(size=600)})
    model = AutoRegressor().fit(frame, frame["x"] + random.normal(size=600))
    assert model.validation_loss_ > 0.93
    assert model.feature_importances_[0] < 0.15


def test_each_class_has_its_words():
    random = np.random.default_rng(0)
    y = random.choice(["refund", "delivery", "größe"], 600)
    frame = pd.DataFrame({"text": [f"ticket {random.integers(10**6)} on {each}" for each in y]})
    assert AutoClassifier().fit(frame[:400], y[:400]).score(frame[400:], y[400:]) == 1


def test_a_word_is_a_run_of_letters_and_digits():
    assert words_in("It's 2 CAFÉS,\nnew_york") == {"it", "s", "2", "cafÉs", "new", "york"}


@pytest.mark.parametrize(
    "texts",
    [
        [f"shop {each}" for each in range(99)],
        [f"A{each}" for each in range(99)],
        ["a b", "a c"] * 9,
    ],
    ids=["numbered", "codes", "few"],
)
def test_labels_are_not_free_text(texts):
    assert find_vocabulary(np.array(texts, object)) == []
