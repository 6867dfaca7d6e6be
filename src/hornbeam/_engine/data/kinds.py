"""The kinds of column that XGBoost's feature types cannot tell, and how a model notes them."""

from collections.abc import Callable, Container
from typing import Any, TypeAlias

from hornbeam._engine.errors import HornbeamError

Kinds: TypeAlias = dict[int, str]
"""For some features, one of `KINDS`. The others are plain numbers or categories."""

KINDS = ("date", "time", "duration", "ordered", "empty")
KINDS_KEY = "kinds"


def write_kinds(kinds: Kinds) -> dict[str, list[int]]:
    """The features of each kind, as JSON holds them."""
    stored: dict[str, list[int]] = {}
    for feature, kind in sorted(kinds.items()):
        stored.setdefault(kind, []).append(feature)
    return stored


def read_kinds(stored: Any) -> Kinds:
    """The inverse of `write_kinds`, which checks what it reads. None stands for no kinds."""
    try:
        kinds = {feature: kind for kind, each in (stored or {}).items() for feature in each}
        if all(type(feature) is int and kind in KINDS for feature, kind in kinds.items()):
            return kinds
    except (AttributeError, TypeError):
        pass
    raise HornbeamError("The kinds of its columns are damaged, or come from a newer hornbeam.")


def merge_kinds(
    one: Kinds, other: Kinds, reordered: Container[int], label_of: Callable[[int], str]
) -> Kinds:
    """The kinds of two batches together. `reordered` features have other categories in each."""
    merged = {}
    for feature in sorted(one.keys() | other.keys()):
        found = {one.get(feature, "number"), other.get(feature, "number")}
        if len(found) > 1:
            found.discard("empty")
        if "ordered" in found and (len(found) > 1 or feature in reordered):
            continue
        if len(found) > 1:
            first, second = sorted(found)
            raise HornbeamError(
                f"Column {label_of(feature)} holds {first}s in some batches, and {second}s in "
                "others. Give it one type."
            )
        if found != {"number"}:
            merged[feature] = found.pop()
    return merged


def notes_with_kinds(notes: dict[str, Any], kinds: Kinds, is_new: bool) -> dict[str, Any]:
    """A model's notes once it trains on data of these kinds.

    A new model takes them all. One that has learned takes them only for its empty columns.
    """
    known = read_kinds(notes.get(KINDS_KEY))
    if not is_new:
        kept = {feature: kind for feature, kind in known.items() if kind != "empty"}
        kinds = {feature: kind for feature, kind in kinds.items() if feature in known} | kept
    if kinds == known:
        return notes
    others = {key: note for key, note in notes.items() if key != KINDS_KEY}
    return others | {KINDS_KEY: write_kinds(kinds)} if kinds else others
