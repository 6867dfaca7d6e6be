import pandas as pd
import pytest

from hornbeam.higgs._study import Study


def events(count, **columns):
    return pd.DataFrame({"Weight": 1.0, **columns}, index=range(count))


@pytest.mark.parametrize(
    ("training", "test", "cause"),
    [
        (250_000, {"count": 550_000, "Label": 1}, None),
        (250_000, {"count": 550_000, "Label": 1, "Toy": 1}, "toy events"),
        (250_000, {"count": 550_000}, "scored the 550,000 test events"),
        (250_000, {"count": 100_000, "Label": 1}, "scored the 550,000 test events"),
        (22_889, {"count": 550_000, "Label": 1}, "9.16% of the training set"),
        (818_238, {"count": 550_000, "Label": 1}, "trained on 250,000"),
    ],
)
def test_only_the_full_sets_are_comparable_with_the_paper(training, test, cause):
    caveat = Study(events(training, Label=1), events(**test)).caveat()
    assert caveat is None if cause is None else cause in caveat
