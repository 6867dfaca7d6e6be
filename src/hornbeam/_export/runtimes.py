"""Running an exported file in its own runtime.

Each function takes a column for each of the model's inputs: float64 with NaN, in which dates and
times are days, or text with None. It returns a column for each number that the file computes.
"""

import ctypes
import math
import runpy
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError
from hornbeam._export.graph import Description, Input
from hornbeam._export.writers.c import prefix_for
from hornbeam._export.writers.tmva import as_bdt
from hornbeam._extras import needing_extras

Cells = Mapping[str, Array]

_ONNX_BATCH = 2048  # A kernel model takes memory for each row and centre.
_C_CELL = np.dtype([("number", np.float64), ("text", np.uintp)], align=True)
_C_PROGRAM = """
#include "model.h"
void score(const {prefix}_cell *cells, long rows, double *out) {{
    for (long row = 0; row < rows; row++) {{
        {prefix}_{function}(cells + row * {prefix}_COLUMNS, out + row * {width});
    }}
}}
"""


def run_onnx(path: Path, model: Description, cells: Cells) -> F64:
    """The probabilities, or else the predictions, from ONNX Runtime."""
    with needing_extras("Running an ONNX model"):
        import onnxruntime

        from hornbeam._export.writers.onnx_steps import NULL_TEXTS

    feed = {}
    for column in model.inputs:
        values = cells[column.name]
        if column.kind == "text":
            known = model.categories_of(column)
            null = next((each for each in NULL_TEXTS if each not in known), "")
            values = np.array([null if each is None else each for each in values], object)
        feed[column.name] = values[:, None]
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    starts = range(0, len(cells[model.inputs[0].name]), _ONNX_BATCH)
    batches = (
        {name: x[start : start + _ONNX_BATCH] for name, x in feed.items()} for start in starts
    )
    return np.concatenate([session.run(None, batch)[-1] for batch in batches])


def run_c(path: Path, model: Description, cells: Cells) -> F64:
    """The probabilities, or else the predictions, from the header as the system compiles it."""
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        raise HornbeamError("Running a header needs a C compiler: cc, gcc or clang.")
    rows, width = len(cells[model.inputs[0].name]), len(model.probabilities or model.predictions)
    table, out = np.zeros((rows, len(model.inputs)), _C_CELL), np.zeros((rows, width))
    buffers = []  # They must outlive the call.
    for position, column in enumerate(model.inputs):
        values = cells[column.name]
        if column.kind != "text":
            table["number"][:, position] = values
            continue
        own = {text: ctypes.create_string_buffer(text.encode()) for text in {*values} - {None}}
        table["text"][:, position] = [0 if x is None else ctypes.addressof(own[x]) for x in values]
        buffers.append(own)
    function = "predict_proba" if model.probabilities else "predict"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shutil.copyfile(path, Path(folder, "model.h"))
        source = _C_PROGRAM.format(prefix=prefix_for(path), function=function, width=width)
        Path(folder, "score.c").write_text(source, encoding="ascii")
        run_program([compiler, "-O1", "-shared", "-fPIC", "score.c", "-o", "score.so"], cwd=folder)
        library = ctypes.CDLL(str(Path(folder, "score.so")))
        library.score(table.ctypes, ctypes.c_long(rows), out.ctypes)
    return out


def run_python(path: Path, model: Description, cells: Cells) -> F64:
    """The probabilities, or else the predictions, from the module."""
    score = runpy.run_path(str(path))["predict_proba" if model.probabilities else "predict"]
    columns = {each.name: as_objects(each, cells[each.name]) for each in model.inputs}
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return np.array([np.atleast_1d(score(record)) for record in records])


def run_tmva(path: Path, model: Description, cells: Cells) -> F64:
    """The probabilities, or else the predictions, from `TMVA::Reader` in ROOT's interpreter."""
    if (root := shutil.which("root")) is None:
        raise HornbeamError("Running TMVA's XML needs ROOT's program, root, on the PATH.")
    bdt, names = as_bdt(model), [each.name for each in model.inputs]
    rows = np.column_stack([cells[name] for name in names]).astype(np.float32)
    marker = next((each for markers in bdt.markers for each in markers), math.inf)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(path, Path(folder, "model.xml"))
        shutil.copyfile(Path(__file__).with_name("tmva_reader.C"), Path(folder, "tmva_reader.C"))
        Path(folder, "names.txt").write_text("\n".join(names), encoding="utf-8")
        np.where(np.isnan(rows), np.float32(marker), rows).tofile(Path(folder, "cells.bin"))
        run_program(
            [root, "-l", "-b", "-n", "-q", f"tmva_reader.C('{bdt.analysis[0]}')"], cwd=folder
        )
        responses = np.fromfile(Path(folder, "out.bin"), np.float32).reshape(len(rows), -1)
    values = responses.astype(np.float64)
    return (values + 1) / 2 if bdt.analysis == "Classification" else values


def as_objects(column: Input, values: Array) -> list[Any]:
    """The cells as Python's own types, with None for a missing one. A time is a `timedelta`."""
    if column.kind == "text":
        return list(values)
    convert: Any = {
        "date": lambda days: datetime(1970, 1, 1) + timedelta(days),
        "time": timedelta,
        "duration": timedelta,
    }.get(column.kind, float)
    return [None if math.isnan(each) else convert(each) for each in values.tolist()]


def run_program(command: list[str], **options: Any) -> bytes:
    """What a program prints. If it fails, the error quotes its complaint."""
    done = subprocess.run(command, capture_output=True, check=False, **options)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[:500]
        raise HornbeamError(f"{Path(command[0]).name} failed: {complaint}")
    return bytes(done.stdout)
