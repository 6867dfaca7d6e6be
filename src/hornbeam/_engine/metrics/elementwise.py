"""Metrics that are a weighted mean over rows, and over outputs."""

import math
from collections.abc import Iterable

import numpy as np

from hornbeam._engine.arrays import F32, Tensor, on_host
from hornbeam._engine.errors import HornbeamError, NotFiniteError
from hornbeam._engine.maths import row_errors as errors
from hornbeam._engine.maths.row_errors import Distance, RowMetric
from hornbeam._engine.metrics.base import MetricInput


def mean_of(scored: MetricInput, planes: Iterable[Tensor]) -> float:
    """`planes` hold weighted errors. One that is not finite gives inf or NaN."""
    device, totals = scored.device, []
    for plane in planes:
        try:
            totals.append(device.total(plane))
        except NotFiniteError:
            return (
                math.nan if device.cluster.any(not np.all(on_host(plane) > -np.inf)) else math.inf
            )
    return math.fsum(totals) / len(totals) / device.total_weight(scored.dataset)


def _by_output(scored: MetricInput, metrics: Iterable[RowMetric], labels: Iterable[F32]) -> float:
    device, weights = scored.device, scored.dataset.weights
    columns = zip(metrics, scored.predictions.T, labels, strict=False)
    return mean_of(scored, (device.errors(m, own[:, None], y, weights) for m, own, y in columns))


def _mean(scored: MetricInput, metric: RowMetric, labels: F32 | None = None) -> float:
    planes = scored.matching_labels() if labels is None else labels
    return _by_output(scored, [metric] * len(planes), planes)


def _counts(scored: MetricInput) -> F32:
    return scored.checked_labels(lambda labels: labels >= 0, "from 0 up")


def rmse(scored: MetricInput) -> float:
    return math.sqrt(_mean(scored, Distance(errors.SQUARED)))


def rmsle(scored: MetricInput) -> float:
    return math.sqrt(_mean(scored, errors.SquaredLogDistance()))


def mae(scored: MetricInput) -> float:
    return _mean(scored, Distance(errors.ABSOLUTE))


def mape(scored: MetricInput) -> float:
    return _mean(scored, Distance(errors.RELATIVE))


def mphe(scored: MetricInput) -> float:
    return _mean(scored, errors.HuberError(scored.params.huber_slope))


def poisson_nloglik(scored: MetricInput) -> float:
    return _mean(scored, errors.PoissonLogLoss(), _counts(scored))


def gamma_nloglik(scored: MetricInput) -> float:
    return _mean(scored, errors.GammaLogLoss(), _counts(scored))


def gamma_deviance(scored: MetricInput) -> float:
    return _mean(scored, errors.GammaDeviance(), _counts(scored))


def tweedie_nloglik(scored: MetricInput) -> float:
    power = scored.argument or scored.params.tweedie_variance_power
    return _mean(scored, errors.TweedieLogLoss(power), _counts(scored))


def poisson_deviance(scored: MetricInput) -> float:
    return _mean(scored, errors.TweedieDeviance(1.0), _counts(scored))


def tweedie_deviance(scored: MetricInput) -> float:
    power = scored.argument or scored.params.tweedie_variance_power
    return _mean(scored, errors.TweedieDeviance(power), _counts(scored))


def brier(scored: MetricInput) -> float:
    """The squared error of the probabilities. For several classes, it is summed over them."""
    dataset, classes = scored.dataset, scored.predictions.shape[1]
    if len(dataset.labels(scored.purpose)) == classes:
        return _mean(scored, Distance(errors.SQUARED), scored.binary_labels())
    labels = scored.class_labels()
    one_hot = dataset.derived(
        "one hot", lambda: (labels == np.arange(classes)[:, None]).astype(np.float32), classes
    )
    return classes * _mean(scored, Distance(errors.SQUARED), one_hot)


def logloss(scored: MetricInput) -> float:
    return _mean(scored, errors.BinaryLogLoss(), scored.binary_labels())


def error(scored: MetricInput) -> float:
    threshold = 0.5 if scored.argument is None else scored.argument
    return _mean(scored, errors.BinaryError(threshold), scored.binary_labels())


def _by_level(scored: MetricInput, form: int, parameter: str) -> float:
    levels, outputs = getattr(scored.params, parameter), scored.predictions.shape[1]
    if len(levels) == 1:
        return _mean(scored, Distance(form, 1 - levels[0], levels[0]))
    if len(levels) != outputs:
        raise HornbeamError(f"{scored.purpose} needs {parameter}, with a level for each output.")
    labels = [scored.dataset.label(scored.purpose)] * outputs
    return _by_output(scored, (Distance(form, 1 - level, level) for level in levels), labels)


def quantile(scored: MetricInput) -> float:
    return _by_level(scored, errors.ABSOLUTE, "quantile_alpha")


def expectile(scored: MetricInput) -> float:
    return _by_level(scored, errors.SQUARED, "expectile_alpha")


def _by_class(scored: MetricInput, metric: RowMetric) -> float:
    labels, weights = scored.class_labels(), scored.dataset.weights
    return mean_of(scored, [scored.device.errors(metric, scored.predictions, labels, weights)])


def mlogloss(scored: MetricInput) -> float:
    return _by_class(scored, errors.ClassLogLoss())


def merror(scored: MetricInput) -> float:
    return _by_class(scored, errors.ClassError(scored.predictions.shape[1]))
