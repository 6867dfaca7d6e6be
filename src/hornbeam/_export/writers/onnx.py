"""An ONNX model of standard operators, in which each variable is a tensor of shape [N, 1]."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper

import hornbeam
from hornbeam._engine import HornbeamError, warn
from hornbeam._export.graph import Description
from hornbeam._export.writers.onnx_builder import ML_DOMAIN, Builder
from hornbeam._export.writers.onnx_steps import NULL_TEXTS, add_node

_OPSETS = {"": 20, ML_DOMAIN: 4}
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 1


def write(model: Description) -> bytes:
    """The serialised model."""
    if not all(column.name for column in model.inputs):
        raise HornbeamError(
            "An input in ONNX needs a name, but one of the model's columns has none."
        )
    _warn_of_null_texts(model)
    builder = Builder(model)
    for node in model.nodes_for([*model.predictions, *model.probabilities]):
        add_node(builder, node)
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


def _warn_of_null_texts(model: Description) -> None:
    for column in model.inputs:
        steps = model.encodings_of(column)
        known = {
            text for step in steps for text, code in step.codes.items() if not math.isnan(code)
        }
        taken = [text for text in NULL_TEXTS if text and text in known]
        if taken and (free := [text for text in NULL_TEXTS if text not in known]):
            warn(
                f"Column {column.name!r} has the category {taken[0]!r}, which is also what ONNX "
                f"Runtime makes of a null. Give it {free[0]!r} for a missing value."
            )


def _outputs(builder: Builder, model: Description) -> Iterator[Any]:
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
