"""What the engine asks of a device: Protocols that `cpu` and `cuda` both implement.

The layers above reach rows only through these. What runs where:

| Work                                                          | device="cpu" | device="cuda"  |
| ------------------------------------------------------------- | ------------ | -------------- |
| Dense binning, row-wise gradients and metrics, row sampling   | CPU          | GPU            |
| Histograms, split search, partitioning, prediction, SHAP      | CPU          | GPU            |
| SHAP values against background rows                           | CPU          | CPU            |
| A frontier that `queued_steps` takes                          | CPU          | GPU            |
| Any other frontier, quantiles from a sketch, sparse binning   | CPU          | CPU            |
| Ranking, small batches, and whatever declares `needs_host`    | CPU          | CPU            |
| Everything in `_CPU_ONLY`                                     | CPU          | refused        |
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Mask, SameTensor, Tensor
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, Matrix, Page, Sparse
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.kernels.flat_forest import FlatForest, PreparedForest
from hornbeam._engine.kernels.growth import GrowthLimits
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.kernels.shap import NodeCovers
from hornbeam._engine.kernels.sketch import CutRequest, Sketch, Survey
from hornbeam._engine.maths.fixed_point import Magnitudes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.maths.links import Link
from hornbeam._engine.maths.losses import Loss
from hornbeam._engine.maths.row_errors import RowMetric
from hornbeam._engine.maths.survival import AftDistribution
from hornbeam._engine.params import DEFAULT_MAX_BIN, Params
from hornbeam._engine.runtime.binding import Step
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.parallel import ThreadPool

T = TypeVar("T")


class RowSample(NamedTuple):
    """Which rows grow a tree: those whose draw under `key` is below their probability."""

    key: int
    probabilities: Tensor  # One for each of this worker's rows, or one for all.
    is_partial: bool


class Precision(NamedTuple):
    """How one tree's gradients become integers. Scales are (outputs, 2) powers of two."""

    is_packed: bool
    search: F64  # For histograms.
    wide: F64  # For leaves; the same as `search` unless that is packed.


class Capacity(NamedTuple):
    """What a grower's buffers must hold."""

    outputs: int  # Of the gradients that choose splits, with any plane that counts rows.
    leaves: int
    batch_nodes: int
    may_copy_rows: bool = True  # Not those of a page on disk.


class GrowingTree(NamedTuple):
    """What a device's rows read and write while one tree grows. Sums cover this worker's rows."""

    gradients: Tensor  # (planes, 2, rows): those that choose the splits.
    precision: Precision
    rules: SplitRules
    sample: RowSample
    features: U32
    allowed: Mask  # Which of them each node of a batch may use, or one row for all nodes.
    nodes: Nodes
    histograms: Tensor  # (places, planes, 2 * slots)
    root_sums: I64  # (planes, 2)

    leaf_gradients: Tensor  # (outputs, 2, rows): those that fit the leaves.
    leaf_scales: F64
    leaves: I32  # The complete tree's leaves, as nodes. These three have room to spare.
    leaf_sums: I64  # (leaves, outputs, 2)
    leaf_values: F32  # (leaves, outputs)
    margins: Tensor
    output: int  # The first column of `margins` that the tree adds to.


class RowSteps(NamedTuple):
    """A device's part in growing a tree. Each step takes a range of nodes."""

    start_tree: Step
    """Quantise the gradients, put the rows in the root, and write the sampled rows' sums."""

    build_histograms: Sequence[Step]
    """Give a batch's nodes their rows, and build the histograms marked `from_rows`."""

    find_splits: Step
    """Subtract the histograms that were not built, and record each open node's best split."""

    sum_leaves: Step
    """For a complete tree of that many nodes, write each leaf's sums over its sampled rows."""

    add_to_margins: Step
    """Likewise, add each leaf's values to its rows' margins."""


class LeafFit(NamedTuple):
    """How a complete tree's leaves get their values."""

    rules: SplitRules
    eta: float
    has_own_sums: bool  # Whether they sum `leaf_gradients`, or keep the sums of the search.


class QueuedSteps(NamedTuple):
    """A whole tree's steps, with its frontier on the device. None of them waits for the device.

    So they cannot know a level's nodes, and go by those that a full tree would have there.
    The rows of `allowed` are for those nodes too.
    """

    start: Sequence[Step]
    each_level: Sequence[Step]
    finish: Sequence[Step]

    fetch: Callable[[], int]
    """Wait for the tree, write its `nodes` and any `leaf_sums`, and return its number of nodes."""


class TrainingRows(Protocol):
    """The binned training rows, and which node each is in. They serve one tree at a time."""

    def steps(self, tree: GrowingTree) -> RowSteps:
        """The steps that work on this tree's arrays. They may be run again for later trees."""

    def queued_steps(
        self, tree: GrowingTree, limits: GrowthLimits, fit: LeafFit
    ) -> QueuedSteps | None:
        """The steps of a depth-wise tree that needs nothing of the host, if the device has such.

        `tree.nodes` must have room for every node that the limits allow.
        """
        return None


