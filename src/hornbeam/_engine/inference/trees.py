"""Prediction with a forest."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hornbeam._engine.arrays import (
    F32,
    FLOAT32_MAX,
    I32,
    Array,
    Tensor,
    as_ndarray,
    on_host,
    squeezed,
)
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu import new_trees
from hornbeam._engine.cpu.interventional_shap import InterventionalExplainer
from hornbeam._engine.cpu.small_batch import SMALL_BATCH_ROWS, Scorer
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, DensePage, Matrix, Sparse
from hornbeam._engine.data.pages import runs_of
from hornbeam._engine.data.reshaping import row_range, values_of
from hornbeam._engine.devices import SERIAL_CPU
from hornbeam._engine.errors import warn
from hornbeam._engine.inference.predictor import (
    ALL_ROUNDS,
    IterationRange,
    Predictor,
    interaction_matrices,
    weight_shares,
)
from hornbeam._engine.inference.validation import ABSENT, MISSING, ZEROS, InputValidator
from hornbeam._engine.kernels import shap
from hornbeam._engine.kernels.flat_forest import PreparedForest
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.model.forest import LEAF, Model, Tree, joined_nodes, trees_of
from hornbeam._engine.objectives.base import ObjectiveFunction
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.parallel import size

_SMALL_BATCH_DTYPES = frozenset(map(np.dtype, (np.float32, np.float64)))


class TreePredictor(Predictor):
    """The predictor of a forest. It keeps the flat form of the last rounds that it used."""

    runs_on_gpu = True

    def __init__(
        self, model: Model, objective: ObjectiveFunction, validator: InputValidator
    ) -> None:
        super().__init__(model, objective, validator)
        checks_zeros = model.notes.get(ZEROS) in (ABSENT, MISSING)
        self._small_batch_shape = None if checks_zeros else (model.num_features,)
        # Each of these is read once in a call, since another thread may replace it.
        self._last_forest: tuple[IterationRange, PreparedForest] | None = None
        self._last_scorer: tuple[object, object, Callable[[Array, float], F32]] | None = None

    def _trees(self, rounds: IterationRange) -> list[Tree]:
        return trees_of(self.model.rounds[slice(*rounds)])

    def _forest(self, rounds: IterationRange) -> PreparedForest:
        last = self._last_forest
        if last is None or last[0] != rounds:
            last = self._last_forest = rounds, PreparedForest(self._trees(rounds))
        return last[1]

    def check_bins(self, dataset: Dataset, rounds: IterationRange) -> None:
        if not isinstance(dataset.features, Dense | Sparse):
            _warn_of_splits_inside_bins(dataset.features.cuts, self._trees(rounds))

    def predict_small_batch(
        self, data: Any, iteration_range: IterationRange, missing: Any, as_margins: bool
    ) -> F32 | None:
        """The fast path, for a few rows of an array. A single output comes as a vector.

        It takes only input that validation would pass unchanged and in silence, so that each error
        and warning has one home. The bits are those of the general path.
        """
        if not (
            type(data) is np.ndarray
            and data.shape[1:] == self._small_batch_shape
            and len(data) <= SMALL_BATCH_ROWS
            and data.dtype in _SMALL_BATCH_DTYPES
            and data.flags.aligned
            and isinstance(missing, float)
        ):
            return None
        is_whole = iteration_range is ALL_ROUNDS
        rounds = (0, len(self.model.rounds)) if is_whole else self.resolve(iteration_range)
        link = None if as_margins else self.objective.link
        last = self._last_scorer
        if last is None or last[0] != rounds or last[1] is not link:
            if self.model.offset_columns:
                return None
            flat = self._forest(rounds).flat
            last = self._last_scorer = rounds, link, Scorer(flat, self.intercept, link).score
        values, outputs = last[2](data, missing), len(self.intercept)
        if as_margins or link:
            return values if outputs == 1 else values.reshape(-1, outputs)
        return squeezed(as_ndarray(self.objective.predict(SERIAL_CPU, values.reshape(-1, outputs))))

    def margins(self, device: Device, dataset: Dataset, rounds: IterationRange) -> Tensor:
        self.check_bins(dataset, rounds)
        return _add(device, dataset, self._forest(rounds), self.base_margins(device, dataset))

    def staged_margins(self, get_device: Callable[[], Device], dataset: Dataset) -> Iterator[F32]:
        rounds = list(self.model.rounds)
        self.check_bins(dataset, (0, len(rounds)))
        margins = self.base_margins(get_device(), dataset)
        return (
            on_host(add_trees(get_device(), dataset, list(trees), margins).copy())
            for trees in rounds
        )

    def leaves(self, device: Device, dataset: Dataset, rounds: IterationRange) -> I32:
        self.check_bins(dataset, rounds)
        return _leaves(device, dataset, self._forest(rounds))

    def contributions(
        self, device: Device, dataset: Dataset, rounds: IterationRange, *, exact: bool, pairs: bool
    ) -> F32:
        self.check_bins(dataset, rounds)
        outputs, width = self.model.outputs, (self.model.num_features or 0) + 1
        expected = on_host(self.base_margins(device, dataset)).astype(np.float64)
        out = device.zeros((dataset.rows, outputs, width), np.float32)
        pairs_shape = (dataset.rows, outputs, width, width) if pairs else (0, outputs, width, 0)
        halves = device.zeros(pairs_shape, np.float32)
        forest = self._forest(rounds)
        flat = forest.flat
        covers = shap.node_covers(flat, joined_nodes(self._trees(rounds))["cover"])
        for own, rows in _in_chunks(device, dataset):
            if exact:
                device.shap_values(flat, rows, covers, out[own], halves[own])
            else:
                device.approx_contributions(forest, rows, covers, out[own])
        values = on_host(out)
        for lane, means in enumerate(covers.means[flat.roots].T):
            expected += np.bincount(flat.outputs + lane, means, outputs)
        values[:, :, -1] = expected
        return interaction_matrices(values, on_host(halves)) if pairs else values

    def interventional_values(
        self, device: Device, dataset: Dataset, background: Dataset, rounds: IterationRange
    ) -> F32:
        self.check_bins(dataset, rounds)
        self.check_bins(background, rounds)
        forest, outputs, shares = (
            self._forest(rounds),
            self.model.outputs,
            weight_shares(background),
        )
        out = np.zeros((dataset.rows, outputs, (self.model.num_features or 0) + 1), np.float32)
        explainer = InterventionalExplainer(forest.flat, outputs)
        matrix = values_of(background.features)
        for rows, source in runs_of(dataset.features):
            explainer.add_values(device.pool, values_of(source), matrix, shares, out[rows])
        sums = _add(device, background, forest, device.zeros((len(shares), outputs), np.float32))
        expected = (shares[:, None] * on_host(sums)).sum(axis=0)
        out[:, :, -1] = on_host(self.base_margins(device, dataset)) + expected
        return out


def add_trees(device: Device, dataset: Dataset, trees: list[Tree], margins: Tensor) -> Tensor:
    """Add what some trees give each row to `margins`, in place, and return those."""
    if isinstance(margins, np.ndarray):
        source = device.features_of(dataset)
        if isinstance(source, Dense | DensePage) and new_trees.takes(source, trees):
            new_trees.add_trees(device.pool, source, trees, margins)
            return margins
    return _add(device, dataset, PreparedForest(trees), margins)


def leaves_in(device: Device, dataset: Dataset, tree: Tree) -> I32:
    """The number of each row's leaf in one tree."""
    return _leaves(device, dataset, PreparedForest([tree])).ravel()


