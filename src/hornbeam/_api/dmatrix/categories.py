"""`Categories`."""

from typing import Any

from hornbeam._engine import HornbeamError, Levels


class Categories:
    """What `get_categories` returns. Pass it as `feature_types` to use the same codes."""

    def __init__(
        self, levels: Levels, names: list[str] | None, width: int, for_arrow: bool
    ) -> None:
        self._levels, self._names, self._width, self._for_arrow = levels, names, width, for_arrow

    def empty(self) -> bool:
        """Whether no feature has categories."""
        return not self._levels

    def to_arrow(self) -> list[tuple[str, Any]]:
        """Each feature's name with its categories as an Arrow array, or None if it is numeric."""
        if not self._for_arrow:
            raise HornbeamError("to_arrow needs get_categories(export_to_arrow=True).")
        import pyarrow as pa

        names = self._names or map(str, range(self._width))
        return [
            (name, pa.array(self._levels[feature]) if feature in self._levels else None)
            for feature, name in enumerate(names)
        ]
