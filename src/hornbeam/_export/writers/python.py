"""A Python module: `python_runtime.py`, then the model's tables, and then its steps."""

from collections.abc import Iterable, Iterator
from typing import assert_never

import numpy as np

from hornbeam._engine import Array
from hornbeam._export.forest import Forest
from hornbeam._export.graph import (
    Affine,
    Apply,
    Description,
    Encode,
    Function,
    Input,
    Interpolate,
    Kernel,
    Lookup,
    Node,
    Operand,
    Words,
)
from hornbeam._export.writers.source import runtime, spelled, wrapped

# Operands are names or numbers, which need no brackets.
_FUNCTIONS: dict[Function, str] = {
    "add": "sum([{all}])",
    "max": "max({all})",
    "min": "min({all})",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1} if {1} else nan",
    "abs": "abs({0})",
    "floor": "{0} // 1",
    "exp": "_exp({0})",
    "log": "math.log({0})",
    "float32": "_float32({0})",
    "if_less": "{2} if {0} < {1} else {3}",
    "if_equal": "{2} if {0} == {1} else {3}",
    "if_missing": "{1} if {0} != {0} else {2}",
}


def write(model: Description) -> str:
    """The module's source. Users' text enters it only through `ascii`, as literals."""
    encoders = {
        node.operands[0]: node for node in model.nodes[::-1] if isinstance(node.step, Encode)
    }
    columns = [each for each in model.inputs if each.kind != "ignored"]
    body = [f"{each.variable} = {_read(each, encoders.get(each.variable))}" for each in columns]
    tables = [f"COLUMNS = {_list([each.name for each in model.inputs])}"]
    if model.classes:
        tables.append(f"CLASSES = {_list(model.classes)}")
    codes = [node.results[0] for node in encoders.values()]  # Reading needs even unused ones.
    for node in model.nodes_for([*model.predictions, *model.probabilities, *codes]):
        name = _table_name(node)
        table, call = _step(node, name)
        if table:
            tables.append(f"{name} = {table}")
        is_single = isinstance(node.step, Apply | Encode)
        body.append(f"{node.results[0] if is_single else _bracketed(node.results)} = {call}")
    lines = [
        "def _score(record):",
        f"    row = _Row(record, COLUMNS, {model.missing_markers!a})",
        *(f"    {line}" for line in body),
        f"    return {_bracketed(model.predictions)}, {_bracketed(model.probabilities)}",
    ]
    parts = [runtime("python_runtime.py").rstrip(), "\n".join(tables), "\n".join(lines)]
    return "\n\n\n".join([*parts, *_entry_points(model)]) + "\n"


def _entry_points(model: Description) -> Iterator[str]:
    is_single = len(model.predictions) == 1
    if model.classes and is_single:
        summary, result = "The most probable of `CLASSES`", "CLASSES[int(_score(record)[0][0])]"
    elif model.classes:
        summary, result = "0 or 1 for each label", "list(map(int, _score(record)[0]))"
    elif is_single:
        summary, result = "The prediction", "_score(record)[0][0]"
    else:
        summary, result = "The prediction of each output", "_score(record)[0]"
    yield f'def predict(record):\n    """{summary}."""\n    return {result}'
    if model.classes:
        summary = f"The probability of each {'of `CLASSES`' if is_single else 'label'}"
        yield f'def predict_proba(record):\n    """{summary}."""\n    return _score(record)[1]'


def _table_name(node: Node) -> str:
    return f"_STEP_{node.results[0].number}"


def _read(column: Input, encoder: Node | None) -> str:
    """The call that checks and converts a cell. `encoder` is the node with its categories."""
    if column.kind == "text":
        return f"row.text({column.name!a}, {_table_name(encoder) if encoder else {}})"
    if column.kind in ("date", "time"):
        return f"row.{column.kind}({column.name!a}, {column.date_format!a})"
    if column.decimal_mark == ",":
        return f"row.grouped_number({column.name!a})"
    return f"row.{column.kind}({column.name!a})"


def _step(node: Node, name: str) -> tuple[str, str]:
    """The constant that a node needs under this name, if any, and its expression."""
    step, operands = node.step, node.operands
    match step:
        case Apply(function):
            return "", _FUNCTIONS[function].format(*operands, all=_joined(operands))
        case Encode(codes, unseen, trims):
            pairs = wrapped((f"{key!a}: {code}" for key, code in codes.items()), ", ")
            return f"{{\n{pairs}\n}}", f"_code({name}, {unseen}, {trims}, {operands[0]})"
        case Forest():
            tables = {key: each for key, each in step._asdict().items() if key != "category_counts"}
            keywords = "".join(f"    {key}={_text(each)},\n" for key, each in tables.items())
            features, margins = operands[: step.feature_count], operands[step.feature_count :]
            call = f"{name}({_bracketed(features)}, {_bracketed(margins)})"
            return f"_Forest(\n    {step.leaves.shape[1]},\n{keywords})", call
        case Words(words, weights):
            return f"{_list(words)}, {_rows(weights)}", f"_word_sums(*{name}, {operands[0]})"
        case Lookup(keys, table):
            return f"_Lookup({_rows(keys)}, {_rows(table)})", f"{name}({_joined(operands)})"
        case Interpolate(knots, heights):
            constant = f"_doubles({_text(knots)}), {_rows(heights)}"
            return constant, f"_interpolate(*{name}, {operands[0]})"
        case Kernel(centres, weights, is_smooth):
            constant = f"{_rows(centres)}, {_rows(weights.T)}, {is_smooth}"
            return constant, f"_kernel(*{name}, {_bracketed(operands)})"
        case Affine(weights, biases):
            constant = f"{_rows(weights.T)}, _doubles({_text(biases)})"
            return constant, f"_affine(*{name}, {_bracketed(operands)})"
        case _:
            assert_never(step)


def _joined(operands: Iterable[Operand]) -> str:
    return ", ".join(map(str, operands))


def _bracketed(operands: Iterable[Operand]) -> str:
    return f"[{_joined(operands)}]"


def _rows(table: Array) -> str:
    reader = "_singles" if table.dtype == np.float32 else "_doubles"
    return f"_rows({table.shape[1]}, {reader}({_text(table)}))"


def _list(items: Iterable[object]) -> str:
    return "[\n" + wrapped(map(ascii, items), ", ") + "\n]"


def _text(numbers: Array) -> str:
    """Numbers in a string, which Python reads many times faster than it compiles a list."""
    return '"""\n' + wrapped(spelled(numbers), " ") + '\n    """'
