"""Reading the rows that a saved model is judged on, with their outcomes if the file has them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._cli.examples import Examples, Roles, read_examples, read_offsets
from hornbeam._cli.features import refuse_column_flags
from hornbeam._cli.scoring import Scorer
from hornbeam._cli.task import Task
from hornbeam._engine import HornbeamError, warn
from hornbeam._tabular.formats import SparseTable, Table
from hornbeam.core import DMatrix


class Judged(NamedTuple):
    matrix: DMatrix | None = None
    unlabelled: str | None = None  # Why it has no labels.


def read_judged(
    scorer: Scorer, table: Table | SparseTable, targets: Sequence[str], given: Roles
) -> Judged:
    """The user's flags come first, and then the columns that the model remembers."""
    objective, classes = scorer.objective, scorer.record.classes
    roles = replace(given, target=next(iter(targets), None), offset=scorer.record.offset)
    for flag, family in (("group", "rank:"), ("event", "survival:")):
        is_used = objective.startswith(family) or flag in scorer.record.roles
        if flag in roles.columns and not is_used:
            raise HornbeamError(f"--{flag} is for {family} objectives, not {objective}.")
    if isinstance(table, SparseTable):
        refuse_column_flags(table, **roles.columns)
        has_queries, unlabelled, others = bool(table.queries), None, []
    else:
        table.header.require([*targets, *roles.columns.values()])
        roles, unlabelled = _completed(table, roles, scorer)
        has_queries, others = roles.group is not None, [*targets, *roles.columns.values()]
    if objective.startswith("rank:") and not has_queries:
        unlabelled = unlabelled or "ranking needs queries. Name their column with --group COL."
    # A weight or a query may be a feature too, where the model knows its features by name.
    ignore = [*roles.ignore, *(() if scorer.features.names else others)]
    values, names = scorer.inputs(scorer.features.read(table, roles.date_format, ignore))
    if unlabelled:
        warn(f"no scores, since {unlabelled}")
        offsets = read_offsets(table, roles.offset)
        return Judged(DMatrix(values, base_margin=offsets, feature_names=names), unlabelled)
    if len(targets) > 1 and isinstance(table, Table):
        examples = _with_several(table, values, targets, roles, scorer.features.missing)
    else:
        mixed = classes is not None and classes.dtype.kind in "OUS"
        examples = read_examples(table, values, scorer.features, roles, mixed)
    return Judged(examples.matrix(Task(objective, classes), replace(scorer.features, names=names)))


def _completed(table: Table, given: Roles, scorer: Scorer) -> tuple[Roles, str | None]:
    """With the remembered columns that the file has, and why those are not enough, if so."""
    remembered = {
        flag: name
        for flag in ("target", "weight", "group", "event")
        if flag not in given.columns and (name := scorer.record.roles.get(flag))
    }
    found: dict[str, Any] = {
        flag: name for flag, name in remembered.items() if table.header.matches(name)
    }
    roles = replace(given, **found)
    for flag, name in remembered.items():
        if flag not in found and flag != "weight":
            return roles, f"the data has no column {name!r}. If it has another name, pass --{flag}."
    if roles.target is None:
        return roles, "the model does not say what its target is. Name it with --target COL."
    [column] = table.header.find([roles.target])
    if not any(table.text(column, scorer.features.missing)):
        return roles, f"the column {roles.target!r} is empty."
    if "weight" in remembered and "weight" not in found:
        warn(f"the data has no column {remembered['weight']!r}, so its rows are not weighted.")
    return roles, None


def _with_several(
    table: Table, values: Any, targets: Sequence[str], roles: Roles, missing: str | None
) -> Examples:
    labels = [table.labels(column, missing) for column in table.header.find(targets)]
    for name, each in zip(targets, labels, strict=True):
        if each.dtype == object:
            raise HornbeamError(f"several targets must all be numbers, but {name!r} holds text.")
    weights = table.numbers(table.header.find([roles.weight]))[:, 0] if roles.weight else None
    offsets = read_offsets(table, roles.offset)
    examples = Examples(table.source, values, np.column_stack(labels), weights, offsets=offsets)
    is_whole = ~np.isnan(examples.labels).any(axis=1)
    if lost := np.count_nonzero(~is_whole):
        warn(f"left out {lost:,} row(s) in which a target is missing.")
    return examples.rows(is_whole)
