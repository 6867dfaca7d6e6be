"""One SELECT, in stages. Each stage is a common table expression that reads the one before it.

A variable is a column from the stage that computes it up to the last one that reads it.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, assert_never

from hornbeam._engine import HornbeamError, listed
from hornbeam._export.forest import Forest
from hornbeam._export.graph import (
    Affine,
    Apply,
    Description,
    Encode,
    Function,
    Node,
    Operand,
    Variable,
)
from hornbeam._export.writers.source import spelled, wrapped
from hornbeam._export.writers.sql_dialects import DIALECTS, Dialect
from hornbeam._export.writers.sql_tree_cases import TreeWriter
from hornbeam._export.writers.sql_tree_joins import forest_tables

_FUNCTIONS: dict[Function, str] = {
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / nullif({1}, 0))",
    "abs": "abs({0})",
    # PostgreSQL raises an error where a result overflows or underflows.
    "exp": "exp(CASE WHEN {0} < -700 THEN -700 WHEN {0} > 700 THEN 700 ELSE {0} END)",
    "log": "ln({0})",
    # SQLite has no float32, and PostgreSQL's cast refuses tiny numbers. A difference from 2^29
    # times a double keeps 24 of its bits, and a sum with `shift` keeps those of a subnormal.
    "float32": (
        "CASE WHEN abs({0}) < 1.1754943e-38 THEN {0} + {shift} - {shift} WHEN abs({0}) > 1e39 "
        "THEN {0} ELSE {0} * 536870912 - ({0} * 536870912 - {0}) END"
    ),
    "if_less": "CASE WHEN {0} < {1} THEN {2} ELSE {3} END",
    "if_equal": "CASE WHEN {0} = {1} THEN {2} ELSE {3} END",
    "if_missing": "CASE WHEN {0} IS NULL THEN {1} ELSE {2} END",
}
_SUBNORMAL_SHIFT = 1.5 * 2.0 ** (52 - 149)
# Databases limit the depth of an expression, the arguments of a function and the tables of a join.
_MOST_TERMS, _MOST_JOINS, _MOST_NESTED = 50, 30, 4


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


@dataclass
class _Stage:
    columns: dict[Variable, str] = field(default_factory=dict)  # Those that it computes.
    tables: list[str] = field(default_factory=list)  # To be defined before it.
    joins: list[str] = field(default_factory=list)


class _Term(NamedTuple):
    """An operand's SQL, which is valid in any stage after `stage`."""

    sql: str
    stage: int = 0
    reads: frozenset[Variable] = frozenset()
    depth: int = 0


def write(model: Description, options: Options) -> str:
    """The query. Users' text enters it only as quoted names and strings."""
    dialect = options.dialect
    labels = model.predictions[:1] if model.has_label_column else []
    query = _Query(model, [*model.columns.values(), *labels], dialect)
    outputs = [(f"k{at}", name) for at, name in enumerate(options.keep)]
    outputs += [(query.final(each), name) for name, each in model.columns.items()]
    for position in labels:
        cases = (f"WHEN {at} THEN {dialect.label(each)}" for at, each in enumerate(model.classes))
        outputs.append((f"CASE {query.final(position)} {' '.join(cases)} END", "prediction"))
    _require_distinct([each.name for each in model.inputs], dialect)
    tables = query.tables(options)
    selected = ",\n".join(f"  {sql} AS {dialect.identifier(name)}" for sql, name in outputs)
    order = "\nORDER BY position" if query.has_joins else ""
    return (
        f"WITH -- A hornbeam model, for {dialect.name}.\n{dialect.note}"
        + ",\n".join(tables)
        + f"\nSELECT\n{selected}\nFROM hornbeam_{query.last_stage}{order}\n"
    )


def _require_distinct(names: list[str], dialect: Dialect) -> None:
    counts = Counter(name.encode().lower() for name in names)  # Both fold only ASCII.
    alike = [name for name in names if counts[name.encode().lower()] > 1]
    if alike and dialect.ignores_case and len(set(alike)) > 1:
        raise HornbeamError(f"{dialect.name} cannot tell the columns {listed(alike)} apart.")


