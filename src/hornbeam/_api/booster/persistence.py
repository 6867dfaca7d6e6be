"""The part of a `Booster` that is saved, copied and sliced: its model and its parameters."""

import json
import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from hornbeam._api.booster.attributes import BEST_ATTRIBUTES, AttributesMixin
from hornbeam._engine import (
    HornbeamError,
    HornbeamTypeError,
    Learner,
    NewerFormatError,
    ParamsLike,
    by_public_name,
    file_errors,
    given_with,
    model_from,
    read_configuration,
    read_document,
    reading,
    saved_params,
    to_json,
    warn,
    write_atomically,
    write_configuration,
    write_model,
)
from hornbeam._importers import read_model

ModelSource = str | os.PathLike[str] | bytearray | bytes

_PICKLE_FORMAT = 1


@file_errors()
def read_model_source(source: ModelSource) -> tuple[bytes, str]:
    """A model's bytes, and what errors are to call it. A file may be a pipe, so read it once."""
    if isinstance(source, bytes | bytearray):
        return bytes(source), "The buffer"
    if not isinstance(source, str | os.PathLike):
        raise HornbeamTypeError(
            f"A model is read from a file's name or from its bytes, not from a "
            f"{type(source).__module__}.{type(source).__name__}."
        )
    return Path(source).expanduser().read_bytes(), f"'{source!s}'"


def _selected_rounds(key: Any, count: int) -> range:
    """The rounds that an index or a slice selects. As in XGBoost, an end of 0 is the last."""
    if key is ...:
        return range(count)
    if isinstance(key, slice):
        start, stop = (None if end is ... else end for end in (key.start, key.stop))
        if (stop or 0) > count:
            raise IndexError(f"The model has {count} rounds, not {stop}.")
        return range(count)[start : stop or None : key.step]
    index = operator.index(key)
    if not -count <= index < count:
        raise IndexError(f"The model has {count} rounds, counted from 0, so not {index}.")
    return range(index % count, index % count + 1)


