"""Sums over rows that come out the same in any order, because they are sums of integers.

The input is planes: a 2-D array with one quantity in each row, such as gradients and Hessians.
"""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from hornbeam._engine.arrays import F64, I64
from hornbeam._engine.maths.fixed_point import Magnitudes, magnitudes_of, rough_scales
from hornbeam._engine.runtime.cluster import Cluster

Planes = TypeVar("Planes")


class Reducer(ABC, Generic[Planes]):
    """Reductions over all workers' rows. A device supplies the three passes over its own."""

    cluster: Cluster

    @abstractmethod
    def _largest(self, planes: Planes) -> I64:
        """The bits of each plane's largest magnitude, as a float64."""

    @abstractmethod
    def _rough_sums(self, planes: Planes, largest: F64, scales: F64) -> I64:
        """For each plane: a bound on its sum of magnitudes, and its non-zeros and underflows."""

    @abstractmethod
    def _sums(self, planes: Planes, scales: F64) -> I64:
        """Each plane's sum in fixed point."""

    def measure(self, planes: Planes) -> list[Magnitudes]:
        """Each plane's magnitudes. Raises `NotFiniteError` if any value is not finite."""
        bits = self._largest(planes)
        self.cluster.max(bits)
        largest = bits.view(np.float64)
        rough = rough_scales(largest)
        totals = self._rough_sums(planes, largest, rough)
        self.cluster.sum(totals)
        return magnitudes_of(largest, rough, totals)

    def totals(self, planes: Planes) -> F64:
        """The sum of each plane."""
        scales = np.array([plane.scale for plane in self.measure(planes)])
        sums = self._sums(planes, scales)
        self.cluster.sum(sums)
        return np.asarray(sums / scales)
