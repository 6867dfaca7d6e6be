"""Post-pruning (Chen and He, section 3.3)."""

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.nodes import NONE
from hornbeam._engine.runtime.jit import kernel


@kernel
def prune(info: Array, gamma: float) -> None:
    """From the bottom up, undo each split above two leaves that gains less than `gamma`.

    So a weak split survives when a strong one lies below it. Children come after their parents.
    """
    for node in range(len(info) - 1, -1, -1):
        left = info[node]["left"]
        is_above_leaves = left != NONE and info[left]["left"] == info[left + 1]["left"] == NONE
        if is_above_leaves and info[node]["gain"] < gamma:
            info[node]["left"] = NONE
