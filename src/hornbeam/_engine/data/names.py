"""Checks on the names and types of features."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hornbeam._engine.errors import HornbeamError, listed

_FEATURE_TYPES = ("int", "float", "i", "q", "c")


def require_unique(names: Sequence[str]) -> None:
    """Raise if a name comes twice."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise HornbeamError(f"Feature names must be unique, but these are duplicates: {repeated}.")


def _strings(given: Iterable[str], what: str, width: int | None) -> list[str]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{what} must be a list of strings, not {given!r}.")
    items = list(given)
    if not all(isinstance(item, str) for item in items):
        raise HornbeamError(f"{what} must all be strings.")
    if width is not None and len(items) != width:
        raise HornbeamError(f"{what} has {len(items):,} entries for {width:,} features.")
    return [str(item) for item in items]


def read_feature_names(given: Iterable[str] | None, width: int | None) -> list[str] | None:
    """Check the user's names, and their number if `width` is known."""
    if given is None:
        return None
    names = _strings(given, "feature_names", width)
    require_unique(names)
    return names


def read_feature_types(given: Iterable[str] | None, width: int | None) -> list[str] | None:
    """Check the user's types. A single one applies to every feature."""
    if given is None:
        return None
    if isinstance(given, str) and width is not None:
        given = [given] * width
    types = _strings(given, "feature_types", width)
    if unknown := sorted(set(types) - set(_FEATURE_TYPES)):
        raise HornbeamError(f"feature_types must be among {_FEATURE_TYPES}, not {unknown}.")
    return types


def require_same_names(expected: list[str] | None, given: list[str] | None) -> None:
    """Check the data's names against a model's. A model without names takes any."""
    if expected is None or given == expected:
        return
    if given is None:
        cause = "the model has names and the data has none. Pass feature_names= to the DMatrix"
    elif set(given) == set(expected):
        cause = f"the columns are in another order than the model's, {listed(expected)}"
    else:
        known, present = set(expected), set(given)
        lacking = [name for name in expected if name not in present]
        extra = [name for name in given if name not in known]
        parts = [f"the data lacks {listed(lacking)}"] if lacking else []
        cause = ", and ".join(
            parts + ([f"the model does not know {listed(extra)}"] if extra else [])
        )
    raise HornbeamError(f"feature_names mismatch: {cause}.")
