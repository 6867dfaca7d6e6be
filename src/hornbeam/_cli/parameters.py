"""`-p key=value`. Values stay text: the engine converts and checks them."""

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
}


def parse_parameters(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Each key's value, or for `eval_metric` a list of them."""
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


def class_weight_of(text: str) -> Any:
    """`balanced`, or pairs such as `yes:5,no:1`."""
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


def positive_integer(parameters: dict[str, Any], key: str) -> int | None:
    """A parameter that the command line itself acts on."""
    if key not in parameters:
        return None
    if not parameters[key].isdecimal() or int(parameters[key]) < 1:
        raise HornbeamError(f"{key} must be a whole number above 0, not {parameters[key]!r}.")
    return int(parameters[key])
