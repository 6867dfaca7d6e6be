"""The SQL of each kind of step."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, assert_never

import numpy as np

from hornbeam._engine import F64, HornbeamError
from hornbeam._export.forest import Forest
from hornbeam._export.graph import (
    Affine,
    Apply,
    Encode,
    Function,
    Interpolate,
    Kernel,
    Lookup,
    Step,
    Words,
)
from hornbeam._export.writers.source import spelled
from hornbeam._export.writers.sql_dialects import Dialect
from hornbeam._export.writers.sql_tree_cases import TreeWriter
from hornbeam._export.writers.sql_tree_joins import forest_tables

REPEATING_FUNCTIONS = ("exp", "float32")
"""Those whose SQL has their operand more than once."""

_FUNCTIONS: dict[Function, str] = {
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / nullif({1}, 0))",
    "abs": "abs({0})",
    "floor": "floor({0})",
    # PostgreSQL raises an error where a result overflows or underflows.
    "exp": "exp(CASE WHEN {0} < -700 THEN -700 WHEN {0} > 700 THEN 700 ELSE {0} END)",
    "log": "ln({0})",
    "if_less": "CASE WHEN {0} < {1} THEN {2} ELSE {3} END",
    "if_equal": "CASE WHEN {0} = {1} THEN {2} ELSE {3} END",
    "if_missing": "CASE WHEN {0} IS NULL THEN {1} ELSE {2} END",
}
_MOST_TERMS = 50  # Databases limit the depth of an expression, and the arguments of a function.
_FARTHEST = 300  # A distance at which the kernel is nothing, and yet does not underflow.


class StepSql(NamedTuple):
    """An expression for each result, and what those need of their stage."""

    results: list[str]
    tables: Sequence[str] = ()  # Definitions, the last of which is joined.
    condition: str = ""  # Of that join.


def step_sql(step: Step, operands: list[str], dialect: Dialect, name: str, source: str) -> StepSql:
    """`operands` are expressions over the table `source`, and `name` is for a table to join."""
    match step:
        case Apply(function):
            return StepSql([_apply(function, operands, dialect)])
        case Encode():
            return _encode(step, operands[0], dialect, name)
        case Words():
            raise HornbeamError(
                "The model scores the words of a column of free text, which its SQL cannot. "
                "Export it to ONNX, C or Python, or train it without that column."
            )
        case Lookup():
            return _lookup(step, operands, dialect, name)
        case Interpolate(knots, heights):
            return StepSql([_interpolate(knots, each, operands[0], dialect) for each in heights.T])
        case Kernel():
            return _kernel(step, operands, dialect, name, source)
        case Affine(weights, biases):
            results = []
            for bias, own in zip(biases.tolist(), weights.T, strict=True):
                pairs = zip(operands, map(dialect.near, spelled(own)), strict=True)
                results.append(_sum([dialect.number(bias), *(f"{x} * {w}" for x, w in pairs)]))
            return StepSql(results)
        case Forest():
            return _forest(step, operands, dialect, name, source)
        case _:
            assert_never(step)


def _apply(function: Function, operands: list[str], dialect: Dialect) -> str:
    if function == "add":
        return _sum(operands)
    if function in ("max", "min"):
        name = dialect.greatest if function == "max" else dialect.least
        return _in_groups(operands, lambda group: f"{name}({', '.join(group)})")
    if function == "float32":
        return dialect.float32(operands[0])
    return _FUNCTIONS[function].format(*operands)


def _sum(terms: list[str], separator: str = " + ") -> str:
    return _in_groups(terms, lambda group: f"({separator.join(group)})")


def _in_groups(terms: list[str], combine: Callable[[list[str]], str]) -> str:
    while len(terms) > 1:
        groups = [terms[start : start + _MOST_TERMS] for start in range(0, len(terms), _MOST_TERMS)]
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def _encode(step: Encode, text: str, dialect: Dialect, name: str) -> StepSql:
    codes = _with_cast_spellings(step.codes)
    unseen = f"CASE WHEN {text} IS NOT NULL THEN {dialect.number(step.unseen)} END"
    if not codes:
        return StepSql([unseen])
    columns = {"category": np.array(list(codes), object), "code": np.array(list(codes.values()))}
    code = f"{name}.code"
    if not np.isnan(step.unseen):
        code = f"CASE WHEN {name}.category IS NULL THEN {unseen} ELSE {code} END"
    key = f"trim({text}, ' ')" if step.trims else text
    condition = f"{name}.category = {key}{dialect.collation}"
    return StepSql([code], [dialect.constants(name, columns, ["category"])], condition)


def _with_cast_spellings(codes: dict[str, float]) -> dict[str, float]:
    """Booleans and floats that were categories are held as Python's text, which a cast's is not."""
    known = {key: code for key, code in codes.items() if not np.isnan(code)}
    if known.keys() <= {"True", "False"}:
        spellings = {"true": "True", "1": "True", "false": "False", "0": "False"}
        return {text: codes[key] for text, key in spellings.items() if key in codes} | codes
    if all(re.fullmatch(r"-?\d+\.\d+", key) for key in known):
        return {key.removesuffix(".0"): code for key, code in known.items()} | codes
    return codes


def _lookup(step: Lookup, operands: list[str], dialect: Dialect, name: str) -> StepSql:
    keys = {f"key_{at}": each for at, each in enumerate(step.keys.T)}
    values = {f"value_{at}": each for at, each in enumerate(step.table[:-1].T)}
    results = [
        f"CASE WHEN {name}.key_0 IS NULL THEN {dialect.number(default)} ELSE {name}.{value} END"
        for value, default in zip(values, step.table[-1].tolist(), strict=True)
    ]
    equalities = (f"{name}.{key} = {x}" for key, x in zip(keys, operands, strict=True))
    table = dialect.constants(name, keys | values, list(keys))
    return StepSql(results, [table], " AND ".join(equalities))


def _interpolate(knots: F64, heights: F64, x: str, dialect: Dialect) -> str:
    """One function, with a branch for each sloping segment and each level run of them."""

    def number(value: float) -> str:
        return f"({dialect.near(repr(float(value)))})"

    slopes = np.diff(heights[:-1]) / np.diff(knots)
    branches = [f"WHEN {x} IS NULL THEN {number(heights[-1])}"]
    for at, slope in enumerate(slopes):
        if slope and not (at and slopes[at - 1]):
            branches.append(f"WHEN {x} < {number(knots[at])} THEN {number(heights[at])}")
        if slope:
            line = f"{number(heights[at])} + ({x} - {number(knots[at])}) * {number(slope)}"
            branches.append(f"WHEN {x} < {number(knots[at + 1])} THEN {line}")
    return f"CASE {' '.join(branches)} ELSE {number(heights[-2])} END"


def _kernel(step: Kernel, operands: list[str], dialect: Dialect, name: str, source: str) -> StepSql:
    centres = {f"c{at}": each for at, each in enumerate(step.centres.T)}
    weights = {f"w{at}": each for at, each in enumerate(step.weights.T)}
    squares = [f"({x} - {c}) * ({x} - {c})" for x, c in zip(operands, centres, strict=True)]
    distance = f"{dialect.least}(sqrt({_sum(squares)}), {_FARTHEST})"
    pairs = (
        f"SELECT position, {', '.join(weights)}, {distance} AS d\n"
        f"FROM {source} CROSS JOIN {name}_centres {dialect.fence}"
    )
    likeness = "(1 + d) * exp(-d)" if step.is_smooth else "exp(-d)"
    sums = ", ".join(f"sum({each} * {likeness}) AS sum_{at}" for at, each in enumerate(weights))
    tables = [
        dialect.constants(f"{name}_centres", centres | weights),
        f"{name}_pairs AS ({pairs})",
        f"{name} AS (SELECT position AS source_row, {sums} FROM {name}_pairs GROUP BY position)",
    ]
    results = [f"{name}.sum_{at}" for at in range(len(weights))]
    return StepSql(results, tables, f"{name}.source_row = position")


def _forest(step: Forest, operands: list[str], dialect: Dialect, name: str, source: str) -> StepSql:
    features, starts = operands[: step.feature_count], operands[step.feature_count :]
    if dialect.joins_trees and features:
        results = [f"{start} + {name}.sum_{at}" for at, start in enumerate(starts)]
        tables = forest_tables(step, len(starts), name, features, source)
        return StepSql(results, tables, f"{name}.source_row = position")
    writer = TreeWriter(step, features, dialect)
    return StepSql([_sum([x, *writer.trees_for(at)], "\n    + ") for at, x in enumerate(starts)])
