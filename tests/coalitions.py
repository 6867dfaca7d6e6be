"""Interventional SHAP values by their definition, from a prediction for every coalition."""

from itertools import product
from math import comb

import numpy as np


def interventional_values(predict, rows, background, weights=None):
    """Rows by outputs by features. `predict` gives the margins of an array of rows."""
    width = rows.shape[1]
    coalitions = np.array(list(product([False, True], repeat=width)))
    mixed = np.where(coalitions[:, None, None], rows[:, None], background)
    margins = predict(mixed.reshape(-1, width)).reshape(*mixed.shape[:3], -1)
    worth = np.average(margins.astype(float), axis=2, weights=weights)
    values = np.zeros((*worth.shape[1:], width))
    for members, own in zip(coalitions, worth, strict=True):
        size = members.sum()
        for feature in range(width):
            sign, others = (1, size - 1) if members[feature] else (-1, size)
            values[..., feature] += sign * own / (width * comb(width - 1, others))
    return values
