"""Reading labelled rows a piece at a time, and what all the pieces show together."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._cli.columns import Kinds
from hornbeam._cli.examples import Examples, Roles, read_examples
from hornbeam._cli.features import Features, filled_columns
from hornbeam._cli.task import wants_classes
from hornbeam._engine import Array, HornbeamError, Mask
from hornbeam._tabular.formats import SparseTable, Table
from hornbeam._tabular.labels import class_names

_KEPT_NUMBERS = 1000  # At each end of a numeric target. So many show that it has no classes.


class Summary(NamedTuple):
    """Of some pieces. It holds no rows, so it may come from a worker."""

    features: Features
    is_uniform: bool  # Whether every piece read its features as `features` would.
    filled: Mask  # Which features have any value.
    distinct: Array  # The target's values.
    counts: Array
    labelled: int
    rows: int
    objective: str | None


@dataclass(frozen=True)
class Reader:
    roles: Roles
    objective: str | None
    has_classes: bool  # Whether the user has said that the target does.
    features: Features | None = None  # Until they are known, each piece finds its own.

    def __call__(self, table: Table | SparseTable) -> tuple[Examples, Summary]:
        roles, features = self.roles, self.features
        if features is None:
            left_out, flags = roles.not_features(table), (roles.missing, roles.date_format)
            features, values = Features.of(table, left_out, *flags, roles.categories)
        elif isinstance(table, SparseTable) != features.libsvm:
            raise _other_format(table.source)
        else:
            values = features.read(table, None)
        examples = read_examples(table, values, features, roles, self.has_classes)
        target = self._trimmed(*np.unique(examples.labels, return_counts=True))
        sizes, objective = (len(examples.labels), table.rows), examples.objective(self.objective)
        return examples, Summary(features, True, filled_columns(values), *target, *sizes, objective)

    def merged(self, one: Summary, other: Summary, source: str) -> Summary:
        """`source` is the file of the later piece."""
        features = _merged_features(one, other, source)
        labels = [each.distinct for each in (one, other) if each.labelled] or [one.distinct]
        if len({each.dtype for each in labels}) > 1:
            if not self.has_classes:
                raise HornbeamError(
                    f"the target is numbers in some rows and text in others, up to '{source}'. "
                    "If these are the names of classes, pass -p objective=multi:softprob."
                )
            labels = [np.array(class_names(each), object) for each in labels]
        distinct, places = np.unique(np.concatenate(labels), return_inverse=True)
        counts = np.bincount(places, np.concatenate([one.counts, other.counts]))
        return Summary(
            features,
            one.is_uniform and other.is_uniform and _reads_alike(one.features, other.features),
            one.filled | other.filled,
            *self._trimmed(distinct, counts),
            one.labelled + other.labelled,
            one.rows + other.rows,
            one.objective,
        )

    def _trimmed(self, distinct: Array, counts: Array) -> tuple[Array, Array]:
        if distinct.dtype == object or self.has_classes:
            return distinct, counts
        middle = slice(_KEPT_NUMBERS, -_KEPT_NUMBERS)
        return np.delete(distinct, middle), np.delete(counts, middle)


def reader_for(roles: Roles, parameters: dict[str, Any]) -> Reader:
    objective = parameters.get("objective")
    return Reader(roles, objective, wants_classes(objective) or "num_class" in parameters)


def _other_format(source: str) -> HornbeamError:
    return HornbeamError(f"the files must all be libsvm files, or all tables, unlike '{source}'.")


def _reads_alike(one: Features, other: Features) -> bool:
    return (one.names, one.kinds) == (other.names, other.kinds)


def _merged_features(one: Summary, other: Summary, source: str) -> Features:
    ours, theirs = one.features, other.features
    if ours.libsvm != theirs.libsvm:
        raise _other_format(source)
    if ours.names != theirs.names:
        raise HornbeamError(
            f"'{source}' has other columns than the files before it, or has them in another "
            "order. Leave out any that only some have with --ignore."
        )
    dates = theirs.kinds.dates | ours.kinds.dates
    named = (ours.kinds.named | theirs.kinds.named) - dates.keys()
    for each in (one, other):
        kinds = each.features.kinds
        for feature in named - kinds.named - kinds.numbered:
            if each.filled[feature]:
                raise HornbeamError(
                    f"column {(ours.names or [])[feature]!r} is numbers in some rows and text in "
                    f"others, up to '{source}'. To use it as text, pass --category COL. If a word "
                    "means 'no value', pass --missing."
                )
    numbered = (ours.kinds.numbered | theirs.kinds.numbered) - named
    return replace(ours, width=max(ours.width, theirs.width), kinds=Kinds(named, numbered, dates))
