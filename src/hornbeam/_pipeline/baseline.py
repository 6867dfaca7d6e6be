"""Comparing a model's validation scores with those of a constant prediction."""

import math
from typing import Any

from hornbeam._engine import is_maximized, warn

CONSTANT_ROUNDS = 20
"""Of trees that are one leaf, whose Newton steps reach the best constant for any objective."""

_NO_SPLITS = {"gamma": 1e38, "max_depth": 1, "eta": 0.7, "min_child_weight": 0, "verbosity": 0}
# The parameters that define the loss and the metrics, or that the matrices were built for.
_KEPT = {
    *("objective", "num_class", "eval_metric", "disable_default_eval_metric", "huber_slope"),
    *("quantile_alpha", "expectile_alpha", "tweedie_variance_power", "ndcg_exp_gain"),
    *("aft_loss_distribution", "aft_loss_distribution_scale"),
    *("max_bin", "zero_as_missing", "device", "nthread", "n_jobs"),
}
_TOLERANCE = 1e-4  # Two ways to the same constant differ by less.

OVERFITTING = (
    "Try fewer rounds or -p early_stopping_rounds=10, a lower -p eta or -p max_depth, or --auto. "
    "Check too that the validation rows are like the training rows."
)
NO_SIGNAL = (
    "Check that the features can tell the target, and that the validation rows are like the "
    "training rows. More rows may help."
)


def constant_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Parameters that fit the same objective with no splits, and score it by the same metrics."""
    return {name: value for name, value in parameters.items() if name in _KEPT} | _NO_SPLITS


def warn_if_worse(scores: dict[str, float], constant: dict[str, float], advice: str) -> None:
    """Warn of each score that the constant beats. Both have names such as `valid-auc`."""
    worse = [
        f"{name} is {scores[name]:.6g} against {baseline:.6g}"
        for name, baseline in constant.items()
        if _is_worse(name.partition("-")[2], scores[name], baseline)
    ]
    if worse:
        warn(f"the model scores worse than a constant prediction: {'; '.join(worse)}. {advice}")


def _is_worse(metric: str, score: float, baseline: float) -> bool:
    if math.isclose(score, baseline, rel_tol=_TOLERANCE):
        return False
    if is_maximized(metric):
        # Ties keep the file's order, so a constant ranks a file that is sorted by label perfectly.
        return score < baseline and not math.isclose(baseline, 1)
    return score > baseline
