"""A report on a saved model, and on a file's rows with their outcomes if it has them."""

from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import HornbeamError, warn
from hornbeam._pipeline.scoring import model_input, reader_for
from hornbeam._report.inputs import check_classifier, set_fields, takes_signed_weights
from hornbeam._report.rows import GivenRows, Spectator
from hornbeam._report.sections import collecting_warnings, compose
from hornbeam._tabular.chunk import Chunk, concatenate
from hornbeam._tabular.chunk_reader import ChunkReader, ChunkSummary, Roles
from hornbeam._tabular.cuts import columns_of, lack_of_rows
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in
from hornbeam._tabular.formats.cells import missing_word
from hornbeam._tabular.samples import Data, Sample, name_of_data, names_in, parts_of
from hornbeam._tabular.sources import read_chunks
from hornbeam._tabular.task import PredictionTask
from hornbeam.reporting import Report


def report_on_file(
    model: FittedModel,
    title: str,
    data: Data | None,
    dialect: Dialect,
    roles: Roles,
    training: Data | None = None,
    training_cut: str | None = None,
) -> Report:
    """The page, which lists any warnings about the files. `data` may be None.

    `training` adds the over-training check. It is read like `data`, but with a cut of its own.
    """
    if data is None:
        return Report(compose(model, None, title))
    check_classifier(model, "--train" if training else None, roles.spectator and "--sculpting")
    notes: list[str] = []
    roles, seen = replace(roles, signed_weights=takes_signed_weights(model)), None
    with collecting_warnings(notes):
        rows = _read_rows(model, data, dialect, roles, model.schema.roles.get("flat_in"))
        if training is not None:
            targets = roles.targets if isinstance(training, str) else ()
            own = replace(roles, targets=targets, cut=training_cut, spectator=None)
            seen = _read_rows(model, training, dialect, own)
    return Report(compose(model, rows, title, training=seen, notes=notes))


def _read_rows(
    model: FittedModel, data: Data, dialect: Dialect, given: Roles, flat_in: str | None = None
) -> GivenRows:
    """The rows. Unless they have another spectator, it is `flat_in` where the files have that."""
    reader, unlabelled = None, None

    def read(sample: Sample | None, table: Table | SparseTable) -> tuple[Chunk, ChunkSummary]:
        nonlocal reader, unlabelled
        if reader is None:  # The first file shows which of the model's other columns there are.
            spectator = given.spectator or _if_present(table, flat_in)
            roles = replace(given, sample=sample, spectator=spectator)
            reader, unlabelled = _reader_for_file(model, table, roles)
        return replace(reader, roles=replace(reader.roles, sample=sample))(table)

    results = [
        result
        for name, sample in parts_of(data)
        for result in read_chunks(partial(read, sample), files_in(name), dialect)
    ]
    assert reader is not None
    name, cut = name_of_data(data), reader.roles.cut
    summary = reduce(reader.merged, (summary for _, summary in results))
    if not summary.rows:
        raise HornbeamError(f"'{name}' {lack_of_rows(cut)}.")
    summary.warn_of_gaps(name)
    chunk = concatenate([chunk for chunk, _ in results], name).grouped()
    dataset = model_input(model, chunk, summary)
    if not unlabelled:
        task = PredictionTask(type(model.objective), model.schema.classes)
        set_fields(model, dataset, task.fields(chunk))
    source = ", ".join(Path(each).name for each in names_in(data))
    if cut is not None:
        source += f", where {cut}"
    spectator = None
    if reader.roles.spectator is not None and chunk.spectators is not None:
        spectator = Spectator(reader.roles.spectator, chunk.spectators)
    return GivenRows(dataset, source, unlabelled, spectator)


def _if_present(table: Table | SparseTable, name: str | None) -> str | None:
    if name is None or isinstance(table, SparseTable):
        return None
    return name if table.with_elements([name]).header.matches(name) else None


def _reader_for_file(
    model: FittedModel, table: Table | SparseTable, given: Roles
) -> tuple[ChunkReader, str | None]:
    """A reader of the features and the outcomes, and why the table has no outcomes if so."""
    objective, schema, reader = model.objective, model.schema, reader_for(model, given)
    for flag, task in (("group", "ranking"), ("event", "survival")):
        if flag in given.by_flag and objective.task != task and flag not in schema.roles:
            raise HornbeamError(f"--{flag} is for {task} objectives, not {objective.name}.")
    if isinstance(table, SparseTable):
        roles, unlabelled, has_queries = reader.roles, None, bool(table.queries)
    else:
        table = table.with_elements([*given.by_flag.values(), schema.roles.get("weight", "")])
        table.header.require([*given.targets, *given.by_flag.values()])
        roles, unlabelled = _with_remembered(table, reader.roles, schema.roles)
        roles = _with_training_cut(table, roles, schema.roles.get("cut"))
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
    return reader, unlabelled


def _with_training_cut(table: Table, given: Roles, cut: str | None) -> Roles:
    """The roles with the cut that training applied, unless the user gave another."""
    if cut is None or given.cut is not None:
        return given
    names = columns_of(cut)
    header = table.with_elements(names).header
    if absent := [name for name in names if not header.matches(name)]:
        warn(f"the data has no column {absent[0]!r}, so training's cut is not applied: {cut}")
        return given
    return replace(given, cut=cut)


def _with_remembered(
    table: Table, given: Roles, stored: dict[str, str]
) -> tuple[Roles, str | None]:
    """The roles with the model's own that the file has, and why those are not enough if so."""
    flags = [flag for flag in ("target", "weight", "group", "event") if flag not in given.by_flag]
    if given.sample is not None:
        flags.remove("target")
    remembered = {flag: stored[flag] for flag in flags if flag in stored}
    absent = {flag: name for flag, name in remembered.items() if not table.header.matches(name)}
    found: dict[str, Any] = {flag: name for flag, name in remembered.items() if flag not in absent}
    if "target" in found:
        found["targets"] = [found.pop("target")]
    roles = replace(given, **found)
    for flag, name in absent.items():
        if flag != "weight":
            return roles, f"the data has no column {name!r}. If it has another name, pass --{flag}."
    if roles.targets:
        [position] = table.header.find(roles.targets[:1])
        if table.rows and not any(table.text(position, missing_word(roles.missing))):
            return roles, f"the column {roles.targets[0]!r} is empty."
    elif roles.sample is None and "samples" in stored:
        return roles, "the classes are not known. Give --signal and --background, or --target."
    elif roles.sample is None:
        return roles, "the model does not say what its target is. Name it with --target COL."
    if absent:
        warn(f"the data has no column {absent['weight']!r}, so its rows are not weighted.")
    return roles, None
