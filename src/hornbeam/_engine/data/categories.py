"""Categories: what each code of a feature stands for, and translating between two such lists."""

import unicodedata
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.errors import HornbeamError, listed

FeatureCategories: TypeAlias = dict[int, Array]
"""For each categorical feature, its categories in the order of their codes: integers or text."""

MOST_CATEGORIES = 2**24  # Codes are held in float32.

PADDING = " \t\n\u00a0\u202f\u3000"

_TRIMMED = PADDING + "\0"  # Exports of fixed width pad with NUL, which SQL cannot spell.
_CODES: dict[int, dict[Any, int]] = {}  # By the identity of an array, which is never changed.


def as_categories(values: Any, column: str) -> Array:
    """Distinct values as integers or else as text, the two types that a model file holds."""
    if len(values) > MOST_CATEGORIES:
        raise HornbeamError(f"Column {column!r} has over {MOST_CATEGORIES:,} categories.")
    array = np.asarray(values, object if isinstance(values, list) else None)
    if array.dtype.kind in "iu":
        return array.astype(array.dtype.newbyteorder("="))
    items = list(values)
    if items and all(map(_is_whole, items)):
        return np.array(items, np.int64)
    texts = [str(item) for item in items]
    if len(set(texts)) < len(texts):
        raise HornbeamError(f"Column {column!r} has categories that read alike, such as 1 and '1'.")
    return np.array(texts, object)


def _is_whole(item: object) -> bool:
    """Whether it is an integer, or a whole float, as pandas makes where one is missing."""
    is_number = isinstance(item, int | float | np.number) and not isinstance(item, bool)
    return is_number and abs(item) < 2**63 and item == int(item)  # type: ignore[arg-type,call-overload]


def are_same(one: Array, other: Array) -> bool:
    """Whether two lists of categories are equal. That costs nothing where they are one object."""
    return one is other or np.array_equal(one, other)


def union(lists: Sequence[Array], column: str) -> Array:
    """Merge lists of categories: their sorted union, unless all are equal."""
    if all(np.array_equal(each, lists[0]) for each in lists):
        return lists[0]
    filled = [each for each in lists if len(each)]
    for each in filled:
        _require_same_kind(each, filled[0], column)
    # Through Python's integers, since NumPy joins signed and unsigned 64-bit ones as floats.
    is_mixed = np.result_type(*filled).kind == "f"
    joined = np.unique(np.concatenate(filled, dtype=object if is_mixed else None))
    return as_categories(joined, column) if is_mixed else joined


def normalised(text: str) -> str:
    """The text trimmed, in Unicode's composed form, and with plain spaces for no-break ones."""
    text = text.strip(_TRIMMED)
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def category_codes(categories: Array) -> dict[Any, int]:
    """Each category's code, also under its `normalised` text if no other has that.

    The dict is kept as long as the array, since every batch asks for it.
    """
    codes = _CODES.get(id(categories))
    if codes is None:
        codes = {category: code for code, category in enumerate(categories.tolist())}
        if categories.dtype == object:
            texts = list(map(normalised, categories))
            counts = Counter(texts)
            codes |= {text: code for code, text in enumerate(texts) if counts[text] == 1}
        _CODES[id(categories)] = codes
        weakref.finalize(categories, _CODES.pop, id(categories), None)
    return codes


def keeps_order(given: Array, wanted: Array) -> bool:
    """Whether the categories that both lists have come in the same order in each."""
    codes = category_codes(wanted)
    shared = [codes[category] for category in given.tolist() if category in codes]
    return shared == sorted(shared)


def _require_same_kind(given: Array, wanted: Array, column: str) -> None:
    if len(given) and len(wanted) and (given.dtype == object) != (wanted.dtype == object):
        raise HornbeamError(
            f"The categories of column {column} have changed type: from "
            f"{listed(wanted.tolist(), 3)} to {listed(given.tolist(), 3)}. Convert them back."
        )


def recode(codes: F32, given: Array, wanted: Array, column: str) -> tuple[F32, list[Any]]:
    """Translate codes for `given` into codes for `wanted`, and list the categories it lacks.

    A file's cells are `normalised` and a frame's are not, so either text finds the other.
    """
    places = category_codes(wanted)
    if given.dtype != object and wanted.dtype == object:  # Perhaps the whole ones of some floats.
        spelled = [str(float(category)) for category in given.tolist()]
        given = given if places.keys().isdisjoint(spelled) else np.array(spelled, object)
    _require_same_kind(given, wanted, column)
    keys = given.tolist()
    if given.dtype == object:
        keys = [text if text in places else normalised(text) for text in keys]
    table = np.array([*(places.get(key, np.nan) for key in keys), np.nan], np.float32)
    indices = np.nan_to_num(codes, nan=len(given)).astype(np.intp)
    recoded = table[indices]
    lost = np.unique(indices[np.isnan(recoded) & (indices < len(given))])
    return recoded, given[lost].tolist()
