"""Losses for times to an event that some rows have not reached."""

import numpy as np

from hornbeam._engine.arrays import F32, Tensor, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.survival_labels import risk_sets, time_ranges
from hornbeam._engine.maths.links import Exp
from hornbeam._engine.maths.survival import aft_distribution
from hornbeam._engine.objectives.base import LogLink, RoundContext, minimise_convex
from hornbeam._engine.params.objectives import ObjectiveParams

_LARGEST_LOG_TIME = 80.0  # Its exponential is within float32.


class Cox(LogLink):
    """Proportional hazards, with Breslow's rule for ties. A negative label is a censored time.

    As in XGBoost, a weight multiplies its row's derivatives, and plays no part in the risk sets.
    """

    name = "survival:cox"
    default_metric = "cox-nloglik"
    task = "survival"
    margin_scale = "log hazard"
    needs_host = True
    runs_on_cluster = False

    def check_labels(self, dataset: Dataset) -> None:
        dataset.label(self.name)

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        device.cluster.refuse(self.name)
        sets = risk_sets(context.dataset, self.name)
        own = as_ndarray(margins)[:, 0]
        hazards = device.link(Exp(), own.astype(np.float64) - own.max())
        at_risk = sets.sums_at_risk(hazards)
        share = hazards * np.cumsum(sets.events / at_risk)[sets.times]
        with np.errstate(over="ignore"):
            square = hazards * np.cumsum(sets.events / at_risk / at_risk)[sets.times] * hazards
        out[0, 0] = (share - sets.is_event) * context.dataset.weights
        out[0, 1] = np.fmax(share - square, 0) * context.dataset.weights

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        """1, since only ratios of hazards matter."""
        return [1.0]

    def exact_intercept(self, device: Device, dataset: Dataset, offsets: F32) -> list[float]:
        return [0.0]


class AcceleratedFailureTime(LogLink):
    """The likelihood of times that are known to lie between two bounds."""

    name = "survival:aft"
    default_metric = "aft-nloglik"
    task = "survival"
    margin_scale = "log time"
    needs_label_bounds = True
    own_params = ObjectiveParams(
        "aft_loss_param", ("aft_loss_distribution", "aft_loss_distribution_scale")
    )

    def check_labels(self, dataset: Dataset) -> None:
        time_ranges(dataset, self.name)

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        ranges, weights = time_ranges(context.dataset, self.name), context.dataset.weights
        out[0] = device.aft_terms(aft_distribution(self.params), margins.ravel(), ranges, weights)[
            1:
        ]

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        ranges, noise = time_ranges(dataset, self.name), aft_distribution(self.params)

        def slope(margin: float) -> float:
            margins = device.put(np.full(dataset.rows, margin, np.float32))
            return device.total(device.aft_terms(noise, margins, ranges, dataset.weights)[1])

        margin = minimise_convex(slope, -_LARGEST_LOG_TIME, _LARGEST_LOG_TIME)
        return self.base_score_of(device, np.array([margin], np.float32))

    def transform(self, device: Device, margins: Tensor) -> Tensor:
        """The margins themselves, since its metrics take the logarithms of times."""
        return margins

    def predict(self, device: Device, margins: Tensor) -> Tensor:
        return super().transform(device, margins)
