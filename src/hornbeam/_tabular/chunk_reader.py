"""Reading a table's rows as a `Chunk`, by the roles of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from hornbeam._engine import Array, HornbeamError, Mask, listed, warn
from hornbeam._tabular import diagnostics
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.chunk_summary import ChunkSummary, TargetCounts
from hornbeam._tabular.cuts import with_cut
from hornbeam._tabular.file_columns import FileColumns, mixed_formats_error
from hornbeam._tabular.formats import ColumnType, SparseTable, Table, TypedColumn
from hornbeam._tabular.labels import class_names
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.samples import Sample
from hornbeam._tabular.spellings import category_aliases, missing_word

_NEGATIVE_WEIGHTS = "If that is meant, as by an event generator, pass -p negative_weights=reweight."


@dataclass(frozen=True)
class ChunkReader:
    """The one way from a table to rows, for training, validation, scoring and `read_table`."""

    roles: Roles
    columns: FileColumns | None = None  # Until they are known, each chunk finds its own.
    labels: Literal["target", "class", "text"] | None = None  # The type, if a target is needed.
    classes: Array | None = None  # Those of a model, which any text in the target must spell.
    partition_keys: Sequence[str] = ()  # The columns that the files' paths hold.
    has_other_files: bool = False

    def __call__(self, table: Table | SparseTable) -> tuple[Chunk, ChunkSummary]:
        selected, empty = np.ones(table.rows, np.bool_), frozenset[str]()
        if isinstance(table, SparseTable):
            chunk, columns = self._read_libsvm(table)
        else:
            table = self.select(table)
            selected = selected if table.selected is None else table.selected
            chunk, columns, empty = self._read_table(table)
        if self.roles.sample is not None:
            chunk = _as_sample(chunk, self.roles.sample, selected)
        if self.labels:
            chunk = _labelled_rows(chunk, self.roles.signed_weights)
        elif not selected.all():
            chunk = chunk.take(selected)
        targets = chunk.labels if self.labels and chunk.labels is not None else np.zeros(0)
        shown, rivals = columns.readings()
        return chunk, ChunkSummary(
            source=table.source,
            columns=columns,
            empty=empty,
            rows=int(selected.sum()),
            failed=int((~selected).sum()),
            kept=chunk.rows,
            fields=frozenset(chunk.arrays()),
            target=TargetCounts.of(targets, None, self.labels == "class"),
            offsets=self._largest_offsets(table, chunk),
            shown=shown,
            rivals=rivals,
        )

    def select(self, table: Table) -> Table:
        """The table with the rows that pass the cut as its selection."""
        known = {} if self.columns is None else self.columns.date_formats
        return with_cut(table, self.roles.cut, lambda name: known.get(name, self.roles.date_format))

    def _largest_offsets(self, table: Table | SparseTable, chunk: Chunk) -> dict[str, float]:
        if chunk.offsets is None or isinstance(table, SparseTable):
            return {}
        header = table.with_elements(self.roles.offset).header
        names = [header.names[index] for index in header.find(self.roles.offset)]
        return dict(zip(names, abs(chunk.offsets).max(axis=0, initial=0).tolist(), strict=True))

    def _read_libsvm(self, table: SparseTable) -> tuple[Chunk, FileColumns]:
        roles, columns = self.roles, self.columns
        flags: dict[str, object] = {roles.offset_role: roles.offset, "category": roles.categories}
        flags |= {"ignore": roles.ignore, "date-format": roles.date_format}
        flags |= {"feature": roles.features, "cut": roles.cut, "signal": roles.sample}
        flags |= {"sculpting": roles.spectator}
        if given := [*roles.by_flag, *(flag for flag, value in flags.items() if value)]:
            raise HornbeamError(
                f"--{given[0]} is for named columns, but '{table.source}' is a libsvm file: its "
                "label comes first, and all the rest are numbers."
            )
        if columns is None:
            columns = FileColumns(None, [ColumnType("number")] * table.matrix.shape[1], True)
        columns.check_indices(table)
        features = table.numbers(roles.missing, columns.width)
        queries = np.array(table.queries) if table.queries else None
        return Chunk(table.source, features, table.labels, table.weights, queries), columns

    def _read_table(self, table: Table) -> tuple[Chunk, FileColumns, frozenset[str]]:
        import pandas as pd

        others = self._other_columns(table)
        other_names = [name for _, name, _ in others]
        named = self.roles.features if self.columns is None else self.columns.names or ()
        table = table.with_elements(
            [*self.partition_keys, *named, *other_names, *self.roles.ignore]
        )
        columns = self.columns or self._discover(table, other_names)
        positions = columns.positions_in(table, self.roles.ignore, other_names)
        # An offset may have another role too.
        split = len(others) - len(self.roles.offset)
        places = [*table.header.find(other_names[:split]), *table.header.find(other_names[split:])]
        wanted = zip(places, (each for *_, each in others), strict=True)
        found = table.read([*zip(positions, columns.types, strict=True), *wanted])
        features, rest = found[: columns.width], found[columns.width :]
        names = columns.names or [table.header.names[index] for index in positions]
        frame = pd.DataFrame(dict(enumerate(each.values for each in features)), copy=False)
        frame.columns = names
        if self.roles.event_number is not None:
            for position in set(table.header.matches(self.roles.event_number)) & set(positions):
                at = positions.index(position)
                frame[names[at]] = _with_all_digits(table, position, features[at])
        diagnostics.warn_of_totals(table.source, features)
        diagnostics.warn_of_short_years(table.source, columns.labels, features)
        if self.labels and self.columns is None:
            diagnostics.warn_of_doubtful_text(table.source, names, columns.types, features)
            diagnostics.warn_of_codes(table, positions, features)
        # A column that was empty in training is not read, and so cannot be found empty.
        empty = frozenset(
            name
            for name, asked, each in zip(columns.labels, columns.types, features, strict=True)
            if asked.name != "empty" and pd.isna(each.values).all()
        )
        chunk = Chunk(table.source, frame, **_fields(table, others, rest, self.roles))
        if (spectator := self.roles.spectator) is not None:
            table = table.with_elements([spectator])
            [position] = table.header.find([spectator])
            [column] = table.read([(position, ColumnType("number", self.roles.missing))])
            chunk = replace(chunk, spectators=column.values)
        return chunk, replace(columns, types=[each.type for each in features]), empty

    def _other_columns(self, table: Table) -> list[tuple[str, str, ColumnType]]:
        """The field of `Chunk`, the name and the type of each column that is no feature."""
        roles, number = self.roles, ColumnType("number")
        if self.labels and not roles.targets and roles.sample is None:
            if table.header.is_data:
                raise HornbeamError(table.header.no_header)
            if self.columns and self.columns.libsvm:
                raise mixed_formats_error(table.source)
            raise HornbeamError(
                f"name the column to predict with --target. '{table.source}' has "
                f"{listed(table.header.names)}."
            )
        # A number that marks missing features is a real value in the target.
        target = ColumnType(self.labels or "number", missing_word(roles.missing))
        if len(roles.targets) > 1:
            target = replace(target, name="number")
        elif self.classes is not None and self.classes.dtype.kind not in "iuf":
            aliases = category_aliases(class_names(self.classes), target.missing)
            target = replace(target, name="text", aliases=aliases)
        columns = [
            *(("labels", name, target) for name in roles.targets),
            ("weights", roles.weight, number),
            ("queries", roles.group, ColumnType("text")),
            ("events", roles.event, number),
            *(("offsets", name, number) for name in roles.offset),
        ]
        return [(field, name, each) for field, name, each in columns if name is not None]

    def _discover(self, table: Table, other_names: list[str]) -> FileColumns:
        roles = self.roles
        may_wait = self.has_other_files or not table.is_whole
        usual = ColumnType("infer", roles.missing, roles.date_format, may_wait=may_wait)
        if table.header.is_data:
            if not self.labels:
                raise HornbeamError(table.header.no_header)
            table.header.require(other_names)
            warn(table.header.no_header)  # Only a warning, since the row has the target's name.
        left_out = [*other_names, *roles.ignore]
        return FileColumns.of_table(table, roles.features, left_out, roles.categories, usual)


def _with_all_digits(table: Table, position: int, column: TypedColumn) -> Any:
    """A column of numbers as 64-bit integers, unless a row that is in use has none."""
    if column.type.name != "number":
        return column.values
    exact = table.exact_numbers(position)
    is_needed = True if table.selected is None else table.selected
    if exact.dtype.kind not in "iu" or (np.isnan(column.values) & is_needed).any():
        return column.values
    exact = np.ma.filled(exact, 0)
    # Chunks of signed and of unsigned integers would be joined as floats.
    return exact.astype(np.uint64 if exact.min(initial=0) >= 0 else np.int64)


def _fields(
    table: Table, others: list[tuple[str, str, ColumnType]], found: list[TypedColumn], roles: Roles
) -> dict[str, Any]:
    """The arrays of a chunk other than its features. Several targets or offsets are a matrix."""
    columns: dict[str, list[Array]] = {}
    for (field, name, _), column in zip(others, found, strict=True):
        values = column.strings() if column.type.name == "text" else column.values
        if field == "offsets":
            is_needed = True if table.selected is None else table.selected
            role = f"{roles.offset_role} {name!r}"
            _require(~(np.isnan(values) & is_needed), role, table.source, "is missing")
            if roles.is_exposure:  # A row that fails the cut has NaN.
                spelled = name if name.isidentifier() else f"`{name}`"
                remedy = f"Correct it, or leave out such rows with --cut '{spelled} > 0'."
                _require(~(values <= 0), role, table.source, "is not above 0", remedy)
        columns.setdefault(field, []).append(values)
    return {
        field: np.column_stack(each) if len(each) > 1 or field == "offsets" else each[0]
        for field, each in columns.items()
    }


def _as_sample(chunk: Chunk, sample: Sample, selected: Mask) -> Chunk:
    """The chunk with the sample's class as the target of the selected rows, and with its scale."""
    weights = chunk.weights
    if sample.scale is not None:
        weights = sample.scale * (np.ones(chunk.rows) if weights is None else weights)
    return replace(chunk, labels=np.where(selected, sample.label, np.nan), weights=weights)


