"""Which of a file's columns are a model's features, and the type that each is read as."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hornbeam._engine import HornbeamError, listed, warn
from hornbeam._tabular.columns import Column
from hornbeam._tabular.formats import ColumnType, SparseTable, Table
from hornbeam._tabular.formats.dates import ISO, has_date, in_other_order
from hornbeam._tabular.formats.numbers import other_mark
from hornbeam._tabular.schema import Schema
from hornbeam._tabular.spellings import category_aliases

Reading = tuple[str, str]
"""A column's name, and a date format or a decimal mark."""


@dataclass(frozen=True)
class FileColumns:
    """The features to read from files: by name if they have names, or else by position."""

    names: list[str] | None
    types: list[ColumnType]
    libsvm: bool = False  # Whether they come from such a file, which states no width.
    has_underscores: bool = False  # Whether their names may have those for a file's spaces.

    @classmethod
    def of_schema(
        cls, schema: Schema, missing: str | None, date_format: str | None
    ) -> "FileColumns":
        """A model's columns. The two flags take the place of what it remembers."""
        types = [_type_for(schema, column, missing, date_format) for column in schema.columns]
        names = schema.names if schema.has_names else None
        columns = cls(names, types, schema.libsvm, schema.has_underscores)
        if date_format and not any(each.name == "date" for each in types):
            warn("--date-format has no effect: the model has no dates.")
        return columns

    @classmethod
    def of_table(
        cls,
        table: Table,
        features: Sequence[str],
        left_out: Sequence[str],
        categories: Sequence[str],
        usual: ColumnType,
    ) -> "FileColumns":
        """These features, or else all columns but those left out. Reading settles their types."""
        header = table.header
        chosen = _named_columns(table, features, left_out) or _other_columns(table, left_out)
        names = [header.names[index] for index in chosen]
        if not names:
            raise HornbeamError(f"'{table.source}' has no columns left to use as features.")
        positions, categorical = header.find(names), header.find(categories)
        if others := [header.names[index] for index in categorical if index not in positions]:
            raise HornbeamError(f"--category names {listed(others)}, which is no feature.")
        as_category = replace(usual, name="category", may_wait=False)
        return cls(names, [as_category if index in categorical else usual for index in positions])

    @property
    def width(self) -> int:
        return len(self.types)

    @property
    def labels(self) -> list[str]:
        """What messages call the columns: their names, or else `f0`, `f1` and so on."""
        return self.names or [f"f{at}" for at in range(self.width)]

    @property
    def date_formats(self) -> dict[str, str]:
        """The format of each column of dates, by its name."""
        pairs = zip(self.names or (), self.types, strict=False)
        return {name: x.date_format for name, x in pairs if x.name == "date" and x.date_format}

    @property
    def units(self) -> dict[str, str]:
        """The currency or percent sign of each column that has one, by its name."""
        pairs = zip(self.names or (), self.types, strict=False)
        return {name: each.unit for name, each in pairs if each.unit}

    @property
    def decimal_marks(self) -> dict[str, str]:
        """The decimal mark of each column whose thousands are grouped by the other, by its name."""
        pairs = zip(self.names or (), self.types, strict=False)
        return {name: x.decimal for name, x in pairs if x.decimal and x.is_grouped}

    def readings(self) -> tuple[frozenset[Reading], frozenset[Reading]]:
        """The date formats and decimal marks that the cells showed, and those that they left open.

        Of each pair that they left open, it is the one that they were not read with.
        """
        shown, rivals = set(), set()
        for name, each in zip(self.labels, self.types, strict=True):
            if each.name == "date" and each.date_format:
                own, other = each.date_format, in_other_order(each.date_format)
            elif each.name == "number" and each.decimal:
                own, other = each.decimal, other_mark(each.decimal)
            else:
                continue
            if each.is_assumed:
                rivals.add((name, other))
            else:
                shown.add((name, own))
        return frozenset(shown), frozenset(rivals)

    def positions_in(self, table: Table, ignore: Sequence[str], others: Sequence[str]) -> list[int]:
        """Where the features are. `others` are the columns with other roles, such as the target."""
        header = table.header
        if self.names is None:
            return self._by_position(table, [*ignore, *others])
        spaced = {name.replace(" ", "_"): name for name in header.names if self.has_underscores}
        positions = header.find([x if header.matches(x) else spaced.get(x, x) for x in self.names])
        header.require(ignore)
        if needed := [name for name in ignore if set(header.matches(name)) & set(positions)]:
            raise HornbeamError(f"cannot ignore {listed(needed)}: the model needs that column.")
        return positions

    def _by_position(self, table: Table, left_out: Sequence[str]) -> list[int]:
        if table.header.is_data:
            raise HornbeamError(table.header.no_header)
        positions = _other_columns(table, left_out)
        if len(positions) != self.width:
            remedy = (
                " Leave out the others with --ignore COL." if len(positions) > self.width else ""
            )
            raise HornbeamError(
                f"the model has no column names, so it takes {self.width:,} columns by position, "
                f"but '{table.source}' gives {len(positions):,}.{remedy}"
            )
        return positions

    def check_indices(self, table: SparseTable) -> None:
        """Refuse indices beyond the model's, or only warn if it came from a libsvm file too."""
        last = table.matrix.shape[1] - 1
        if last < self.width:
            return
        beyond = f"'{table.source}' has feature indices up to {last}, and the model up to "
        if not self.libsvm:
            raise HornbeamError(f"{beyond}{self.width - 1}. Indices are taken as written, from 0.")
        warn(f"{beyond}{self.width - 1}. Training never saw the others, so they have no effect.")

    def merged(self, other: "FileColumns", source: str) -> "FileColumns":
        """The columns that suit the chunks so far, and a later one from the file `source`."""
        if self.libsvm != other.libsvm:
            raise mixed_formats_error(source)
        if self.libsvm:
            return max(self, other, key=lambda each: each.width)
        theirs = dict(zip(other.labels, other.types, strict=True))
        if odd := sorted(theirs.keys() ^ set(self.labels)):
            raise HornbeamError(
                f"'{source}' has other columns than the files before it. Only some have "
                f"{listed(odd)}. Name those that all have with --feature."
            )
        pairs = zip(self.labels, self.types, strict=True)
        return replace(self, types=[_merged_type(x, own, theirs[x], source) for x, own in pairs])

    def reads_like(self, other: "FileColumns") -> bool:
        """Whether chunks that were read as these and as those can be joined as they are."""
        return self.names == other.names and all(map(_reads_like, self.types, other.types))

    def warn_if_unused(self, date_format: str | None, data: str) -> None:
        """Warn of a date format that was given for files with no dates."""
        if date_format and not self.date_formats:
            warn(f"--date-format has no effect: no column of '{data}' holds such dates.")

    def describe(self, with_categories: bool = True) -> list[str]:
        """A sentence for each way of reading, other than as plain numbers, with its columns."""
        groups = defaultdict(list)
        for name, each in zip(self.names or (), self.types, strict=False):
            if each.name in ("text", "integer") and with_categories:
                groups["Categories"].append(name)
            elif heading := _conversion(each):
                groups[heading].append(name)
        return [f"{heading}: {listed(names)}." for heading, names in groups.items()]


