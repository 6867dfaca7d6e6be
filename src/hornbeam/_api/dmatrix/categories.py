"""`Categories`."""

from typing import Any

from hornbeam._engine import HornbeamError, Levels


class Categories:
    """What the codes of each categorical feature stand for, as `get_categories` returns it.

    Pass it to a matrix as `feature_types`, to give that the same codes.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> categories = xgb.DMatrix(pd.DataFrame({"town": ["Ely", "York"]})).get_categories()
        >>> later = xgb.DMatrix(pd.DataFrame({"town": ["York"]}), feature_types=categories)
        >>> later.get_data().toarray().tolist()
        [[1.0]]
    """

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