def _add(device: Device, dataset: Dataset, forest: PreparedForest, margins: Tensor) -> Tensor:
    if len(forest.flat.roots):
        for rows, source in runs_of(device.features_of(dataset)):
            device.predict_margins(forest, source, margins[rows])
    return margins


def _leaves(device: Device, dataset: Dataset, forest: PreparedForest) -> I32:
    leaves = device.empty((dataset.rows, len(forest.flat.roots)), np.int32)
    for rows, source in runs_of(device.features_of(dataset)):
        device.predict_leaves(forest, source, leaves[rows])
    return on_host(leaves)


def _in_chunks(device: Device, dataset: Dataset) -> Iterator[tuple[slice, Matrix]]:
    """The feature values, in runs of rows that are short enough for Ctrl-C to get through."""
    features = dataset.features
    if isinstance(features, Dense):
        features = device.features_of(dataset)
    for run, source in runs_of(features):
        matrix = source if isinstance(source, Dense) else values_of(source)
        for own in interruptible_ranges(run.stop - run.start, BLOCK * size(device.pool)):
            place = slice(run.start + own.start, run.start + own.stop)
            yield place, row_range(matrix, own.start, own.stop)


def _warn_of_splits_inside_bins(cuts: Cuts, trees: list[Tree]) -> None:
    """A threshold inside a bin cannot be followed exactly once the values are gone."""
    nodes = joined_nodes(trees)
    splits = nodes[(nodes["left"] != LEAF) & (nodes["value"] > -FLOAT32_MAX)]
    splits = splits[splits["feature"] < len(cuts.lossless)]
    splits = splits[~cuts.lossless[splits["feature"]]]
    for feature in np.unique(splits["feature"]):
        # The first edge is no boundary: values below it share its bin.
        boundaries = cuts.edges[cuts.starts[feature] + 1 : cuts.starts[feature + 1]]
        thresholds = splits["value"][splits["feature"] == feature]
        if len(boundaries) and not np.isin(thresholds, boundaries).all():
            warn(
                "The model splits inside the bins of this QuantileDMatrix, so its results on it "
                "are approximate. Build it with ref= set to the training matrix, or use a DMatrix."
            )
            return
