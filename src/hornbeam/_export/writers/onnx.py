"""An ONNX model of standard operators, in which each variable is a tensor of shape [N, 1]."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, assert_never

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import hornbeam
from hornbeam._engine import Array, HornbeamError, warn
from hornbeam._export.forest import Forest
from hornbeam._export.graph import Affine, Apply, Description, Encode, Function, Node, Operand
from hornbeam._export.writers.onnx_trees import tree_attributes

NULL_TEXTS = ("", "None", "nan", "<NA>")
"""A tensor of strings has no null, so these stand for one, unless they are categories.

All but the first are what ONNX Runtime makes of the nulls in an array of Python's objects.
"""

_ML = "ai.onnx.ml"
_OPSETS = {"": 17, _ML: 3}
_IR_VERSION = 8
_MOST_BYTES = 2**31 - 1
_OPERATORS: dict[Function, str] = {
    "add": "Sum",
    "max": "Max",
    "min": "Min",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "abs": "Abs",
    "exp": "Exp",
    "log": "Log",
}


def write(model: Description) -> bytes:
    """The serialised model."""
    if not all(column.name for column in model.inputs):
        raise HornbeamError(
            "An input in ONNX needs a name, but one of the model's columns has none."
        )
    builder = _Builder(model)
    for node in model.nodes_for([*model.predictions, *model.probabilities]):
        builder.add(node)
    inputs = [
        helper.make_tensor_value_info(
            each.name, TensorProto.STRING if each.kind == "text" else TensorProto.DOUBLE, ["N", 1]
        )
        for each in model.inputs
    ]
    outputs = list(_outputs(builder, model))
    graph = helper.make_graph(builder.nodes, "hornbeam", inputs, outputs, builder.constants)
    document = helper.make_model(
        graph,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        producer_name="hornbeam",
        producer_version=hornbeam.__version__,
    )
    if document.ByteSize() > _MOST_BYTES:
        raise HornbeamError("The model would exceed the 2 GiB that an ONNX file can hold.")
    return bytes(document.SerializeToString())


def _outputs(builder: "_Builder", model: Description) -> Iterator[Any]:
    def output(name: str, source: str, item_type: int, shape: list[Any]) -> Any:
        own = name
        while own in builder.input_names:
            own += "_"
        if own != name:
            warn(f"The model has a column named {name!r}, so that output is named {own!r}.")
        builder.nodes.append(helper.make_node("Identity", [source], [own]))
        return helper.make_tensor_value_info(own, item_type, shape)

    predictions, width = builder.matrix(model.predictions), len(model.predictions)
    if not model.classes:
        yield output("prediction", predictions, TensorProto.DOUBLE, ["N", width])
        return
    classes = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
    positions = builder.op("Cast", predictions, to=TensorProto.INT64)
    labels = builder.op("Gather", builder.constant(classes), positions)
    if width == 1:
        labels = builder.op("Squeeze", labels, builder.constant(np.array([1])))
    label_type = helper.np_dtype_to_tensor_dtype(classes.dtype)
    yield output("label", labels, label_type, ["N"] if width == 1 else ["N", width])
    shape = ["N", len(model.probabilities)]
    yield output("probabilities", builder.matrix(model.probabilities), TensorProto.DOUBLE, shape)


class _Builder:
    """The operators and constants so far, and the name of the tensor that holds each operand."""

    def __init__(self, model: Description) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.input_names = {each.name for each in model.inputs}
        self._tensors: dict[Operand, str] = {each.variable: each.name for each in model.inputs}
        self._texts = {each.variable for each in model.inputs if each.kind == "text"}
        self._names = (name for at in count() if (name := f"t{at}") not in self.input_names)
        self._first_input = model.inputs[0].name
        self._has_rows: set[Operand] = set(self._tensors)  # Others are constant, of shape [1, 1].

    def op(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        name = next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, next(self._names)))
        return str(self.constants[-1].name)

    def tensor(self, operand: Operand) -> str:
        if operand not in self._tensors:
            self._tensors[operand] = self.constant(np.full((1, 1), operand, np.float64))
        return self._tensors[operand]

    def matrix(self, operands: Sequence[Operand]) -> str:
        """The operands side by side, with a row for each of the input's."""
        columns = [
            self.tensor(each)
            if each in self._has_rows
            else self.op("Expand", self.tensor(each), self.op("Shape", self._first_input))
            for each in operands
        ]
        return self.op("Concat", *columns, axis=1)

    def add(self, node: Node) -> None:
        step, operands = node.step, node.operands
        match step:
            case Apply(function):
                result = self._apply(function, *map(self.tensor, operands))
            case Encode():
                result = self._encode(step, operands[0])
            case Forest():
                result = self._forest(step, operands)
            case Affine(weights, biases):
                parts = self.matrix(operands), self.constant(weights), self.constant(biases)
                result = self.op("Gemm", *parts)
            case _:
                assert_never(step)
        names = [result]
        if len(node.results) > 1:
            names = [next(self._names) for _ in node.results]
            self.nodes.append(helper.make_node("Split", [result], names, axis=1))
        self._tensors.update(zip(node.results, names, strict=True))
        if not isinstance(step, Apply) or not self._has_rows.isdisjoint(operands):
            self._has_rows.update(node.results)

    def _apply(self, function: Function, *tensors: str) -> str:
        match function:
            case "float32":
                single = self.op("Cast", tensors[0], to=TensorProto.FLOAT)
                return self.op("Cast", single, to=TensorProto.DOUBLE)
            case "if_less":
                return self.op("Where", self.op("Less", *tensors[:2]), *tensors[2:])
            case "if_equal":
                return self.op("Where", self.op("Equal", *tensors[:2]), *tensors[2:])
            case "if_missing":
                return self.op("Where", self.op("IsNaN", tensors[0]), *tensors[1:])
        return self.op(_OPERATORS[function], *tensors)

    def _encode(self, step: Encode, cell: Operand) -> str:
        tensor, codes = self.tensor(cell), step.codes
        if cell in self._texts:
            codes = dict.fromkeys(NULL_TEXTS, math.nan) | codes
            return self._mapped(tensor, codes, step.unseen, keys_strings=list(codes))
        codes = codes or {0: step.unseen}  # An attribute cannot be empty.
        whole = self.op("Cast", tensor, to=TensorProto.INT64)
        found = self._mapped(whole, codes, step.unseen, keys_int64s=list(codes))
        is_whole = self.op("Equal", tensor, self.op("Cast", whole, to=TensorProto.DOUBLE))
        others = self._apply("if_missing", tensor, tensor, self.tensor(step.unseen))
        return self.op("Where", is_whole, found, others)

    def _mapped(self, tensor: str, codes: dict[Any, float], unseen: float, **keys: Any) -> str:
        values = {"values_floats": list(codes.values()), "default_float": unseen}
        found = self.op("LabelEncoder", tensor, domain=_ML, **keys, **values)
        return self.op("Cast", found, to=TensorProto.DOUBLE)

    def _forest(self, forest: Forest, operands: Sequence[Operand]) -> str:
        features, margins = operands[: forest.feature_count], operands[forest.feature_count :]
        singles = self.op("Cast", self.matrix(features or [0.0]), to=TensorProto.FLOAT)
        attributes = tree_attributes(forest) | {"n_targets": len(margins)}
        sums = self.op("TreeEnsembleRegressor", singles, domain=_ML, **attributes)
        return self.op("Add", self.matrix(margins), self.op("Cast", sums, to=TensorProto.DOUBLE))
