"""A report on a saved model, and on a file's rows with their outcomes if it has them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hornbeam._api.dmatrix.building import set_info
from hornbeam._api.fitted import FittedModel
from hornbeam._engine import Dataset, HornbeamError, warn
from hornbeam._pipeline.scoring import model_input, reader_for
from hornbeam._report.sections import collecting_warnings, compose
from hornbeam._tabular.chunk_reader import Roles
from hornbeam._tabular.formats import Dialect, SparseTable, Table, open_table
from hornbeam._tabular.formats.cells import missing_word
from hornbeam._tabular.task import PredictionTask
from hornbeam.reporting import Report


def report_on_file(
    model: FittedModel, title: str, data: str | None, dialect: Dialect, roles: Roles
) -> Report:
    """The page, which lists any warnings about the file. `data` may be None."""
    if data is None:
        return Report(compose(model, None, title))
    notes: list[str] = []
    with collecting_warnings(notes), open_table(data, dialect) as table:
        dataset, unlabelled = _read_rows(model, table, roles)
    source = Path(data).name
    return Report(compose(model, dataset, title, source=source, unlabelled=unlabelled, notes=notes))


def _read_rows(
    model: FittedModel, table: Table | SparseTable, given: Roles
) -> tuple[Dataset, str | None]:
    """The rows, and why they have no labels if so."""
    objective, schema, reader = model.objective, model.schema, reader_for(model, given)
    for flag, task in (("group", "ranking"), ("event", "survival")):
        if flag in given.by_flag and objective.task != task and flag not in schema.roles:
            raise HornbeamError(f"--{flag} is for {task} objectives, not {objective.name}.")
    if isinstance(table, SparseTable):
        roles, unlabelled, has_queries = reader.roles, None, bool(table.queries)
    else:
        table.header.require([*given.targets, *given.by_flag.values()])
        roles, unlabelled = _with_remembered(table, reader.roles, schema.roles)
        has_queries = roles.group is not None
    if objective.task == "ranking" and not has_queries:
        unlabelled = unlabelled or "ranking needs queries. Name their column with --group COL."
    if unlabelled:
        warn(f"no scores, since {unlabelled}")
        unused = () if schema.has_names else [*roles.targets, *roles.by_flag.values()]
        roles = replace(roles, targets=(), weight=None, group=None, event=None)
        reader = replace(reader, roles=replace(roles, ignore=[*roles.ignore, *unused]))
    else:
        has_words = schema.classes is not None and schema.classes.dtype.kind in "OUS"
        reader = replace(reader, roles=roles, labels="class" if has_words else "target")
    chunk, summary = reader(table)
    summary.warn_of_gaps(table.source)
    dataset = model_input(model, chunk, summary)
    if not unlabelled:
        set_info(dataset, PredictionTask(type(objective), schema.classes).fields(chunk))
    return dataset, unlabelled


def _with_remembered(
    table: Table, given: Roles, stored: dict[str, str]
) -> tuple[Roles, str | None]:
    """The roles with the model's own that the file has, and why those are not enough if so."""
    flags = [flag for flag in ("target", "weight", "group", "event") if flag not in given.by_flag]
    remembered = {flag: stored[flag] for flag in flags if flag in stored}
    absent = {flag: name for flag, name in remembered.items() if not table.header.matches(name)}
    found: dict[str, Any] = {flag: name for flag, name in remembered.items() if flag not in absent}
    if "target" in found:
        found["targets"] = [found.pop("target")]
    roles = replace(given, **found)
    for flag, name in absent.items():
        if flag != "weight":
            return roles, f"the data has no column {name!r}. If it has another name, pass --{flag}."
    if not roles.targets:
        return roles, "the model does not say what its target is. Name it with --target COL."
    [position] = table.header.find(roles.targets[:1])
    if not any(table.text(position, missing_word(roles.missing))):
        return roles, f"the column {roles.targets[0]!r} is empty."
    if absent:
        warn(f"the data has no column {absent['weight']!r}, so its rows are not weighted.")
    return roles, None
