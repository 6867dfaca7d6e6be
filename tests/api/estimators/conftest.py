import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(240, 3)).astype(np.float32)


@pytest.fixture
def y(X):
    return 2 * X[:, 0] - X[:, 1] + 0.5 * np.random.default_rng(1).normal(size=len(X))


@pytest.fixture
def three(y):
    """The classes 0, 1 and 2."""
    return np.digitize(y, [-1, 1])


@pytest.fixture
def frame(X):
    return pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.fixture
def qid():
    """Queries of unequal sizes, one of them a single row."""
    return np.repeat(np.arange(13), [1, 19, *[10, 30] * 5, 20])