def mixed_formats_error(source: str) -> HornbeamError:
    """The error for a libsvm file among tables, or the reverse."""
    return HornbeamError(f"the files must all be libsvm files, or all tables, unlike '{source}'.")


def _type_for(
    schema: Schema, column: Column, missing: str | None, date_format: str | None
) -> ColumnType:
    categories = column.categories
    if column.kind in ("date", "time"):
        return ColumnType("date", missing, date_format or schema.date_formats.get(column.name))
    if column.kind == "empty":
        return ColumnType("empty")
    if categories is not None and categories.dtype == object:
        return ColumnType("text", missing, aliases=category_aliases(categories, missing))
    if categories is not None:  # As text, larger integers keep all their digits.
        is_exact = abs(categories.astype(float)).max(initial=0) < 2**53
        return ColumnType("integer" if is_exact else "text", missing)
    if column.kind == "duration":
        return ColumnType("text", missing)
    if column.is_boolean:
        return ColumnType("number", missing, aliases={"t": "1", "f": "0"})  # PostgreSQL's.
    return ColumnType("number", missing, decimal=schema.decimal_marks.get(column.name))


def _named_columns(table: Table, features: Sequence[str], left_out: Sequence[str]) -> list[int]:
    """The positions of the columns that --feature names."""
    if repeated := [name for at, name in enumerate(features) if name in features[:at]]:
        raise HornbeamError(f"--feature names {repeated[0]!r} twice.")
    positions = table.header.find(features)
    taken = {index for name in left_out for index in table.header.matches(name)}
    if both := [name for name, index in zip(features, positions, strict=True) if index in taken]:
        raise HornbeamError(
            f"--feature names {listed(both)}, which another flag gives a role or leaves out."
        )
    return positions


def _other_columns(table: Table, names: Sequence[str]) -> list[int]:
    """The positions of all columns but `names`, and those with no name, such as an index."""
    header = table.header
    header.require(names)
    left_out = {index for name in names for index in header.matches(name)}
    others = [index for index in range(len(header.names)) if index not in left_out]
    unnamed = [index for index in others if not header.names[index]]
    texts = table.read([(index, ColumnType("text")) for index in unnamed])
    for index, column in zip(unnamed, texts, strict=True):
        if len(column.values.categories):
            warn(f"'{table.source}': left out column {index + 1}, which has no name.")
    return [index for index in others if header.names[index]]


def _reads_like(one: ColumnType, other: ColumnType) -> bool:
    if {one.name, other.name} <= {"number", "empty"}:
        return (one.decimal == ",") == (other.decimal == ",")
    return replace(one, is_assumed=False) == replace(other, is_assumed=False)


def _merged_type(name: str, one: ColumnType, other: ColumnType, source: str) -> ColumnType:
    """The one type as which a column is read again, where two chunks found different ones."""
    names, units = {one.name, other.name}, {one.unit, other.unit}
    if names == {"number", "text"}:
        raise HornbeamError(
            f"column {name!r} is numbers in some rows and text in others, up to '{source}'. "
            "To use it as text, pass --category COL. If a word means 'no value', pass --missing."
        )
    if names == {"number"} and len(units) > 1 and ("%" in units or "" not in units):
        raise HornbeamError(
            f"column {name!r} is in {max(units)} in some rows but not in others, up to "
            f"'{source}'. Give them all the same unit."
        )
    merged = max(one, other, key=_weight_of_evidence)
    return replace(merged, unit=max(units))


def _weight_of_evidence(each: ColumnType) -> tuple[int, bool, bool, bool]:
    precedence = ["empty", "infer", "number", "integer", "text", "date"].index(each.name)
    is_shown = bool(each.date_format or each.decimal) and not each.is_assumed
    return precedence, is_shown, each.is_grouped, each.decimal == ","


def _conversion(column_type: ColumnType) -> str | None:
    if date_format := column_type.date_format:
        origin = "1970-01-01 UTC" if has_date(date_format) else "midnight"
        spelled = "ISO 8601" if date_format == ISO else date_format
        return f"Dates, read as {spelled}, in days from {origin}"
    if column_type.unit == "%":
        return "Percentages, with 5% read as 5"
    return f"Amounts in {column_type.unit}" if column_type.unit else None