class PersistenceMixin(AttributesMixin):
    """`Booster`'s methods to set parameters, and to save, load, copy and slice."""

    def set_param(self, params: ParamsLike | str, value: Any = None) -> None:
        """Set parameters for later rounds and predictions. If one is refused, none is set.

        Args:
            params: A dict or a list of (name, value) pairs, or one parameter's name. A value of
                None is passed over. As in XGBoost, `eval_metric` adds to the metrics already set.
            value: The value, where `params` is a name.
        """
        self._learner.set_params({params: value} if isinstance(params, str) else params)

    def training_params(self) -> dict[str, Any]:
        """Get the parameters that trained the model, which its file remembers.

        They are those of its latest round, without the defaults and without threads, device,
        metrics and other settings that leave the model as it is. Loading a file does not set them,
        so pass them to `train` to go on as before.

        Returns:
            A new dict that `train` takes. A file from another library, or from release 0.1, gives
            only what its model shows, such as the objective.
        """
        return saved_params(self._learner.start())

    def save_config(self) -> str:
        """Describe every parameter, with those at their defaults too.

        Returns:
            JSON in XGBoost's layout, which `load_config` reads.
        """
        learner = self._learner.pinned()
        return to_json(write_configuration(learner.params, learner.model))

    def load_config(self, config: str) -> None:
        """Replace all parameters. A failure changes nothing.

        Args:
            config: The JSON from `save_config`, hornbeam's or XGBoost's.
        """
        with reading("The text", "configuration"):
            given = read_configuration(json.loads(config))
        self._learner.set_params(by_public_name(given), replace_all=True)

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """Serialise the model in XGBoost's format.

        Args:
            raw_format: `"ubj"` for UBJSON, or `"json"`.

        Returns:
            The bytes of a model file, which `load_model` reads.
        """
        return bytearray(write_model(self._learner.snapshot(), raw_format))

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write the model to a file in XGBoost's format, atomically.

        The file holds the features, the attributes, the objective and the `training_params`.

        Args:
            fname: The file's name. One that ends in `.json` gets JSON, and any other UBJSON, with a
                warning unless it ends in `.ubj`.
        """
        suffix = Path(fname).suffix.lower()
        if suffix not in (".json", ".ubj"):
            warn(f"Saving '{fname}' as UBJSON. End the name in .json or .ubj to choose.")
        with file_errors():
            write_atomically(fname, self.save_raw("json" if suffix == ".json" else "ubj"))

    def load_model(self, fname: ModelSource) -> None:
        """Replace the model with a saved one. A failure changes nothing.

        As in XGBoost, it sets the objective, and other parameters such as `eta` stay as they are.

        Args:
            fname: The name of a model file, or its bytes. It may be hornbeam's or XGBoost's,
                LightGBM's text, or CatBoost's JSON.
        """
        self._load_bytes(*read_model_source(fname))

    def _load_bytes(self, content: bytes, origin: str) -> None:
        model = read_model(content, origin)
        with reading(origin):
            self._learner.load_model(model)

    def __getstate__(self) -> dict[str, Any]:
        """Plain types and the model file's bytes, so that pickles outlive any private class."""
        learner = self._learner.copy()
        model = learner.model
        state: dict[str, Any] = {"format": _PICKLE_FORMAT}
        if model.num_features is None:
            state["attributes"] = model.attributes
            state |= {"feature_names": model.feature_names, "feature_types": model.feature_types}
        else:
            state["model"] = write_model(model, "ubj")
        state["params"] = by_public_name(learner.lasting_params())
        state["extras"] = {name: item for name, item in vars(self).items() if name != "_learner"}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._learner = Learner()
        if "handle" in state:
            self._take_xgboost_state(state)
            return
        if state["format"] > _PICKLE_FORMAT:
            raise NewerFormatError("The pickle", state["format"], _PICKLE_FORMAT)
        vars(self).update(state["extras"])
        if "model" in state:
            self.load_model(state["model"])
        else:
            self.set_attr(**state["attributes"])
            self.feature_names, self.feature_types = state["feature_names"], state["feature_types"]
        self.set_param(state["params"])

    def _take_xgboost_state(self, state: dict[str, Any]) -> None:
        vars(self).update(
            {name: item for name, item in state.items() if not hasattr(type(self), name)}
        )
        with reading("XGBoost's pickle"):
            document = read_document(bytes(vars(self).pop("handle")))
            model, given = model_from(document["Model"]), read_configuration(document["Config"])
            if "refresh" in given.get("updater", ()) or given.get("updater") == ("prune",):
                del given["updater"]  # XGBoost keeps it after the update that it was for.
            self._learner = Learner(model, given_with(model, given))

    def copy(self) -> Self:
        """Copy the model and its parameters.

        Returns:
            A booster that can be trained or changed without affecting this one.
        """
        copied = object.__new__(type(self))
        vars(copied).update(vars(self), _learner=self._learner.copy())
        return copied

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, _: object) -> Self:
        return self.copy()

    def __getitem__(self, val: int | slice) -> Self:
        """Make a model of some of the rounds, as in `booster[:10]`.

        Args:
            val: A round's number, or a slice of them.

        Returns:
            A new booster, without `best_iteration` and `best_score`.
        """
        part = self.copy()
        learner = part._learner
        model = learner.start()
        if model.linear:
            raise HornbeamError("A gblinear model keeps no rounds apart, so it cannot be sliced.")
        selected = _selected_rounds(val, len(model.rounds))
        if not selected:
            raise HornbeamError(f"{val} selects none of the model's {len(model.rounds)} rounds.")
        learner.load(model.sliced(selected), learner.lasting_params())
        part.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))
        return part

    def __iter__(self) -> Iterator[Self]:
        """Iterate over the present model's rounds, each as a booster of its own."""
        whole = self.copy()
        return (whole[index] for index in range(whole.num_boosted_rounds()))
