"""`Categories`: the categories of a matrix or a model."""

from typing import Any

from hornbeam._engine import FeatureCategories, HornbeamError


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
        self, categories: FeatureCategories, names: list[str] | None, width: int, for_arrow: bool
    ) -> None:
        self._categories, self._names = categories, names
        self._width, self._for_arrow = width, for_arrow

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_levels" in state:  # Its name in the pickles of release 0.1.
            state["_categories"] = state.pop("_levels")
        vars(self).update(state)

    def empty(self) -> bool:
        """Whether no feature has categories."""
        return not self._categories

    def to_arrow(self) -> list[tuple[str, Any]]:
        """Each feature's name with its categories as an Arrow array, or None if it is numeric."""
        if not self._for_arrow:
            raise HornbeamError("to_arrow needs get_categories(export_to_arrow=True).")
        import pyarrow as pa

        names = self._names or map(str, range(self._width))
        return [
            (name, pa.array(self._categories[feature]) if feature in self._categories else None)
            for feature, name in enumerate(names)
        ]
