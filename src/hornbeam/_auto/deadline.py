"""The time limit of a fit, divided among its stages."""

import time


class Deadline:
    """A moment at which work must stop, which remembers whether it ever stopped any."""

    def __init__(self, seconds: float, parent: "Deadline | None" = None) -> None:
        self._moment = time.monotonic() + seconds
        self._parent = parent
        self.was_enforced = False

    def portion(self, share: float) -> "Deadline":
        """An earlier deadline for one stage, which gets that share of the time that is left."""
        return Deadline(share * (self._moment - time.monotonic()), self)

    def has_passed(self) -> bool:
        """Whether time is up. Ask only while work remains, since True sets `was_enforced`."""
        if time.monotonic() < self._moment:
            return False
        deadline: Deadline | None = self
        while deadline is not None:
            deadline.was_enforced = True
            deadline = deadline._parent
        return True
