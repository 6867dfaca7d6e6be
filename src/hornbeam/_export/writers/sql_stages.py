"""A description's nodes in stages, each a common table expression that reads the one before it.

A variable is a column from the stage that computes it up to the last one that reads it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hornbeam._engine import HornbeamError
from hornbeam._export.graph import Apply, Description, Node, Operand, Variable
from hornbeam._export.writers.source import wrapped
from hornbeam._export.writers.sql_dialects import Dialect
from hornbeam._export.writers.sql_steps import REPEATING_FUNCTIONS, step_sql

_MOST_JOINS, _MOST_NESTED = 30, 4  # Within SQLite's limits on tables, and on its parser's stack.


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


class Stages:
    """Puts each node in the first stage that has its operands, or else inside its one reader."""

    def __init__(self, model: Description, outputs: list[Operand], dialect: Dialect) -> None:
        self._dialect = dialect
        self._stages: dict[int, _Stage] = defaultdict(_Stage)
        self._terms: dict[Operand, _Term] = {}
        self._last_read: dict[Variable, float] = {}
        nodes = model.nodes_for(outputs)
        self._mentions = Counter(outputs)
        for step, operands, _ in nodes:
            is_brief = isinstance(step, Apply) and step.function not in REPEATING_FUNCTIONS
            self._mentions.update(operands if is_brief else operands * 2)
        for column in model.inputs:
            if self._mentions[column.variable]:
                cell = f"source.{dialect.identifier(column.name)}"
                self._define(column.variable, dialect.read(column, cell), 0)
        for node in nodes:
            self._add(node)

    @property
    def has_joins(self) -> bool:
        """Whether rows may be shuffled, and so carry their `position`."""
        return any(stage.joins for stage in self._stages.values())

    @property
    def last_stage(self) -> int:
        return max(self._stages, default=0)

    def final(self, operand: Operand) -> str:
        """The SQL of an operand, for the SELECT after the last stage."""
        self._read(self._term(operand).reads, math.inf)
        return self._term(operand).sql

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

    def _add(self, node: Node) -> None:
        terms, first = list(map(self._term, node.operands)), node.results[0]
        stage, depth = 1 + max(x.stage for x in terms), 1 + max(x.depth for x in terms)
        reads = frozenset[Variable]().union(*(each.reads for each in terms))
        is_function = isinstance(node.step, Apply)
        while not is_function and len(self._stages[stage].joins) == _MOST_JOINS:
            stage += 1
        name, source = f"hornbeam_{first}", f"hornbeam_{stage - 1}"
        sql = step_sql(node.step, [each.sql for each in terms], self._dialect, name, source)
        if is_function and self._mentions[first] == 1 and depth < _MOST_NESTED:
            self._terms[first] = _Term(sql.results[0], stage - 1, reads, depth)
            return
        self._read(reads, stage)
        for variable, expression in zip(node.results, sql.results, strict=True):
            self._define(variable, expression, stage)
        if sql.tables:
            self._stages[stage].tables += sql.tables
            self._stages[stage].joins.append(f"LEFT JOIN {name} ON {sql.condition}")

    def tables(self, table: str, keep: Sequence[str]) -> list[str]:
        """The definitions of the stages and of what they join. Kept columns are `k0` and so on."""
        dialect = self._dialect
        source = ".".join(map(dialect.identifier, table.split("."))) + " AS source"
        carried = {f"k{at}": f"source.{dialect.identifier(name)}" for at, name in enumerate(keep)}
        if self.has_joins:
            carried["position"] = "row_number() OVER ()"
        definitions: list[str] = []
        live: list[Variable] = []
        for number in range(self.last_stage + 1):
            stage = self._stages[number]
            live = [each for each in live if self._last_read.get(each, 0) > number]
            computed = {str(name): sql for name, sql in stage.columns.items()}
            if number:
                selected = self._select(computed, [*map(str, live), *carried])
            else:
                selected = self._select(computed | carried, [])
            body = "\n".join([selected, f"FROM {source}", *stage.joins, dialect.fence]).rstrip()
            definitions += [*stage.tables, f"hornbeam_{number} AS ({body})"]
            live, source = [*live, *stage.columns], f"hornbeam_{number}"
        return definitions

    def _select(self, computed: dict[str, str], passed: list[str]) -> str:
        dialect, width = self._dialect, len(computed) + len(passed)
        if width > dialect.most_columns:
            raise HornbeamError(
                f"The model needs {width:,} columns at once, and {dialect.name} allows "
                f"{dialect.most_columns:,}. Use DuckDB or another format."
            )
        lines = [f"  {sql} AS {name}" for name, sql in computed.items()]
        if passed:
            lines.append(wrapped(passed, ", ", "  ").removesuffix(","))
        return "SELECT\n" + ",\n".join(lines or ["  1"])
