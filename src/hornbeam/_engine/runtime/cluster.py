"""The seam for training on several workers, each of which holds a run of the rows."""

from hornbeam._engine.arrays import I64


class Cluster:
    """Combines integers across workers, in place. Alone, there is nothing to combine.

    Workers make the same calls in the same order, and decide everything from the results, so
    they grow the same tree without exchanging it.
    """

    first_row = 0
    """The number, among all workers' rows, of this worker's first one."""

    def sum(self, values: I64) -> None:
        """Replace each element with its sum over the workers."""

    def max(self, values: I64) -> None:
        """Replace each element with its maximum over the workers."""

    def sum_selected(self, values: I64, selection: I64) -> None:
        """Like `sum`, for `values[selection]` alone."""


ALONE = Cluster()