def _labelled_rows(chunk: Chunk, signed_weights: bool) -> Chunk:
    """The rows that have a target, checked, and grouped by any queries."""
    labels, source = chunk.labels, chunk.source
    assert labels is not None
    if labels.dtype == object:
        absent = labels == ""
    else:
        absent = np.isnan(labels) if labels.ndim == 1 else np.isnan(labels).any(axis=1)
        if labels.ndim == 1:
            _require(~np.isinf(labels), "target", source, "is infinite")
        if chunk.events is not None:
            _require(absent | (labels >= 0), "time", source, "is negative")
    if chunk.weights is not None:
        _require(absent | ~np.isnan(chunk.weights), "weight", source, "is missing")
        is_allowed = absent | (chunk.weights >= 0) | signed_weights
        _require(is_allowed, "weight", source, "is negative", _NEGATIVE_WEIGHTS)
    if chunk.queries is not None:
        _require(absent | (chunk.queries != ""), "group", source, "is missing")
    if chunk.events is not None:
        _require(absent | np.isin(chunk.events, [0, 1]), "event", source, "is neither 0 nor 1")
    return (chunk.take(~absent) if absent.any() else chunk).grouped()


def _require(
    is_valid: Mask,
    role: str,
    source: str,
    fault: str,
    remedy: str = "Correct it, or delete the row.",
) -> None:
    if not is_valid.all():
        raise HornbeamError(
            f"the {role} in row {is_valid.argmin() + 1:,} of '{source}' {fault}. {remedy}"
        )
