"""Metrics for times to an event."""

import math

import numpy as np

from hornbeam._engine.arrays import as_ndarray
from hornbeam._engine.data.survival_labels import risk_sets, time_ranges
from hornbeam._engine.maths.links import Exp, Log
from hornbeam._engine.maths.survival import aft_distribution
from hornbeam._engine.metrics.base import MetricInput
from hornbeam._engine.metrics.elementwise import mean_of


def cox_nloglik(scored: MetricInput) -> float:
    """For each event. As in XGBoost, weights play no part."""
    scored.device.cluster.refuse(scored.purpose)
    device, sets = scored.device, risk_sets(scored.dataset, scored.purpose)
    hazards = as_ndarray(scored.only_prediction()).astype(np.float64)
    if not (
        np.isfinite(hazards).all() and (hazards[sets.is_event] > 0).all() and hazards.min() >= 0
    ):
        return math.nan
    odds = sets.sums_at_risk(hazards)[sets.times[sets.is_event]] / hazards[sets.is_event]
    return device.total(device.link(Log(), odds)) / len(odds)


def aft_nloglik(scored: MetricInput) -> float:
    ranges, noise = time_ranges(scored.dataset, scored.purpose), aft_distribution(scored.params)
    terms = scored.device.aft_terms(noise, scored.only_prediction(), ranges, scored.dataset.weights)
    return mean_of(scored, terms[:1])


def interval_accuracy(scored: MetricInput) -> float:
    lower, upper = time_ranges(scored.dataset, scored.purpose)
    times = scored.device.link(Exp(), as_ndarray(scored.only_prediction()).astype(np.float64))
    return mean_of(scored, [((lower <= times) & (times <= upper)) * scored.dataset.weights])
