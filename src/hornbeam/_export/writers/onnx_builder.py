"""An ONNX graph as it is being built. Each variable is a tensor of shape [N, 1]."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from hornbeam._export.graph import Description, Operand

ML_DOMAIN = "ai.onnx.ml"


class Builder:
    """The operators and constants so far, and the name of the tensor that holds each operand."""

    def __init__(self, model: Description) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.input_names = {each.name for each in model.inputs}
        self._tensors: dict[Operand, str] = {each.variable: each.name for each in model.inputs}
        self._names = (name for at in count() if (name := f"t{at}") not in self.input_names)
        self._first_input = model.inputs[0].name
        self._has_rows = set(self._tensors.values())

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add an operator, and return the name of its output."""
        return self.op_with_outputs(1, operator, *inputs, **attributes)[0]

    def op_with_outputs(
        self, outputs: int, operator: str, *inputs: str, **attributes: Any
    ) -> list[str]:
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        if not self._has_rows.isdisjoint(inputs):
            self._has_rows.update(names)
        return names

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), next(self._names)))
        return str(self.constants[-1].name)

    def define(self, variables: Sequence[Operand], matrix: str) -> None:
        """Make these variables the columns of a tensor."""
        width, names = len(variables), [matrix]
        if width > 1:
            names = self.op_with_outputs(width, "Split", matrix, axis=1, num_outputs=width)
        self._tensors.update(zip(variables, names, strict=True))

    def tensor(self, operand: Operand) -> str:
        """An operand's tensor. A constant's has one row, which operators broadcast."""
        if operand not in self._tensors:
            self._tensors[operand] = self.constant(np.full((1, 1), operand, np.float64))
        return self._tensors[operand]

    def matrix(self, operands: Sequence[Operand]) -> str:
        """The operands side by side, with a row for each of the input's."""
        columns = [
            x if x in self._has_rows else self.op("Expand", x, self.op("Shape", self._first_input))
            for x in map(self.tensor, operands)
        ]
        return self.op("Concat", *columns, axis=1)

    def positions(self, tensor: str, keys: Any) -> str:
        """Each item's position among distinct keys, or their number if it is not among them."""
        arrays = {"keys": keys, "values": np.arange(len(keys)), "default": np.array([len(keys)])}
        attributes = {f"{name}_tensor": numpy_helper.from_array(x) for name, x in arrays.items()}
        return self.op("LabelEncoder", tensor, domain=ML_DOMAIN, **attributes)

    def flat(self, tensor: str) -> str:
        return self.op("Reshape", tensor, self.constant([-1]))
