"""A header for C99 and C++: `c_runtime.h`, then the model's steps, and then its public functions.

Trees are tables and not nested branches, which a compiler would take minutes over.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import assert_never

import numpy as np

from hornbeam._engine import Array, HornbeamError
from hornbeam._export.forest import Forest
from hornbeam._export.graph import (
    Affine,
    Apply,
    Description,
    Encode,
    Function,
    Interpolate,
    Kernel,
    Lookup,
    Node,
    Operand,
    Variable,
    Words,
)
from hornbeam._export.writers.source import runtime, spelled, wrapped

_FUNCTIONS: dict[Function, str] = {
    "add": "{0} + {1}",
    "max": "{0} > {1} ? {0} : {1}",
    "min": "{0} < {1} ? {0} : {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "abs": "{0} < 0 ? 0 - {0} : {0}",
    "floor": "{prefix}_floor_({0})",
    "exp": "{prefix}_exp_({0})",
    "log": "{prefix}_log_({0})",
    "float32": "(float){0}",
    "if_less": "{0} < {1} ? {2} : {3}",
    "if_equal": "{0} == {1} ? {2} : {3}",
    "if_missing": "{0} != {0} ? {1} : {2}",
}
_SUMMARY = """\
/* A hornbeam model, for C99 or C++. It allocates nothing and keeps no state.
 *
 * A row is an array of MODEL_COLUMNS cells, in the order of the MODEL_column_ constants.
 * Its functions are at the end of this file.
 */
