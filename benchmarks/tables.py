"""Generated tables. Each function takes a random generator and a number of rows."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.random import Generator
from scipy.special import expit

Table = tuple[Any, np.ndarray]
CLASSES = 10


def _signal(random: Generator, values: np.ndarray) -> np.ndarray:
    """A score of unit variance: waves in single columns and products of pairs, ever weaker."""
    score = np.zeros(len(values), np.float32)
    for rank in range(1, 25):
        one, other, third = values[:, random.choice(values.shape[1], 3, replace=False)].T
        score += (np.sin(random.uniform(0.5, 2) * one) + other * np.tanh(third) / 2) / rank**0.5
    return (score - score.mean()) / score.std()


def _coin(random: Generator, score: np.ndarray) -> np.ndarray:
    return (random.random(len(score)) < expit(2 * score)).astype(np.float32)


def _codes(random: Generator, rows: int, levels: int) -> np.ndarray:
    """Level numbers with a long tail, as shops or postcodes have."""
    shares = 1 / np.arange(3, levels + 3)
    return random.permutation(levels)[random.choice(levels, rows, p=shares / shares.sum())]


def continuous(random: Generator, rows: int) -> Table:
    values = random.standard_normal((rows, 28), np.float32)
    labels = _coin(random, _signal(random, values))
    values[:, ::3] = np.exp(values[:, ::3])
    return values, labels


def continuous_part(number: int, rows: int) -> Table:
    """One part of a table like `continuous` that is too large to make at once."""
    random = np.random.default_rng([1, number])
    values = random.standard_normal((rows, 28), np.float32)
    return values, _coin(random, _signal(np.random.default_rng(0), values))


def with_gaps(random: Generator, rows: int) -> Table:
    """Columns lack from none to most of their values, and one gap says something of the label."""
    values, labels = continuous(random, rows)
    values[random.random(values.shape) < np.linspace(0, 0.7, values.shape[1])] = np.nan
    values[random.random(rows) < 0.1 + 0.2 * labels, 0] = np.nan
    return values, labels


def measurements(random: Generator, rows: int) -> Table:
    values = random.standard_normal((rows, 16), np.float32)
    return values, _signal(random, values) + random.normal(0, 0.3, rows)


def pixels(random: Generator, rows: int) -> Table:
    """Noisy copies of one pattern for each class: whole numbers up to 255, half of them 0."""
    labels, patterns = random.integers(CLASSES, size=rows), random.normal(0, 15, (CLASSES, 400))
    values = patterns[labels] + random.normal(0, 90, (rows, 400))
    return values.clip(0, 255).round().astype(np.float32), labels


def _frame(random: Generator, rows: int, sizes: tuple[int, ...]) -> Table:
    """Six numeric columns, three of them whole, and a categorical one of each size."""
    values = random.standard_normal((rows, 6), np.float32)
    score = _signal(random, values)
    values[:, :3] = np.round(values[:, :3] * [1, 4, 15])
    frame = pd.DataFrame(values).add_prefix("number")
    for index, levels in enumerate(sizes):
        codes = _codes(random, rows, levels)
        frame[f"category{index}"] = pd.Categorical.from_codes(codes, range(levels))
        score += random.normal(0, 0.4, levels)[codes]
    return frame, score / score.std()


def categories(random: Generator, rows: int) -> Table:
    frame, score = _frame(random, rows, (2, 3, 7, 12, 25, 60))
    return frame, _coin(random, score)


def many_levels(random: Generator, rows: int) -> Table:
    frame, score = _frame(random, rows, (12, 100, 1000, 4000))
    return frame, score + random.normal(0, 0.5, rows)


def counts(random: Generator, rows: int) -> Table:
    frame, score = _frame(random, rows, (2, 6, 20))
    return frame, random.poisson(np.exp(0.7 * score - 2)).astype(np.float32)


def one_hot(random: Generator, rows: int) -> Table:
    """Twenty fields of 10 to 500 levels, as about 2,600 columns of a CSR matrix."""
    sizes = np.geomspace(10, 500, 20).astype(int)
    columns = np.column_stack([_codes(random, rows, size) for size in sizes])
    columns += np.cumsum(sizes) - sizes
    score = random.normal(0, 0.3, sizes.sum())[columns].sum(axis=1)
    starts = np.arange(0, columns.size + 1, len(sizes))
    entries = np.ones(columns.size, np.float32), columns.ravel(), starts
    return scipy.sparse.csr_matrix(entries, (rows, sizes.sum())), _coin(random, score)
