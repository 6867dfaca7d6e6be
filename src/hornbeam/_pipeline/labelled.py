"""Reading a file's rows for a saved model, with their outcomes if the file has them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import F64, HornbeamError, listed, warn
from hornbeam._evaluation.rows import ModelRows, set_fields, takes_signed_weights
from hornbeam._pipeline.scoring import model_input, reader_for
from hornbeam._tabular.chunk import Chunk, concatenate
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.cuts import columns_of, lack_of_rows
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.samples import Data, Sample, name_of_data, names_in, parts_of
from hornbeam._tabular.sources import read_chunks
from hornbeam._tabular.spellings import missing_word
from hornbeam._tabular.task import PredictionTask

_FLAGS = ("target", "weight", "group", "event")


class ExtraColumns(NamedTuple):
    """An offset or an exposure for a model that records none, such as one of LightGBM's."""

    offset: Sequence[str] = ()
    exposure: str | None = None

    @property
    def names(self) -> list[str]:
        return [*self.offset] if self.exposure is None else [self.exposure]

    def checked(self, model: FittedModel) -> "ExtraColumns":
        """The same, or none if they only repeat what the model records."""
        schema = model.schema
        if self.offset and self.exposure is not None:
            raise HornbeamError("give --exposure or --offset, not both.")
        if not (schema.offset and self.names):
            return self
        if self.names != schema.offset or schema.is_exposure != (self.exposure is not None):
            own = "exposure" if schema.is_exposure else "offset"
            raise HornbeamError(
                f"the model has the {own} {listed(schema.offset)} already, so leave out "
                f"--{'offset' if self.offset else 'exposure'}."
            )
        return NO_EXTRA


NO_EXTRA = ExtraColumns()


class FileRows(NamedTuple):
    """The rows of a file, and how they were read."""

    rows: ModelRows
    reader: ChunkReader
    source: str  # The files' names, and any cut.
    unlabelled: str | None = None  # Why they have no outcomes.
    spectators: F64 | None = None


def read_labelled(
    model: FittedModel,
    data: Data,
    dialect: Dialect,
    given: Roles,
    extra: ExtraColumns = NO_EXTRA,
    flat_in: str | None = None,
) -> FileRows:
    """The rows, by the roles that the user gives and else by those that the model remembers.

    Unless they have another spectator, it is `flat_in` where the files have that.
    """
    unlabelled, extra = None, extra.checked(model)

    def make_reader(table: Table | SparseTable, sample: Sample | None) -> ChunkReader:
        nonlocal unlabelled
        spectator = given.spectator or _if_present(table, flat_in)
        is_signed = takes_signed_weights(model)
        roles = replace(given, sample=sample, spectator=spectator, signed_weights=is_signed)
        reader, unlabelled = _reader_for_file(model, table, roles, extra)
        return reader

    found, chunk = _read(model, data, dialect, make_reader, extra)
    if not unlabelled:
        task = PredictionTask(type(model.objective), model.schema.classes)
        set_fields(model, found.rows.dataset, task.fields(chunk))
    return found._replace(unlabelled=unlabelled)


def read_same_rows(
    model: FittedModel,
    data: Data,
    dialect: Dialect,
    given: Roles,
    first: FileRows,
    extra: ExtraColumns,
) -> ModelRows:
    """The rows that `read_labelled` gave as `first`, as a second model reads them."""
    ignored = [] if model.schema.has_names else [*given.ignore, *first.reader.roles.offset]
    roles = replace(first.reader.roles, ignore=ignored, missing=given.missing, spectator=None)
    reader = replace(
        _reader(model, roles, extra), labels=first.reader.labels, classes=first.reader.classes
    )
    rows = _read(model, data, dialect, lambda *_: reader, extra)[0].rows
    if rows.count != first.rows.count:
        raise HornbeamError(
            "the two models have different words for a missing target, and so keep different "
            "rows. Name the word with --missing."
        )
    return rows


