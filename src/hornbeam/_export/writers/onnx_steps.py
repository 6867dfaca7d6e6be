"""The operators of each kind of step. Each function returns a tensor of rows by results."""

import math
from collections.abc import Sequence
from typing import assert_never

import numpy as np
from onnx import TensorProto

from hornbeam._export.forest import Forest
from hornbeam._export.graph import (
    Affine,
    Apply,
    Encode,
    Function,
    Interpolate,
    Kernel,
    Lookup,
    Node,
    Operand,
    Words,
)
from hornbeam._export.writers.onnx_builder import ML_DOMAIN, Builder
from hornbeam._export.writers.onnx_trees import tree_attributes

NULL_TEXTS = ("", "None", "nan", "<NA>")
"""A tensor of strings has no null, so these stand for a missing category, unless they are one.

All but the first are what ONNX Runtime makes of the nulls in an array of Python's objects.
"""

_SEPARATORS = [chr(code) for code in range(128) if not chr(code).isalnum() and code != ord(" ")]
_OPERATORS: dict[Function, str] = {
    "add": "Sum",
    "max": "Max",
    "min": "Min",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "abs": "Abs",
    "floor": "Floor",
    "exp": "Exp",
    "log": "Log",
}


def add_node(builder: Builder, node: Node) -> None:
    """Add a node's operators, and define its results."""
    step, operands = node.step, node.operands
    match step:
        case Apply(function):
            result = _apply(builder, function, *map(builder.tensor, operands))
        case Encode(codes, unseen, trims):
            codes, texts = dict.fromkeys(NULL_TEXTS, math.nan) | codes, builder.tensor(operands[0])
            texts = _trimmed(builder, texts) if trims else texts
            found = builder.positions(texts, np.array(list(codes), object))
            result = builder.op("Gather", builder.constant([*codes.values(), unseen]), found)
        case Words():
            result = _words(builder, step, builder.tensor(operands[0]))
        case Lookup():
            result = _lookup(builder, step, operands)
        case Interpolate():
            result = _interpolate(builder, step, builder.tensor(operands[0]))
        case Kernel():
            result = _kernel(builder, step, builder.matrix(operands))
        case Affine(weights, biases):
            constants = builder.constant(weights), builder.constant(biases)
            result = builder.op("Gemm", builder.matrix(operands), *constants)
        case Forest():
            result = _forest(builder, step, operands)
        case _:
            assert_never(step)
    builder.define(node.results, result)


def _doubles(builder: Builder, tensor: str) -> str:
    return builder.op("Cast", tensor, to=TensorProto.DOUBLE)


def _apply(builder: Builder, function: Function, *tensors: str) -> str:
    op = builder.op
    match function:
        case "float32":
            return _doubles(builder, op("Cast", tensors[0], to=TensorProto.FLOAT))
        case "if_less":
            return op("Where", op("Less", *tensors[:2]), *tensors[2:])
        case "if_equal":
            return op("Where", op("Equal", *tensors[:2]), *tensors[2:])
        case "if_missing":
            return op("Where", op("IsNaN", tensors[0]), *tensors[1:])
    return op(_OPERATORS[function], *tensors)


def _trimmed(builder: Builder, texts: str) -> str:
    """With no separator, `StringSplit` drops outer spaces. Blank texts give no piece."""
    op, constant = builder.op, builder.constant
    pieces, _ = builder.op_with_outputs(2, "StringSplit", builder.flat(texts), maxsplit=0)
    blanks = op("Expand", constant(np.array([""], object)), op("Shape", texts))
    return op("Gather", op("Concat", pieces, blanks, axis=1), constant([0]), axis=1)


