"""The first steps of a description: from a schema's raw columns to numbers."""

import math
from collections.abc import Sequence

import numpy as np

from hornbeam._engine import Array, category_codes
from hornbeam._export.graph import Encode, Graph, Lookup, Operand, Variable
from hornbeam._tabular import spellings
from hornbeam._tabular.columns import Column, ColumnData
from hornbeam._tabular.schema import Schema

LARGEST_EXACT_INTEGER = 2**53


def missing_markers(schema: Schema) -> list[float | str]:
    """The number and the word that stand for a missing cell, where the model has them."""
    markers = schema.missing, schema.missing_word
    return [each for each in markers if each is not None and each == each]


def read_number(graph: Graph, schema: Schema, column: Column) -> Variable:
    """A column without categories as it comes: a number, or days."""
    kind = column.kind
    if kind in ("date", "time", "duration"):
        return graph.input(column.name, kind, date_format=schema.date_formats.get(column.name))
    if kind == "empty":
        return graph.input(column.name, "ignored")
    return graph.input(column.name, "number", decimal_mark=schema.decimal_marks.get(column.name))


def read_codes(graph: Graph, schema: Schema, column: Column, unseen: float = math.nan) -> Variable:
    """The codes of a column's categories."""
    assert column.categories is not None
    categories = column.categories.tolist()
    is_text = column.categories.dtype == object
    if not is_text and any(abs(each) >= LARGEST_EXACT_INTEGER for each in categories):
        categories, is_text = list(map(str, categories)), True
    if is_text:
        missing = [] if schema.missing_word is None else [schema.missing_word]
        if column.categories.dtype == object and not math.isnan(unseen):
            missing += _markers_of_files(schema, column)
        step = _encoding(categories, missing, unseen)
        return graph.add(step, [graph.input(column.name, "text")])[0]
    marker = None if schema.missing in categories else schema.missing
    cell = without(graph, graph.input(column.name, "integer"), marker)
    keys = np.array([*categories, math.nan])[:, None]
    table = np.array([*range(len(categories)), math.nan, unseen])[:, None]
    return look_up(graph, [cell], keys, table)[0]


def _encoding(categories: list[str], missing_texts: list[str], unseen: float) -> Encode:
    """Outer spaces do not count, unless they are all that tells two categories apart."""
    trims = len({each.strip(" ") for each in categories}) == len(categories)
    padding = " " if trims else ""
    known = category_codes(np.array(categories, object))
    codes = {text.strip(padding): float(code) for text, code in known.items()}
    for text in missing_texts:
        codes.setdefault(text.strip(padding), math.nan)
    return Encode(codes, unseen, trims)


def _markers_of_files(schema: Schema, column: Column) -> list[str]:
    """Those such as `NA` that the model takes for missing in a column of text."""
    markers = spellings.missing_markers(None if schema.missing is None else repr(schema.missing))
    cases = {text for each in markers for text in (each, each.lower(), each.title())}
    texts = np.array(sorted({*cases, "NaN"}), object)
    cells = ColumnData(column.name, "category", "c", np.arange(float(len(texts))), texts)
    return list(texts[np.isnan(schema.convert(column, cells).values)])


def read_offsets(graph: Graph, schema: Schema) -> list[Operand]:
    """The base margins in the offset columns, if the model has any."""
    margins = []
    for name in schema.offset:
        value = graph.apply("float32", graph.input(name, schema.offset_role))
        if schema.is_exposure:
            value = graph.apply("log", graph.apply("if_less", 0.0, value, value, math.nan))
        margins.append(value)
    return margins


def look_up(graph: Graph, values: Sequence[Operand], keys: Array, table: Array) -> list[Variable]:
    """Add a `Lookup`, whose keys may be in any order and may be missing, but not infinite."""
    keys = np.where(np.isnan(keys), np.inf, keys + 0)  # Which turns -0 into 0.
    order = np.lexsort(keys.T[::-1])
    operands = [graph.apply("if_missing", each, math.inf, each) for each in values]
    return graph.add(Lookup(keys[order], table[[*order, -1]]), operands, table.shape[1])


def without(graph: Graph, value: Operand, marker: float | None) -> Operand:
    """The value, or a missing one where it equals the marker."""
    if marker is None or math.isnan(marker):
        return value
    return graph.apply("if_equal", value, float(marker), math.nan, value)