class _Query:
    """Puts each node in the first stage that has its operands, or else inside its one reader."""

    def __init__(self, model: Description, outputs: list[Operand], dialect: Dialect) -> None:
        self._dialect = dialect
        self._stages: dict[int, _Stage] = defaultdict(_Stage)
        self._terms: dict[Operand, _Term] = {}
        self._last_read: dict[Variable, float] = {}
        nodes = model.nodes_for(outputs)
        self._mentions = Counter(outputs)
        for node in nodes:
            self._mentions.update(_mentions(node))
        for column in model.inputs:
            if self._mentions[column.variable]:
                cell = f"source.{dialect.identifier(column.name)}"
                self._define(column.variable, dialect.read(column, cell), 0)
        self._texts = {each.variable for each in model.inputs if each.kind == "text"}
        for node in nodes:
            self._add(node)

    @property
    def has_joins(self) -> bool:
        return any(stage.joins for stage in self._stages.values())

    @property
    def last_stage(self) -> int:
        return max(self._stages, default=0)

    def _term(self, operand: Operand) -> _Term:
        if isinstance(operand, Variable):
            return self._terms[operand]
        return _Term(self._dialect.number(operand))

    def _define(self, variable: Variable, sql: str, stage: int) -> None:
        self._stages[stage].columns[variable] = sql
        self._terms[variable] = _Term(str(variable), stage, frozenset([variable]))

    def _read(self, variables: frozenset[Variable], stage: float) -> None:
        for variable in variables:
            self._last_read[variable] = max(stage, self._last_read.get(variable, 0))

    def final(self, operand: Operand) -> str:
        """The SQL of an operand, for the SELECT after the last stage."""
        self._read(self._term(operand).reads, math.inf)
        return self._term(operand).sql

    def _add(self, node: Node) -> None:
        step, terms = node.step, list(map(self._term, node.operands))
        operands, stage = [each.sql for each in terms], 1 + max(each.stage for each in terms)
        reads = frozenset[Variable]().union(*(each.reads for each in terms))
        name = f"hornbeam_{node.results[0]}"  # For any table that it needs.
        if isinstance(step, Encode | Forest):
            stage = next(at for at in count(stage) if len(self._stages[at].joins) < _MOST_JOINS)
        match step:
            case Apply(function):
                results = [self._apply(function, operands)]
                depth = 1 + max(each.depth for each in terms)
                if self._mentions[node.results[0]] == 1 and depth < _MOST_NESTED:
                    self._terms[node.results[0]] = _Term(results[0], stage - 1, reads, depth)
                    return
            case Encode():
                results = [self._encode(step, node.operands[0], name, stage)]
            case Forest():
                results = self._forest(step, operands, name, stage)
            case Affine(weights, biases):
                results = []
                for bias, own in zip(biases.tolist(), weights.T, strict=True):
                    pairs = zip(operands, map(self._dialect.near, spelled(own)), strict=True)
                    results.append(_sum([self._term(bias).sql, *(f"{x} * {w}" for x, w in pairs)]))
            case _:
                assert_never(step)
        self._read(reads, stage)
        for variable, sql in zip(node.results, results, strict=True):
            self._define(variable, sql, stage)

    def _apply(self, function: Function, operands: list[str]) -> str:
        if function == "add":
            return _sum(operands)
        if function in ("max", "min"):
            name = self._dialect.greatest if function == "max" else self._dialect.least
            return _in_groups(operands, lambda group: f"{name}({', '.join(group)})")
        return _FUNCTIONS[function].format(*operands, shift=self._dialect.number(_SUBNORMAL_SHIFT))

    def _forest(self, forest: Forest, operands: list[str], name: str, stage: int) -> list[str]:
        features, starts = operands[: forest.feature_count], operands[forest.feature_count :]
        if not (self._dialect.joins_trees and features):
            writer = TreeWriter(forest, features, self._dialect)
            return [_sum([x, *writer.trees_for(at)], "\n    + ") for at, x in enumerate(starts)]
        own, source = self._stages[stage], f"hornbeam_{stage - 1}"
        own.tables += forest_tables(forest, len(starts), name, features, source)
        own.joins.append(f"LEFT JOIN {name} ON {name}.row = position")
        return [f"{start} + {name}.sum_{at}" for at, start in enumerate(starts)]

    def _encode(self, step: Encode, cell: Operand, name: str, stage: int) -> str:
        dialect, is_text, sql = self._dialect, cell in self._texts, self._term(cell).sql
        if is_text:
            codes = _with_cast_spellings(step.codes)
            rows = [[dialect.text(key), dialect.number(code)] for key, code in codes.items()]
        else:
            rows = [
                [dialect.number(float(key)), dialect.number(x)] for key, x in step.codes.items()
            ]
        unseen = dialect.number(step.unseen)
        if not rows:
            return f"CASE WHEN {sql} IS NOT NULL THEN {unseen} END"
        values = wrapped((f"({', '.join(row)})" for row in rows), ", ", "  ").removesuffix(",")
        self._stages[stage].tables.append(f"{name} (category, code) AS (VALUES\n{values}\n)")
        collation = dialect.collation if is_text else ""
        self._stages[stage].joins.append(f"LEFT JOIN {name} ON {name}.category = {sql}{collation}")
        if math.isnan(step.unseen):
            return f"{name}.code"
        is_unseen = f"{name}.category IS NULL AND {sql} IS NOT NULL"
        return f"CASE WHEN {is_unseen} THEN {unseen} ELSE {name}.code END"

    def tables(self, options: Options) -> list[str]:
        """The stages and what they join. That may shuffle rows, which then carry their position."""
        dialect = self._dialect
        table = ".".join(map(dialect.identifier, options.table.split(".")))
        carried = {f"k{at}": f"source.{dialect.identifier(x)}" for at, x in enumerate(options.keep)}
        if self.has_joins:
            carried["position"] = "row_number() OVER ()"
        definitions, source = [], f"{table} AS source"
        live: list[Variable] = []
        for number in range(self.last_stage + 1):
            stage = self._stages[number]
            live = [each for each in live if self._last_read.get(each, 0) > number]
            passed = [*map(str, live), *(carried if number else ())]
            computed = {str(name): sql for name, sql in stage.columns.items()}
            if not number:
                computed |= carried
            width = len(passed) + len(computed)
            if width > dialect.most_columns:
                raise HornbeamError(
                    f"The model needs {width:,} columns at once, and {dialect.name} allows "
                    f"{dialect.most_columns:,}. Use DuckDB or another format."
                )
            lines = [f"  {sql} AS {name}" for name, sql in computed.items()]
            if passed:
                lines.append(wrapped(passed, ", ", "  ").removesuffix(","))
            clauses = ["SELECT", ",\n".join(lines or ["  1"]), f"FROM {source}", *stage.joins]
            body = "\n".join([*clauses, dialect.fence]).rstrip()
            definitions += [*stage.tables, f"hornbeam_{number} AS ({body})"]
            live, source = [*live, *stage.columns], f"hornbeam_{number}"
        return definitions


def _mentions(node: Node) -> Iterator[Operand]:
    """Each operand once if its SQL would be written once, and otherwise more often."""
    yield from node.operands
    if not isinstance(node.step, Apply):
        yield from node.operands
    elif _FUNCTIONS.get(node.step.function, "").count("{0}") > 1:
        yield node.operands[0]


def _sum(terms: list[str], separator: str = " + ") -> str:
    return _in_groups(terms, lambda group: f"({separator.join(group)})")


def _in_groups(terms: list[str], combine: Callable[[list[str]], str]) -> str:
    while len(terms) > 1:
        groups = [terms[start : start + _MOST_TERMS] for start in range(0, len(terms), _MOST_TERMS)]
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def _with_cast_spellings(codes: dict[str, float]) -> dict[str, float]:
    """Booleans and floats that were categories are held as Python's text, which a cast's is not."""
    others = {}
    if codes.keys() <= {"True", "False"}:
        others = {
            text: code
            for key, code in codes.items()
            for text in (key.lower(), str(int(key == "True")))
        }
    elif all(re.fullmatch(r"-?\d+\.\d+", key) for key in codes):
        others = {key.removesuffix(".0"): code for key, code in codes.items()}
    return others | codes