class Device(Protocol):
    """The CPU or one GPU. Whatever it sums, it sums over all of the cluster's workers.

    Margins and predictions are rows by outputs. Planes are 2-D, with one quantity in each row.
    """

    pool: ThreadPool
    cluster: Cluster

    def local(self) -> "Device":
        """The same device outside its cluster, whose sums cover this worker's rows alone."""

    # Memory

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Tensor: ...

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Tensor: ...

    def put(self, values: T) -> T:
        """The values on this device. They are copied only if they are elsewhere."""

    def put_cached(self, values: T) -> T:
        """Like `put`, for values that never change, so that one copy serves every call."""

    # Reductions

    def measure(self, planes: Tensor) -> list[Magnitudes]:
        """Each plane's magnitudes. Raises `NotFiniteError` if a value is not finite."""

    def totals(self, planes: Tensor) -> F64:
        """Each plane's sum. Raises `NotFiniteError` if a value is not finite."""

    def total(self, values: Tensor) -> float:
        return float(self.totals(values[None])[0])

    def total_weight(self, dataset: Dataset) -> float:
        return dataset.derived("total weight", lambda: self.total(self.put_cached(dataset.weights)))

    def count_rows(self, dataset: Dataset) -> int:
        count = np.array([dataset.rows], np.int64)
        self.cluster.sum(count)
        return int(count[0])

    def sums_by_group(self, planes: F32, scales: F64, groups: I32, count: int) -> I64:
        """Each plane's fixed-point sum over the rows of each group: (count, planes)."""

    def sum_histograms(self, histograms: Tensor, built: I64) -> None:
        """All-reduce the histograms at the places `built`."""

    # Row by row

    def gradients(
        self, loss: Loss, margins: Tensor, labels: F32, weights: F32, out: Tensor
    ) -> None:
        """Fill the two planes of `out` with one output's weighted gradients and Hessians."""

    def softmax_gradients(
        self, probabilities: Tensor, labels: F32, weights: F32, out: Tensor
    ) -> None:
        """Fill `out`, which is (classes, 2, rows), with weighted gradients and Hessians."""

    def aft_terms(
        self, noise: AftDistribution, margins: Tensor, ranges: F32, weights: F32
    ) -> Tensor:
        """Three planes: each row's weighted AFT loss, gradient and Hessian."""

    def errors(self, metric: RowMetric, predictions: Tensor, labels: F32, weights: F32) -> Tensor:
        """Each row's weighted error, from its one prediction or its one for each class."""

    def link(self, link: Link, values: SameTensor) -> SameTensor:
        """Apply a function to each element of a contiguous array, in place."""

    def softmax(self, margins: SameTensor) -> SameTensor:
        """Turn each row into probabilities, in place."""

    def sort_rows(self, values: SameTensor) -> SameTensor:
        """Sort each row, in place."""

    def argmax(self, values: Tensor) -> Tensor:
        """The index of each row's highest value, as one column of float32."""

    # Features

    def features_of(self, dataset: Dataset) -> Matrix | Page | Pages:
        """The dataset's features on this device, unless they are on disk."""

    def bin(
        self, dataset: Dataset, weights: F32, max_bin: int, reference: Cuts | None = None
    ) -> Page:
        """Bin a dataset by its own quantiles under these weights, or by those of a reference."""

    def page_of(
        self, dataset: Dataset, max_bin: int | None, reference: Cuts | None = None
    ) -> Page | Pages:
        """The dataset in bins, which it keeps for the next call."""
        if isinstance(dataset.features, Dense | Sparse):
            bins = dataset.max_bin = max_bin or DEFAULT_MAX_BIN
            weights = dataset.weights
            return dataset.derived(
                "page", lambda: self.bin(dataset, weights, bins, reference), bins
            )
        if max_bin not in (None, dataset.max_bin):
            raise HornbeamError(
                f"max_bin is {max_bin}, but the QuantileDMatrix was binned with "
                f"max_bin={dataset.max_bin}. Give both the same value."
            )
        return dataset.features

    def training_rows(self, page: Page, capacity: Capacity) -> TrainingRows: ...

    def trees_at_once(self, page: Page | Pages, trees: int, leaves: int) -> int:
        """How many of a round's trees to grow side by side, each on one of the CPU's threads."""
        return 1

    # Prediction

    def predict_margins(self, forest: PreparedForest, source: Matrix | Page, out: Tensor) -> None:
        """Add each row's leaf values to `out`, which is rows by outputs."""

    def predict_leaves(self, forest: PreparedForest, source: Matrix | Page, out: Tensor) -> None:
        """Write each row's leaf numbers to `out`, which is rows by trees."""

    def approx_contributions(
        self, forest: PreparedForest, source: Matrix, covers: NodeCovers, out: Tensor
    ) -> None:
        """Add Saabas's contributions to `out`, which is (rows, outputs, features + 1)."""

    def shap_values(
        self, forest: FlatForest, source: Matrix, covers: NodeCovers, out: Tensor, pairs: Tensor
    ) -> None:
        """Add SHAP values to `out`, which is (rows, outputs, features + 1).

        Unless `pairs` has no rows, add interactions below the diagonal of each of its squares too.
        """


class HostDevice(Device, Protocol):
    """The CPU, as a GPU sees it: it does the work that has no GPU kernel."""

    def local(self) -> "HostDevice": ...

    def cuts_from_sketch(
        self,
        sketch: Callable[[CutRequest], Sketch],
        surveyed: Survey,
        weights: F32,
        max_bin: int,
        like: Cuts | Mask,
    ) -> Cuts:
        """Choose the cuts for rows that another device holds and sketches.

        `like` is a reference to borrow cuts from, or else says which features are categorical.
        """


_CPU_ONLY: dict[str, Callable[[Params, Dataset], bool]] = {
    "tree_method='exact'": lambda params, _: params.tree_method == "exact",
    "booster='gblinear'": lambda params, _: params.booster == "gblinear",
    "process_type='update'": lambda params, _: params.process_type == "update",
    "Training from disk": lambda _, dataset: isinstance(dataset.features, Pages),
}


def require_device_support(params: Params, dataset: Dataset) -> None:
    """Raise if training asks a GPU for something that only the CPU does."""
    if params.device == "cpu":
        return
    for feature, is_used in _CPU_ONLY.items():
        if is_used(params, dataset):
            raise HornbeamError(f"{feature} does not run on a GPU. Use device='cpu'.")