#ifndef HORNBEAM_MODEL_H
#define HORNBEAM_MODEL_H
"""


def prefix_for(path: str | os.PathLike[str]) -> str:
    """What the names in a header start with: its own name, so that a program may have several."""
    stem = _identifier(Path(path).stem)
    return stem if stem[:1].isalpha() else f"model_{stem}".rstrip("_")


def write(model: Description, prefix: str) -> str:
    """The header's source. Users' text enters it only as escaped literals and as identifiers."""
    header = f"{_SUMMARY}\n{runtime('c_runtime.h')}".replace("MODEL", prefix)
    parts = [header, _constants(model, prefix), _score(model, prefix), *_functions(model, prefix)]
    return "\n".join([*parts, "#endif\n"])


def _identifier(text: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", text))


def _constants(model: Description, prefix: str) -> str:
    lines, taken = [], set()
    for position, column in enumerate(model.inputs):
        name = _identifier(column.name)
        while not name or name in taken:
            name = f"{name}_{position}".lstrip("_")
        taken.add(name)
        lines.append(f"    {prefix}_column_{name}, /* {column.kind} */")
    counts = {"PREDICTIONS": len(model.predictions)}
    if model.classes:
        counts["PROBABILITIES"] = len(model.probabilities)
    sizes = ", ".join(f"{prefix}_{name} = {count}" for name, count in counts.items())
    return "\n".join(["enum {", *lines, f"    {prefix}_COLUMNS", "};", f"enum {{ {sizes} }};\n"])


def _functions(model: Description, prefix: str) -> Iterator[str]:
    def entry(name: str, summary: str, results: Sequence[Operand]) -> str:
        lines = [
            f"double v[{_variable_count(model)}];",
            f"{prefix}_score_(row, v);",
            *(f"out[{at}] = {_operand(each)};" for at, each in enumerate(results)),
        ]
        signature = f"void {prefix}_{name}(const {prefix}_cell *row, double *out)"
        return _function(f"Writes {summary}.", signature, lines)

    def names(function: str, summary: str, texts: Sequence[str]) -> str:
        lines = [
            _array("char *const", "names", map(_string, texts)),
            f"return at >= 0 && at < {len(texts)} ? names[at] : NULL;",
        ]
        return _function(summary, f"const char *{prefix}_{function}(int at)", lines)

    yield names("name", "A column's name.", [each.name for each in model.inputs])
    if not model.classes:
        yield entry("predict", f"{prefix}_PREDICTIONS predictions", model.predictions)
        return
    yield names("class", "A class's label.", list(map(str, model.classes)))
    yield entry("predict", f"{prefix}_PREDICTIONS numbers of classes", model.predictions)
    yield entry("predict_proba", f"{prefix}_PROBABILITIES probabilities", model.probabilities)


def _variable_count(model: Description) -> int:
    return len(model.inputs) + sum(len(node.results) for node in model.nodes)


def _function(summary: str, signature: str, statements: Iterable[str]) -> str:
    return f"/* {summary} */\nstatic inline {signature} {_block(statements)}\n"


def _block(statements: Iterable[str]) -> str:
    return "{\n    " + "\n".join(statements).replace("\n", "\n    ") + "\n}"


def _score(model: Description, prefix: str) -> str:
    texts: dict[Operand, str] = {}
    lines = ["(void)row, (void)v;"]
    for position, column in enumerate(model.inputs):
        if column.kind == "text":
            texts[column.variable] = f"row[{position}].text"
        elif column.kind != "ignored":
            lines.append(f"{_operand(column.variable)} = row[{position}].number;")
    for node in model.nodes_for([*model.predictions, *model.probabilities]):
        statements = list(_statements(node, texts, prefix))
        lines += statements if isinstance(node.step, Apply) else [_block(statements)]
    signature = f"void {prefix}_score_(const {prefix}_cell *row, double *v)"
    return _function("All of the model's steps.", signature, lines)


def _statements(node: Node, texts: dict[Operand, str], prefix: str) -> Iterator[str]:
    """The code of one node. Its results lie side by side in `v`."""
    step, operands = node.step, list(map(_operand, node.operands))
    result, width = _operand(node.results[0]), len(node.results)
    match step:
        case Apply("add" | "max" | "min" as function):
            for left, right in zip(
                [operands[0], *[result] * len(operands)], operands[1:], strict=False
            ):
                yield f"{result} = {_FUNCTIONS[function].format(left, right)};"
        case Apply(function):
            yield f"{result} = {_FUNCTIONS[function].format(*operands, prefix=prefix)};"
        case Encode(codes, unseen, trims):
            keys = sorted(codes)  # As their bytes in UTF-8 sort too.
            yield _array("char *const", "keys", map(_string, keys))
            yield _numbers("codes", np.array([*map(codes.get, keys), unseen]))
            text = texts[node.operands[0]]
            yield f"{result} = {prefix}_code_(keys, codes, {len(keys)}, {trims:d}, {text});"
        case Words(words, weights):
            yield _array("char *const", "words", map(_string, words))
            yield _numbers("weights", weights)
            yield f"unsigned char found[{len(words) // 8 + 1}] = {{0}};"
            yield f"{prefix}_find_words_(words, {len(words)}, {texts[node.operands[0]]}, found);"
            yield f"{prefix}_sum_rows_(weights, {len(words)}, found, &{result}, {width});"
        case Lookup(key_rows, table):
            yield _numbers("keys", key_rows.astype(np.float64))
            yield _numbers("table", table)
            yield _array("double", "x", operands, is_static=False)
            yield f"const ptrdiff_t at = {prefix}_find_(keys, {len(key_rows)}, x, {len(operands)});"
            for lane, each in enumerate(node.results):
                yield f"{_operand(each)} = table[at * {width} + {lane}];"
        case Interpolate(knots, heights):
            yield _numbers("knots", knots)
            yield _numbers("heights", heights)
            arguments = f"knots, heights, {len(knots)}, {operands[0]}, &{result}, {width}"
            yield f"{prefix}_interpolate_({arguments});"
        case Kernel(centres, weights, is_smooth):
            yield _numbers("centres", np.hstack([centres, weights]))
            yield _array("double", "x", operands, is_static=False)
            arguments = f"centres, {len(centres)}, {is_smooth:d}, x, {len(operands)}"
            yield f"{prefix}_kernel_({arguments}, &{result}, {width});"
        case Forest():
            yield from _forest_tables(step, prefix)
            yield _array("double", "x", operands[: step.feature_count], is_static=False)
            for margin, start in zip(node.results, operands[step.feature_count :], strict=True):
                yield f"{_operand(margin)} = {start};"
            tables = f"trees, {len(step.roots)}, splits, sets, leaves, {step.leaves.shape[1]}"
            yield f"{prefix}_forest_({tables}, x, &{result});"
        case Affine(weights, biases):
            yield _numbers("weights", np.vstack([biases, weights]).T)
            yield _array("double", "x", operands, is_static=False)
            yield f"{prefix}_affine_(weights, x, {len(operands)}, &{result}, {width});"
        case _:
            assert_never(step)


def _forest_tables(forest: Forest, prefix: str) -> Iterator[str]:
    def records(*fields: list[str]) -> list[str]:
        rows = zip(*fields, strict=True) if fields[0] else [["0"] * len(fields)]
        return ["{" + ",".join(row) + "}" for row in rows]

    links = forest.features, forest.lefts, forest.rights, forest.default_lefts
    ranges = forest.set_starts[:-1], forest.set_starts[1:]
    thresholds = [_float(each, "f") for each in spelled(forest.thresholds)]
    yield _array(
        f"{prefix}_tree_", "trees", records(spelled(forest.roots), spelled(forest.outputs))
    )
    yield _array(f"{prefix}_split_", "splits", records(thresholds, *map(spelled, links + ranges)))
    yield _array("int32_t", "sets", spelled(forest.sets))
    yield _numbers("leaves", forest.leaves)


def _numbers(name: str, numbers: Array) -> str:
    """An array of floats or of doubles, as the numbers are."""
    item_type, suffix = ("float", "f") if numbers.dtype == np.float32 else ("double", "")
    return _array(item_type, name, (_float(each, suffix) for each in spelled(numbers)))


def _array(item_type: str, name: str, items: Iterable[str], is_static: bool = True) -> str:
    """C has no empty arrays, so one without items gets a 0."""
    storage = "static const" if is_static else "const"
    return f"{storage} {item_type} {name}[] = {{\n{wrapped(list(items) or ['0'], ', ')}\n}};"


def _float(text: str, suffix: str = "") -> str:
    return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(text, text + suffix)


def _operand(operand: Operand) -> str:
    return f"v[{operand.number}]" if isinstance(operand, Variable) else _float(repr(operand))


def _string(text: str) -> str:
    """A literal in which all but plain characters are octal escapes. `?` could start a trigraph."""
    if "\0" in text:
        raise HornbeamError(f"A string in C cannot hold {text!r}, which has a NUL character.")
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'
