"""Learning to rank the rows within each group."""

import numpy as np

from hornbeam._engine.arrays import F32, F64, Tensor, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu import ranking
from hornbeam._engine.cpu.relevance import QueryGroups, binary_labels, gains_of
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.maths import random
from hornbeam._engine.maths.links import Exp, Log
from hornbeam._engine.maths.losses import TINY
from hornbeam._engine.objectives.base import ObjectiveFunction, RoundContext
from hornbeam._engine.params import DEFAULT_TOP_ROWS, Params
from hornbeam._engine.params.objectives import ObjectiveParams

_NO_BIAS = np.empty((2, 0), np.float32)


def _losses_by_position(device: Device, lists: QueryGroups, sums: F64, tracked: int) -> F64:
    """The losses of the pairs that each of the first positions should have won, then lost."""
    rows = np.flatnonzero(lists.positions < tracked)
    planes = np.zeros((2, tracked, len(lists.starts) - 1))
    planes[:, lists.positions[rows], lists.groups[rows]] = sums[rows].T[[ranking.WON, ranking.LOST]]
    return device.totals(planes.reshape(2 * tracked, planes.shape[2])).reshape(2, tracked)


class Pairwise(ObjectiveFunction):
    """The logistic loss of each pair's order within a group (RankNet)."""

    name = "rank:pairwise"
    task = "ranking"
    margin_scale = "score"
    needs_host = True
    own_params = ObjectiveParams(
        "lambdarank_param",
        (
            "lambdarank_bias_norm",
            "lambdarank_normalization",
            "lambdarank_num_pair_per_sample",
            "lambdarank_pair_method",
            "lambdarank_score_normalization",
            "lambdarank_unbiased",
            "ndcg_exp_gain",
        ),
    )
    swap_cost = ranking.PAIRWISE
    metric_family = "ndcg"

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self._samples_pairs = params.lambdarank_pair_method == "mean"
        self._count = params.lambdarank_num_pair_per_sample or (
            1 if self._samples_pairs else DEFAULT_TOP_ROWS
        )
        cutoff = "" if self._samples_pairs else f"@{self._count}"
        self.default_metric = self.metric_family + cutoff

    def check_labels(self, dataset: Dataset) -> None:
        dataset.label(self.name)
        dataset.group_weights(self.name)

    def _gains(self, device: Device, dataset: Dataset, lists: QueryGroups) -> F64:
        return np.empty(0)

    def _queries(self, device: Device, dataset: Dataset) -> ranking.Queries:
        lists, labels = QueryGroups.of(device, dataset), dataset.label(self.name)
        weights = dataset.group_weights(self.name).astype(np.float64)
        weights *= device.cluster.count(len(weights)) / device.total(weights)
        gains, by_label = self._gains(device, dataset, lists), lists.ranked(device, labels)
        return ranking.Queries(lists.starts, labels, gains, lists.discounts, weights, by_label)

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        params, dataset = self.params, context.dataset
        key = (self.name, self._samples_pairs, self._count, params.ndcg_exp_gain)
        queries = dataset.derived("queries", lambda: self._queries(device, dataset), key)
        draws = random.stream_key(params.seed, context.round_number, random.PAIRS)
        pairing = ranking.PairSettings(
            self.swap_cost,
            self._count,
            self._samples_pairs,
            params.lambdarank_normalization,
            params.lambdarank_score_normalization,
            random.skipped(draws, device.cluster.first_row * self._count),
        )
        bias = self._bias_so_far(context, len(queries.discounts))
        sums = ranking.pair_sums(device.pool, pairing, queries, as_ndarray(margins).ravel(), bias)
        out[0] = sums[:, [ranking.GRAD, ranking.HESS]].T
        if params.lambdarank_unbiased:
            losses = _losses_by_position(
                device, QueryGroups.of(device, dataset), sums, bias.shape[1]
            )
            context.position_bias = self._next_bias(device, bias, losses)

    def _bias_so_far(self, context: RoundContext, longest_group: int) -> F32:
        if not self.params.lambdarank_unbiased:
            return _NO_BIAS
        tracked = min(longest_group, DEFAULT_TOP_ROWS if self._samples_pairs else self._count)
        bias = np.ones((2, tracked), np.float32)
        if context.position_bias is not None:
            bias[:, : context.position_bias.shape[1]] = context.position_bias[:, :tracked]
        return bias

    def _next_bias(self, device: Device, bias: F32, losses: F64) -> F32:
        """The position bias: each position's loss over the first's (Hu et al., eq. 30 and 31)."""
        ratios = losses / np.maximum(losses[:, :1], TINY)
        logs = device.link(Log(), np.maximum(ratios, TINY))
        learned = device.link(Exp(), logs / (1 + self.params.lambdarank_bias_norm)) * (ratios > 0)
        return np.where(losses[:, :1] >= TINY, learned, bias).astype(np.float32)

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        """0, since only differences of scores matter."""
        return [0.0]

    def exact_intercept(self, device: Device, dataset: Dataset, offsets: F32) -> list[float]:
        return [0.0]


class Ndcg(Pairwise):
    """LambdaMART: each pair counts by what swapping it would change the NDCG."""

    name = "rank:ndcg"
    swap_cost = ranking.NDCG

    def check_labels(self, dataset: Dataset) -> None:
        super().check_labels(dataset)
        gains_of(dataset, self.params.ndcg_exp_gain, self.name)

    def _gains(self, device: Device, dataset: Dataset, lists: QueryGroups) -> F64:
        gains = gains_of(dataset, self.params.ndcg_exp_gain, self.name)
        ideal = gains[lists.ranked(device, dataset.label(self.name))]
        cutoff = dataset.rows if self._samples_pairs else self._count
        best = lists.discounted(ideal, cutoff)[lists.groups]
        return np.divide(gains, best, out=np.zeros_like(gains), where=best > 0)


class MeanAveragePrecision(Pairwise):
    """LambdaMART: each pair counts by what swapping it would change the average precision."""

    name = "rank:map"
    swap_cost = ranking.MAP
    metric_family = "map"

    def check_labels(self, dataset: Dataset) -> None:
        super().check_labels(dataset)
        binary_labels(dataset, self.name)
