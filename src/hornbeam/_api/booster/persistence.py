"""The part of a `Booster` that is saved: its model, attributes and parameters."""

import json
import operator
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from hornbeam._api.dmatrix import Categories
from hornbeam._engine import (
    NOTES_KEY,
    HornbeamError,
    InputValidator,
    Learner,
    NewerFormatError,
    ParamsLike,
    by_public_name,
    given_with,
    model_from,
    read_configuration,
    read_document,
    read_feature_names,
    read_feature_types,
    reading,
    to_json,
    warn,
    write_atomically,
    write_configuration,
    write_model,
)

ModelSource = str | os.PathLike[str] | bytearray | bytes

BEST_ATTRIBUTES = ("best_iteration", "best_score")
_PICKLE_FORMAT = 1


class PersistenceMixin:
    _learner: Learner

    def set_param(self, params: ParamsLike | str, value: Any = None) -> None:
        """Set parameters from a dict or a list of pairs, or one from its name and `value`."""
        self._learner.set_params({params: value} if isinstance(params, str) else params)

    def save_config(self) -> str:
        """Every parameter, as JSON in XGBoost's layout."""
        return to_json(write_configuration(self._learner.params, self._learner.start()))

    def load_config(self, config: str) -> None:
        """Replace all parameters with those from `save_config`. A failure changes nothing."""
        with reading("The text", "configuration"):
            given = read_configuration(json.loads(config))
        learner = self._learner.copy()
        learner.given = {}
        learner.set_params(by_public_name(given))
        self._learner = learner

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """The model as XGBoost's `json` or `ubj`. Training parameters are not part of it."""
        return bytearray(write_model(self._learner.snapshot(), raw_format))

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write JSON to a name that ends in `.json`, and UBJSON to any other, atomically."""
        suffix = Path(fname).suffix.lower()
        if suffix not in (".json", ".ubj"):
            warn(f"Saving '{fname}' as UBJSON. End the name in .json or .ubj to choose.")
        write_atomically(fname, self.save_raw("json" if suffix == ".json" else "ubj"))

    def load_model(self, fname: ModelSource) -> None:
        """Read a file or a buffer, from hornbeam or XGBoost. A failure changes nothing."""
        is_buffer = isinstance(fname, bytes | bytearray)
        content = (
            bytes(fname)
            if isinstance(fname, bytes | bytearray)
            else Path(fname).expanduser().read_bytes()
        )
        with reading("The buffer" if is_buffer else f"'{fname!s}'"):
            model = model_from(read_document(content))
            self._learner = Learner(model, given_with(model, self._learner.lasting_params()))

    def __getstate__(self) -> dict[str, Any]:
        """Plain types and the model file's bytes, so that pickles outlive any private class."""
        learner = self._learner
        state: dict[str, Any] = {"format": _PICKLE_FORMAT}
        if learner.model.num_features is None:
            state["attributes"] = self.attributes()
            state |= {"feature_names": self.feature_names, "feature_types": self.feature_types}
        else:
            state["model"] = bytes(self.save_raw())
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
                del given["updater"]  # XGBoost keeps it after the rework that it was for.
            self._learner = Learner(model, given_with(model, given))

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _learner=self._learner.copy())
        return twin

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, _: object) -> Self:
        return self.copy()

    def __getitem__(self, val: int | slice) -> Self:
        """A model of some of the rounds."""
        model = self._learner.snapshot()
        if model.linear:
            raise HornbeamError("A gblinear model keeps no rounds apart, so it cannot be sliced.")
        count, given = len(model.rounds), slice(None) if val is ... else val  # type: ignore[comparison-overlap]
        if isinstance(given, slice):
            start, stop = (None if end is ... else end for end in (given.start, given.stop))
            if (stop or 0) > count:
                raise IndexError(f"The model has {count} rounds, not {stop}.")
            model.rounds = model.rounds[start : stop or None : given.step]  # 0 is the end, too.
        elif -count <= (index := operator.index(given)) < count:
            model.rounds = [model.rounds[index]]
        else:
            raise IndexError(f"The model has {count} rounds, counted from 0, so not {index}.")
        if not model.rounds:
            raise HornbeamError(f"{val} selects none of the model's {count} rounds.")
        part = self.copy()
        part._learner = Learner(model, self._learner.lasting_params())
        part.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))
        return part

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(self.num_boosted_rounds()))

    def attr(self, key: str) -> str | None:
        return self._learner.model.attributes.get(key)

    def attributes(self) -> dict[str, str]:
        return dict(self._learner.model.attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """Keep values, as text, in the model file. None removes one."""
        if NOTES_KEY in kwargs:
            raise HornbeamError(f"The attribute {NOTES_KEY!r} is reserved. Choose another name.")
        for key, value in kwargs.items():
            if value is None:
                self._learner.model.attributes.pop(key, None)
            else:
                self._learner.model.attributes[key] = str(value)

    def _best(self, key: str) -> str:
        value = self.attr(key)
        if value is None:
            raise AttributeError(f"{key} exists only after training with early stopping.")
        return value

    @property
    def best_iteration(self) -> int:
        return int(self._best("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._best("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    @property
    def feature_names(self) -> Sequence[str] | None:
        names = self._learner.model.feature_names
        return names and list(names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        model = self._learner.model
        model.feature_names = read_feature_names(names, model.num_features)

    @property
    def feature_types(self) -> Sequence[str] | None:
        types = self._learner.model.feature_types
        return types and list(types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        model = self._learner.model
        model.feature_types = read_feature_types(types, model.num_features)
        self._learner.intake = InputValidator()

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        """What the codes of each categorical feature stand for."""
        model = self._learner.start()
        return Categories(model.levels, model.feature_names, self.num_features(), export_to_arrow)

    @property
    def _notes(self) -> dict[str, Any]:
        """What hornbeam's own tools keep in the model file, under its one hidden attribute."""
        return self._learner.model.notes

    @property
    def _objective_name(self) -> str:
        return self._learner.params.objective

    def num_boosted_rounds(self) -> int:
        return self._learner.model.round_count

    def num_features(self) -> int:
        return self._learner.start().num_features or 0
