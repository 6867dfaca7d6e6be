"""Reading a model file of any library: hornbeam, XGBoost, LightGBM or CatBoost."""

import re

import numpy as np

from hornbeam._engine import HornbeamError, Model, model_from, read_document, reading
from hornbeam._importers import catboost, lightgbm
from hornbeam._importers.forest import UnsupportedError

_LIGHTGBM_START = re.compile(rb"(\xef\xbb\xbf)?tree\r?\nversion=")
_CATBOOST_START = b"CBM1"


def read_model(content: bytes, origin: str) -> Model:
    """The checked model in a file's bytes. `origin` names the file in errors."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # The checks refuse what is not finite.
            return _read(content, origin)
    except UnsupportedError as error:
        raise HornbeamError(f"{origin} is {error}") from None


def _read(content: bytes, origin: str) -> Model:
    if _LIGHTGBM_START.match(content):
        with reading(origin, "LightGBM model"):
            return lightgbm.read(content.decode("utf-8-sig"))
    if content.startswith(_CATBOOST_START):
        raise UnsupportedError(
            "a CatBoost model in its binary format, which hornbeam does not read. Save it with "
            "save_model(path, format='json'). Its features must all be numeric."
        )
    with reading(origin):
        document = read_document(content)
        if "tree_info" in document and "max_feature_idx" in document:
            raise UnsupportedError(
                "a LightGBM model from dump_model, which LightGBM cannot load either. Save it with "
                "save_model."
            )
        if "features_info" not in document:
            return model_from(document)
    with reading(origin, "CatBoost model"):
        return catboost.read(document)
