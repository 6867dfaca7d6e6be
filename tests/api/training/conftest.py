import numpy as np
import pytest

import hornbeam as hb


@pytest.fixture
def rows():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(180, 3)).astype(np.float32)
    return X, 2 * X[:, 0] - X[:, 1] + generator.normal(size=180)


@pytest.fixture
def matrix(rows):
    return hb.DMatrix(*rows)
