"""Opening a model file without knowing what wrote it."""

from typing import Any

from hornbeam._api.booster.persistence import ModelSource, read_model_source
from hornbeam._api.fitted import BoosterModel, FittedModel
from hornbeam._api.kfold import KFOLD_KEY, KFoldModel, read_kfold
from hornbeam._api.metadata import saved_estimator_type, schema_of
from hornbeam._engine import AUTO_KEY, PARAMS_KEY, HornbeamError, read_document, reading
from hornbeam._extras import needing_extras
from hornbeam.core import Booster

_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_FOREST_DEFAULTS = ("learning_rate", "subsample", "colsample_bynode", "reg_lambda")
_TYPES = {"binary": "classifier", "multiclass": "classifier", "ranking": "ranker"}


@needing_extras("An estimator")
def load(path: ModelSource) -> Any:
    """Open any model file as the fitted estimator that suits it.

    The file may come from a `Booster`, an estimator, an automatic estimator, Dask or the command
    line, of any release. Or it may be XGBoost's, LightGBM's text, or CatBoost's JSON with numeric
    features. Loading runs no code, so pickles are refused. The estimator has the training
    parameters that a file of hornbeam's remembers.

    Args:
        path: The file's name, or its bytes.

    Returns:
        An `AutoClassifier`, `AutoRegressor` or `hep.KFoldClassifier` for a file of theirs.
        Otherwise an `XGBClassifier`, `XGBRanker` or `XGBRegressor`, by the estimator that saved the
        file or else by the objective.
        One round of parallel trees gives an `XGBRFClassifier` or `XGBRFRegressor`.

    Examples:
        >>> import hornbeam as xgb
        >>> model = xgb.XGBClassifier().fit([[0.0], [1.0]] * 10, ["no", "yes"] * 10)
        >>> model.save_model("model.json")
        >>> xgb.load("model.json").predict([[1.0]]).tolist()
        ['yes']
    """
    from hornbeam import sklearn
    from hornbeam._auto.estimators import estimator_in

    content, origin = _read(path)
    if _has_key(AUTO_KEY, content, origin):
        return estimator_in(content, origin)
    if _has_key(KFOLD_KEY, content, origin):
        from hornbeam.hep import KFoldClassifier

        return KFoldClassifier()._load(content, origin)
    booster = _booster_in(content, origin)
    model, task = booster._learner.model, booster._learner.predictor.objective.task
    by_content = "classifier" if schema_of(booster).classes is not None else _TYPES.get(task)
    is_forest = model.round_count == 1 and model.parallel_trees > 1
    estimator: sklearn.XGBModel
    match saved_estimator_type(booster) or by_content:
        case "classifier":
            estimator = sklearn.XGBRFClassifier() if is_forest else sklearn.XGBClassifier()
        case "ranker":
            estimator = sklearn.XGBRanker()
        case _:
            estimator = sklearn.XGBRFRegressor() if is_forest else sklearn.XGBRegressor()
    if isinstance(estimator, sklearn.XGBRFClassifier | sklearn.XGBRFRegressor):
        estimator.n_estimators = model.parallel_trees
        if PARAMS_KEY in model.notes:  # A forest's defaults would hide those of the file.
            estimator.set_params(**dict.fromkeys(_FOREST_DEFAULTS))
    estimator._load_booster(booster)
    return estimator


def load_fitted(path: ModelSource) -> FittedModel:
    """Like `load`, as a `FittedModel`. For a booster it does not import scikit-learn."""
    content, origin = _read(path)
    if _has_key(KFOLD_KEY, content, origin):
        by, boosters = read_kfold(content, origin)
        return KFoldModel(by, list(map(BoosterModel, boosters)))
    if not _has_key(AUTO_KEY, content, origin):
        return BoosterModel(_booster_in(content, origin))
    from hornbeam._auto import fitted, storage

    return fitted.EnsembleModel(storage.read(content, origin))


def _read(path: ModelSource) -> tuple[bytes, str]:
    content, origin = read_model_source(path)
    if content.startswith(_PICKLE_STARTS):
        raise HornbeamError(
            f"{origin} is a pickle, which could run any code, and not a model file. If you trust "
            "it, open it with pickle or joblib, and then call save_model."
        )
    return content, origin


def _has_key(key: str, content: bytes, origin: str) -> bool:
    """Whether the file has the key that marks one of our own formats."""
    if key.encode() not in content:
        return False
    with reading(origin):
        return key in read_document(content)


def _booster_in(content: bytes, origin: str) -> Booster:
    booster = Booster()
    booster._load_bytes(content, origin)
    return booster