def read_unlabelled(
    model: FittedModel, data: str, dialect: Dialect, first: FileRows, extra: ExtraColumns
) -> FileRows:
    """Another file, with the cut and the spellings of `first`. It needs no outcomes."""
    like, extra = first.reader.roles, extra.checked(model)
    unused = [*like.ignore, *like.targets, *like.by_flag.values()]

    def make_reader(table: Table | SparseTable, _: Sample | None) -> ChunkReader:
        ignored = [] if model.schema.has_names else [x for x in unused if _if_present(table, x)]
        roles = Roles(
            ignore=list(dict.fromkeys(ignored)),
            cut=like.cut,
            missing=like.missing,
            date_format=like.date_format,
        )
        return _reader(model, roles, extra)

    return _read(model, data, dialect, make_reader, extra)[0]


def _reader(model: FittedModel, roles: Roles, extra: ExtraColumns) -> ChunkReader:
    reader = reader_for(model, roles)
    if not extra.names:
        return reader
    return replace(reader, roles=replace(reader.roles, offset=extra.names))


def _read(
    model: FittedModel,
    data: Data,
    dialect: Dialect,
    make_reader: Callable[[Table | SparseTable, Sample | None], ChunkReader],
    extra: ExtraColumns,
) -> tuple[FileRows, Chunk]:
    reader = None

    def read(sample: Sample | None, table: Table | SparseTable) -> tuple[Chunk, ChunkSummary]:
        nonlocal reader
        if reader is None:  # The first file shows which of the model's other columns there are.
            reader = make_reader(table, sample)
        return replace(reader, roles=replace(reader.roles, sample=sample))(table)

    results = [
        result
        for name, sample in parts_of(data)
        for result in read_chunks(partial(read, sample), files_in(name), dialect)
    ]
    assert reader is not None
    name, cut = name_of_data(data), reader.roles.cut
    summary = reduce(ChunkSummary.merged, (summary for _, summary in results))
    if not summary.rows:
        raise HornbeamError(f"'{name}' {lack_of_rows(cut)}.")
    summary.require_one_reading()
    summary.warn_of_gaps(name)
    chunk = concatenate([chunk for chunk, _ in results], name).grouped()
    if extra.exposure is None:
        rows = ModelRows(model, model_input(model, chunk, summary))
    else:
        dataset = model_input(model, replace(chunk, offsets=None), summary)
        rows = ModelRows(model, dataset).with_exposure(chunk.offsets)
    source = ", ".join(Path(each).name for each in names_in(data))
    if cut is not None:
        source += f", where {cut}"
    return FileRows(rows, reader, source, spectators=chunk.spectators), chunk


def _if_present(table: Table | SparseTable, name: str | None) -> str | None:
    if name is None or isinstance(table, SparseTable):
        return None
    return name if table.with_elements([name]).header.matches(name) else None


def _reader_for_file(
    model: FittedModel, table: Table | SparseTable, given: Roles, extra: ExtraColumns
) -> tuple[ChunkReader, str | None]:
    """A reader of the features and the outcomes, and why the table has no outcomes if so."""
    objective, schema, reader = model.objective, model.schema, _reader(model, given, extra)
    for flag, task in (("group", "ranking"), ("event", "survival")):
        if flag in given.by_flag and objective.task != task and flag not in schema.roles:
            raise HornbeamError(f"--{flag} is for {task} objectives, not {objective.name}.")
    if isinstance(table, SparseTable):
        roles, unlabelled, has_queries = reader.roles, None, bool(table.queries)
    else:
        remembered = [schema.roles[flag] for flag in _FLAGS if flag in schema.roles]
        table = table.with_elements([*given.by_flag.values(), *remembered])
        table.header.require(list(dict.fromkeys([*given.targets, *given.by_flag.values()])))
        roles, unlabelled = _with_remembered(table, reader.roles, schema.roles)
        roles = with_training_cut(table, roles, schema.roles.get("cut"))
        has_queries = roles.group is not None
    if objective.task == "ranking" and not has_queries:
        unlabelled = unlabelled or "ranking needs queries. Name their column with --group COL."
    if unlabelled:
        unused = () if schema.has_names else [*roles.targets, *roles.by_flag.values()]
        roles = replace(roles, targets=(), weight=None, group=None, event=None)
        reader = replace(reader, roles=replace(roles, ignore=[*roles.ignore, *unused]))
    else:
        reader = replace(reader, roles=roles, labels="target", classes=schema.classes)
    return reader, unlabelled


def with_training_cut(table: Table, given: Roles, cut: str | None) -> Roles:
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
    flags = [flag for flag in _FLAGS if flag not in given.by_flag]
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
