"""`export`: choosing the format, describing the model, and writing the file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hornbeam._api.fitted import FittedModel, fitted_model
from hornbeam._api.kfold import KFoldModel
from hornbeam._api.loading import load_fitted
from hornbeam._api.metadata import saved_estimator_type
from hornbeam._engine import HornbeamError, file_errors, warn, write_atomically
from hornbeam._export.booster import booster_margins
from hornbeam._export.graph import Description, Graph
from hornbeam._export.kfold import kfold_margins
from hornbeam._export.outputs import finish
from hornbeam._export.writers import c, python, sql, tmva
from hornbeam._extras import needing_extras

SUFFIXES = (".onnx", ".h", ".py", ".sql", ".xml")


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    table: str | None = None,
    dialect: str | None = None,
    keep: str | Sequence[str] = (),
) -> None:
    """Write a model as a file that scores raw columns without hornbeam.

    The file holds the whole path from a row to its prediction: categories, dates, missing values,
    the offset, the link and the class labels. A model that stopped early is cut at its best round.

    Args:
        model: A `Booster`, a fitted estimator, or the name of a model file.
        path: The file to write, whose suffix gives the format. `.onnx` is an ONNX model with an
            input for each column, and needs `pip install "hornbeam[onnx]"`. `.h` is a header for C
            or C++, whose names start with the file's own. `.py` is a module that needs only the
            standard library. `.sql` is one `SELECT`. `.xml` is a BDT for ROOT's `TMVA::Reader`.
        table: For SQL, the table or view to score, such as `sales` or `shop.sales`. The default
            is `data`.
        dialect: For SQL, `duckdb` (the default), `sqlite` or `postgresql`.
        keep: For SQL, columns of the table to put before the predictions, such as its key.

    Raises:
        XGBoostError: If the format cannot hold some part of the model, which the message names.

    Examples:
        >>> import runpy
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> homes = pd.DataFrame({"town": ["Ely", "York"] * 10, "rooms": range(20)})
        >>> model = xgb.XGBClassifier().fit(homes, ["sold", "unsold"] * 10)
        >>> xgb.export(model, "homes.py")
        >>> runpy.run_path("homes.py")["predict"]({"town": "Ely", "rooms": None})
        'sold'
    """
    options = sql_options(path, table, dialect, keep)
    if isinstance(model, str | os.PathLike):
        description = describe(load_fitted(model))
    else:
        is_estimator = hasattr(model, "fit")
        is_classifier = hasattr(model, "predict_proba") if is_estimator else None
        description = describe(fitted_model(model), is_classifier)
    write(description, path, options)


def format_of(path: str | os.PathLike[str]) -> str:
    """The suffix of a file to export to, checked."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise HornbeamError(
            f"Cannot tell the format of '{os.fspath(path)}'. Its name must end in "
            f"{', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}."
        )
    return suffix


def sql_options(
    path: str | os.PathLike[str], table: str | None, dialect: str | None, keep: str | Sequence[str]
) -> sql.Options:
    """The options with their defaults. It refuses any that the file's format would not use."""
    kept = [keep] if isinstance(keep, str) else list(keep)
    given = {"table": table is not None, "dialect": dialect is not None, "keep": bool(kept)}
    unused = [name for name, is_given in given.items() if is_given]
    if format_of(path) != ".sql" and unused:
        raise HornbeamError(f"The option {unused[0]} is for SQL, and not for '{os.fspath(path)}'.")
    return sql.Options.of(table, dialect, kept)


def describe(model: FittedModel, is_classifier: bool | None = None) -> Description:
    """The model as a graph. Unless told, it is a classifier where `load` would make it one."""
    if is_classifier is None:
        saved = None if model.booster is None else saved_estimator_type(model.booster)
        has_classes = model.schema.classes is not None or model.objective.task == "binary"
        is_classifier = saved == "classifier" if saved else has_classes
    if model.schema.physics:
        warn(
            "The export takes the model's derived physics features as columns, and does not "
            "compute them. hornbeam.higgs.PhysicsFeatures does."
        )
    graph = Graph()
    if model.booster is not None:
        return finish(graph, model, booster_margins(graph, model), is_classifier)
    if isinstance(model, KFoldModel):
        return finish(graph, model, kfold_margins(graph, model), is_classifier)
    from hornbeam._export.automatic import automatic_margins

    return finish(graph, model, automatic_margins(graph, model), is_classifier)


def write(description: Description, path: str | os.PathLike[str], options: sql.Options) -> None:
    """Write the file, atomically."""
    match format_of(path):
        case ".onnx":
            with needing_extras("Exporting to ONNX"):
                from hornbeam._export.writers import onnx
            content = onnx.write(description)
        case ".h":
            content = c.write(description, c.prefix_for(path)).encode()
        case ".py":
            content = python.write(description).encode()
        case ".xml":
            content = tmva.write(description).encode()
        case _:
            content = sql.write(description, options).encode()
    with file_errors():
        write_atomically(path, content)
