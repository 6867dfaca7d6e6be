"""The first steps of a description: from a schema's raw columns to numbers."""

import math

from hornbeam._export.graph import Encode, Graph, Operand, Variable
from hornbeam._tabular.columns import Column
from hornbeam._tabular.schema import Schema

_LARGEST_EXACT_INTEGER = 2**53
_ROUNDER = 1.5 * 2.0**52  # A sum with it has no bits left for a fraction.


def missing_markers(schema: Schema) -> list[float | str]:
    """The number and the word that stand for a missing cell, where the model has them."""
    markers = schema.missing, schema.missing_word
    return [each for each in markers if each is not None and each == each]


def read_number(graph: Graph, schema: Schema, column: Column) -> Variable:
    """A column without categories as it comes: a number, or days."""
    kind = column.kind
    if kind in ("date", "time", "duration"):
        return graph.input(column.name, kind, date_format=schema.date_formats.get(column.name))
    return graph.input(column.name, "ignored" if kind == "empty" else "number")


def read_codes(graph: Graph, schema: Schema, column: Column, unseen: float = math.nan) -> Variable:
    """The codes of a column's categories."""
    assert column.categories is not None
    categories = column.categories.tolist()
    is_text = column.categories.dtype == object
    if not is_text and any(abs(each) >= _LARGEST_EXACT_INTEGER for each in categories):
        categories, is_text = list(map(str, categories)), True
    codes = {category: float(code) for code, category in enumerate(categories)}
    if is_text and schema.missing_word is not None:
        codes.setdefault(schema.missing_word, math.nan)
    elif not is_text and schema.missing is not None and float(schema.missing).is_integer():
        codes.setdefault(int(schema.missing), math.nan)
    cell = graph.input(column.name, "text" if is_text else "number")
    return graph.add(Encode(codes, unseen), [cell])[0]


def without(graph: Graph, value: Operand, marker: float | None) -> Operand:
    """The value, or a missing one where it equals the marker."""
    if marker is None or math.isnan(marker):
        return value
    return graph.apply("if_equal", value, float(marker), math.nan, value)


def rounded(graph: Graph, value: Operand) -> Operand:
    """The nearest whole number, with halves to even, of a value within ±2^51."""
    return graph.apply("subtract", graph.apply("add", value, _ROUNDER), _ROUNDER)


def floor(graph: Graph, value: Operand) -> Operand:
    """The whole number at or below a value within ±2^51."""
    nearest = rounded(graph, value)
    return graph.apply("if_less", value, nearest, graph.apply("subtract", nearest, 1.0), nearest)
