"""Counts of rows, for `min_samples_leaf`.

They travel as one more output, whose gradients are 0 and whose Hessians are 1. So devices, pages
and workers add them up as they do any other, and only the search knows what they are.
"""

import numpy as np

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device, Precision
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.params import Params


class RowCounter:
    """Adds the plane of row counts to the gradients."""

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        self.planes = int(params.min_samples_leaf > 1)
        self._counts = device.zeros((self.planes, 2, dataset.rows), np.float32)
        if self.planes:
            self._counts[0, 1] = dataset.weights != 0

    def with_counts(self, gradients: Tensor, precision: Precision) -> tuple[Tensor, Precision]:
        if not self.planes:
            return gradients, precision
        scales = np.concatenate([precision.search, [[1.0, 1.0]]])
        return np.concatenate([gradients, self._counts]), precision._replace(search=scales)
