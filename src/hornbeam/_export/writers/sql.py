"""One SELECT: the stages of `sql_stages.py`, and then the kept columns and the predictions."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hornbeam._engine import HornbeamError, listed
from hornbeam._export.graph import Description
from hornbeam._export.writers.sql_dialects import DIALECTS, Dialect
from hornbeam._export.writers.sql_stages import Stages


class Options(NamedTuple):
    """What the user chooses of a query."""

    table: str
    dialect: Dialect
    keep: Sequence[str]

    @classmethod
    def of(cls, table: str | None, dialect: str | None, keep: Sequence[str]) -> "Options":
        """The options, checked and with their defaults."""
        name = "duckdb" if dialect is None else str(dialect).lower()
        found = DIALECTS.get("postgresql" if name == "postgres" else name)
        if found is None:
            raise HornbeamError(
                f"The dialect must be one of {listed([*DIALECTS])}, not {dialect!r}."
            )
        return cls("data" if table is None else table, found, keep)


def write(model: Description, options: Options) -> str:
    """The query. Users' text enters it only as quoted names and strings."""
    dialect = options.dialect
    labels = model.predictions[:1] if model.has_label_column else []
    stages = Stages(model, [*model.columns.values(), *labels], dialect)
    outputs = [(f"k{at}", name) for at, name in enumerate(options.keep)]
    outputs += [(stages.final(each), name) for name, each in model.columns.items()]
    for position in labels:
        cases = (f"WHEN {at} THEN {dialect.label(each)}" for at, each in enumerate(model.classes))
        outputs.append((f"CASE {stages.final(position)} {' '.join(cases)} END", "prediction"))
    _require_distinct([each.name for each in model.inputs], dialect)
    tables = stages.tables(options.table, options.keep)
    selected = ",\n".join(f"  {sql} AS {dialect.identifier(name)}" for sql, name in outputs)
    last = f"hornbeam_{stages.last_stage}"
    order = f"\nORDER BY {last}.position" if stages.has_joins else ""
    return (
        f"WITH -- A hornbeam model, for {dialect.name}.\n{dialect.note}"
        + ",\n".join(tables)
        + f"\nSELECT\n{selected}\nFROM {last}{order}\n"
    )


def _require_distinct(names: list[str], dialect: Dialect) -> None:
    counts = Counter(name.encode().lower() for name in names)  # Both fold only ASCII.
    alike = [name for name in names if counts[name.encode().lower()] > 1]
    if alike and dialect.ignores_case and len(set(alike)) > 1:
        raise HornbeamError(f"{dialect.name} cannot tell the columns {listed(alike)} apart.")
