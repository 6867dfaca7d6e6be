"""Parsing `-p key=value`. Most values stay text, which the engine converts and checks."""

from collections.abc import Iterable
from typing import Any

from hornbeam._engine import HornbeamError

# Arguments of the Python API. The engine would only warn of these, and train without them.
_FLAG_FOR = {
    "n_estimators": "--rounds",
    "num_boost_round": "--rounds",
    "num_round": "--rounds",
    "missing": "--missing",
    "offset": "--offset",
    "exposure": "--exposure",
}


def parse_parameters(pairs: Iterable[str] | None) -> dict[str, Any]:
    """A dict with each key's value, or for `eval_metric` a list of them."""
    parameters: dict[str, Any] = {}
    for pair in pairs or ():
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            raise HornbeamError(f"-p takes key=value, such as -p max_depth=8, not {pair!r}.")
        if key in _FLAG_FOR:
            raise HornbeamError(f"{key} is not set with -p. Use {_FLAG_FOR[key]} {value}.")
        if key == "eval_metric":
            parameters.setdefault(key, []).extend(name.strip() for name in value.split(","))
        elif parameters.setdefault(key, value) != value:
            raise HornbeamError(f"-p {key} is given twice, as {parameters[key]} and {value}.")
    return parameters


def parse_training_options(pairs: Iterable[str] | None) -> dict[str, Any]:
    """`parse_parameters`, with the values that never reach the engine converted too."""
    parameters = parse_parameters(pairs)
    for key in ("num_class", "early_stopping_rounds"):
        if key in parameters:
            parameters[key] = _positive_integer(key, parameters[key])
    if "class_weight" in parameters:
        parameters["class_weight"] = _class_weight(parameters["class_weight"])
    return parameters


def _class_weight(text: str) -> Any:
    """`balanced`, or a dict from pairs such as `yes:5,no:1`."""
    if text == "balanced":
        return text
    pairs = [pair.rpartition(":") for pair in text.split(",")]
    weights = {name.strip(): weight for name, _, weight in pairs}
    if "" in weights or len(weights) < len(pairs):
        raise HornbeamError(
            f"class_weight takes balanced, or a weight for each class, such as yes:5,no:1, not "
            f"{text!r}."
        )
    return weights


def _positive_integer(key: str, text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise HornbeamError(f"{key} must be a whole number above 0, not {text!r}.")
    return int(text)
