"""Saving and loading through Spark ML, in the layout of `xgboost.spark`.

A folder holds `metadata`, which is Spark's JSON of the parameters, and for a model `model`, the
lines of its JSON. An estimator's `xgb_model` is in `init_booster.json`, a Parquet folder. Any
parameters that JSON cannot hold, such as callbacks, are in the metadata as a pickle, which only
an estimator writes and reads: loading a model runs no stored code.
"""

import base64
import pickle
from dataclasses import asdict
from typing import Any, ClassVar, Self

from pyspark import cloudpickle
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import SparkSession, is_remote

from hornbeam._engine import HornbeamError, NewerFormatError
from hornbeam.collective import Config
from hornbeam.core import Booster
from hornbeam.spark._params import SharedParams

_FORMAT_KEY, _FORMAT = "hornbeam_format", 1  # XGBoost's folders have none, and are read as 1.
_START = "init_booster.json"
_LINE_CHARACTERS = 2**22


class Persistent(SharedParams, MLReadable, MLWritable):  # type: ignore[misc]
    """An estimator or a model that Spark ML can save and load."""

    _is_fitted: ClassVar[bool] = False
    _booster: Booster | None = None

    def write(self) -> MLWriter:
        """A writer, for `write().overwrite().save(path)`."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        """A reader, whose `load(path)` also takes what `xgboost.spark` has saved."""
        return _Reader(cls)

    @classmethod
    def _stored_name(cls) -> str:
        """The path by which a pipeline finds the class. It must not need the alias."""
        return f"{cls.__module__.replace('xgboost.spark', 'hornbeam.spark')}.{cls.__name__}"

    def _restore(self, metadata: dict[str, Any]) -> Self:
        """Take the stored parameters. Older releases of XGBoost stored some that have gone."""
        self._resetUid(metadata["uid"])
        self._paramMap.clear()
        for key, assign in (("defaultParamMap", self._setDefault), ("paramMap", self._set)):
            for name, value in metadata[key].items():
                if value is not None and self.hasParam(name):
                    assign(**{name: value})
        if "coll_cfg" in metadata:
            self._set(coll_cfg=Config(**metadata["coll_cfg"]))
        return self


def _survives_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _survives_json(each) for key, each in value.items())
    if isinstance(value, list):
        return all(map(_survives_json, value))
    return value is None or isinstance(value, str | int | float)


def _as_json(booster: Booster) -> str:
    return booster.save_raw("json").decode()


def _write_lines(session: SparkSession, text: str, path: str) -> None:
    starts = range(0, len(text), _LINE_CHARACTERS)
    lines = [(start, text[start : start + _LINE_CHARACTERS]) for start in starts]
    frame = session.createDataFrame(lines, "start long, value string")
    frame.repartition(1).sortWithinPartitions("start").select("value").write.text(path)


def _read_lines(session: SparkSession, path: str) -> str:
    """The joined lines of a file, whose blocks Spark may read in any order."""
    rows = session.read.text(path).select("_metadata.file_block_start", "value").collect()
    return "".join(line for _, line in sorted(rows, key=lambda row: row[0]))


class _Writer(MLWriter):  # type: ignore[misc]
    def __init__(self, instance: Persistent) -> None:
        super().__init__()
        self._instance = instance

    def save(self, path: str) -> None:
        # Whatever can fail without Spark does so before an overwrite removes anything.
        instance, session = self._instance, self.sparkSession
        params, extras = self._metadata()
        model = _as_json(instance.get_booster()) if instance._is_fitted else None
        start = None if instance._is_fitted else instance._value("xgb_model")
        if start is not None:
            start, extras["init_booster"] = _as_json(start), _START
        if self.shouldOverwrite:
            self._handleOverwrite(path)
        DefaultParamsWriter.saveMetadata(instance, path, session, extras, params)
        if model is not None:
            _write_lines(session, model, f"{path}/model")
        if start is not None:
            frame = session.createDataFrame([(start,)], "init_booster string")
            frame.write.parquet(f"{path}/{_START}")

    def _handleOverwrite(self, path: str) -> None:
        if is_remote():  # The client cannot reach the files, but can have them replaced.
            self.sparkSession.createDataFrame([], "value string").write.mode("overwrite").text(path)
        else:
            super()._handleOverwrite(path)

    def _metadata(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The parameters that JSON holds, and the entries to put beside them."""
        instance = self._instance
        given = {param.name: value for param, value in instance._paramMap.items()}
        given.pop("xgb_model", None)
        extras: dict[str, Any] = {"class": instance._stored_name(), _FORMAT_KEY: _FORMAT}
        config = given.get("coll_cfg")
        if config is not None and _survives_json(asdict(config)):
            extras["coll_cfg"] = asdict(given.pop("coll_cfg"))
        plain = {name: value for name, value in given.items() if _survives_json(value)}
        others = {name: value for name, value in given.items() if name not in plain}
        if others and not instance._is_fitted:
            extras["pickled_params"] = base64.b64encode(cloudpickle.dumps(others)).decode()
        return plain, extras


class _Reader(MLReader):  # type: ignore[misc]
    def __init__(self, cls: type[Persistent]) -> None:
        super().__init__()
        self._cls = cls

    def load(self, path: str) -> Persistent:
        session, cls = self.sparkSession, self._cls
        metadata = DefaultParamsReader.loadMetadata(path, session)
        if (found := metadata["class"].rpartition(".")[2]) != cls.__name__:
            raise HornbeamError(f"'{path}' holds a {found}, which {cls.__name__} cannot load.")
        if metadata.get(_FORMAT_KEY, _FORMAT) > _FORMAT:
            raise NewerFormatError(f"'{path}'", metadata[_FORMAT_KEY], _FORMAT)
        instance = cls()._restore(metadata)
        if cls._is_fitted:
            instance._booster = Booster(model_file=_read_lines(session, f"{path}/model").encode())
            return instance
        if "init_booster" in metadata:
            (text,) = session.read.parquet(f"{path}/{_START}").first()
            instance._set(xgb_model=Booster(model_file=text.encode()))
        if "pickled_params" in metadata:
            instance._set(**pickle.loads(base64.b64decode(metadata["pickled_params"])))
        if "serialized_callbacks" in metadata:  # XGBoost's key.
            instance._set(
                callbacks=pickle.loads(base64.b64decode(metadata["serialized_callbacks"]))
            )
        return instance