def _words(builder: Builder, step: Words, texts: str) -> str:
    """`StringSplit` takes one separator, so the pieces are split at each in turn.

    They stay in one flat list, beside the number of each one's row.
    """
    op, constant = builder.op, builder.constant
    count = op("Gather", op("Shape", texts), constant(0))
    rows = op("Range", constant(0), count, constant(1))
    pieces = op("StringNormalizer", builder.flat(texts), case_change_action="LOWER", locale="C")
    # A last word that is in no vocabulary keeps the list from ever being empty.
    pieces = op("StringConcat", pieces, constant(np.array([" X"], object)))
    for separator in [" ", *_SEPARATORS]:
        table, _ = builder.op_with_outputs(2, "StringSplit", pieces, delimiter=separator)
        is_filled = builder.flat(op("Not", op("Equal", table, constant(np.array([""], object)))))
        owners = op("Expand", op("Unsqueeze", rows, constant([1])), op("Shape", table))
        pieces, rows = op("Compress", table, is_filled), op("Compress", owners, is_filled)
    size = constant(len(step.words) + 1)
    words = builder.positions(pieces, np.array(step.words, object))
    pairs = op("Unique", op("Add", op("Mul", rows, size), words))
    weights = constant(np.pad(step.weights, [(0, 1), (0, 0)]))
    terms = _doubles(builder, op("Gather", weights, op("Mod", pairs, size)))
    zeros = builder.matrix([0.0] * step.weights.shape[1])
    places = op("Unsqueeze", op("Div", pairs, size), constant([1]))
    return op("ScatterND", zeros, places, terms, reduction="add")


def _lookup(builder: Builder, step: Lookup, operands: Sequence[Operand]) -> str:
    """The keys are matched one at a time, each narrowing down the run of rows that fit."""
    op, constant = builder.op, builder.constant
    runs, found = np.zeros(len(step.keys), np.int64), constant(0)
    for operand, keys in zip(operands, step.keys.T.astype(np.float64), strict=True):
        distinct, digits = np.unique(keys, return_inverse=True)
        digit, base = builder.positions(builder.matrix([operand]), distinct), len(distinct) + 1
        prefixes, runs = np.unique(runs * base + digits, return_inverse=True)
        found = builder.positions(op("Add", op("Mul", found, constant(base)), digit), prefixes)
    return _doubles(builder, op("Gather", constant(step.table), builder.flat(found)))


def _interpolate(builder: Builder, step: Interpolate, x: str) -> str:
    """The first height, plus the share of each segment's rise that x has reached."""
    op, constant = builder.op, builder.constant
    shares = op("Div", op("Sub", x, constant(step.knots[:-1])), constant(np.diff(step.knots)))
    shares = op("Clip", shares, constant(0.0), constant(1.0))
    rises = np.diff(step.heights[:-1], axis=0)
    heights = op("Gemm", shares, constant(rises), constant(step.heights[0]))
    return op("Where", op("IsNaN", x), constant(step.heights[-1:]), heights)


def _kernel(builder: Builder, step: Kernel, points: str) -> str:
    op, constant = builder.op, builder.constant
    centres = _doubles(builder, constant(step.centres))
    norms = constant(np.square(step.centres.astype(np.float64)).sum(axis=1))
    squares = op("Gemm", points, centres, norms, alpha=-2.0, transB=1)
    squares = op("Add", squares, op("ReduceSumSquare", points, constant([1])))
    distances = op("Sqrt", op("Max", squares, constant(0.0)))
    likeness = op("Exp", op("Neg", distances))
    if step.is_smooth:
        likeness = op("Mul", likeness, op("Add", distances, constant(1.0)))
    return op("MatMul", likeness, _doubles(builder, constant(step.weights)))


def _forest(builder: Builder, forest: Forest, operands: Sequence[Operand]) -> str:
    features, margins = operands[: forest.feature_count], operands[forest.feature_count :]
    singles = builder.op("Cast", builder.matrix(features or [0.0]), to=TensorProto.FLOAT)
    attributes = tree_attributes(forest) | {"n_targets": len(margins)}
    sums = builder.op("TreeEnsembleRegressor", singles, domain=ML_DOMAIN, **attributes)
    return builder.op("Add", builder.matrix(margins), _doubles(builder, sums))
