"""From what the user gave to a complete, consistent `Params`."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.params.objectives import FORMER_NAMES, OBJECTIVE_PARAMS
from hornbeam._engine.params.other_libraries import NAME_ADVICE, value_advice
from hornbeam._engine.params.ranges import PastLimit, Range
from hornbeam._engine.params.table import (
    GROWERS,
    LINEAR_UPDATERS,
    MODIFIERS,
    ROWS,
    ROWS_BY_NAME,
    Params,
)

ParamsLike = Mapping[str, Any] | Iterable[tuple[str, Any]]
Given = dict[str, Any]
"""Checked values by field, for just the parameters that were set."""

UNSET_PAIRS = 2**32 - 1  # How XGBoost's files say that the count of pairs is the default.


def _in_float32(**values: float) -> Given:
    return {name: float(np.float32(value)) for name, value in values.items()}


_TREE_DEFAULTS = _in_float32(eta=Params.eta)
_LINEAR_DEFAULTS = _in_float32(eta=0.5, lambda_=0)


def parse_in(values: Range, name: str, value: Any) -> Any:
    try:
        return values.parse(value)
    except (ValueError, TypeError, KeyError, OverflowError, SyntaxError) as error:
        limit = f" The limit is {error}." if isinstance(error, PastLimit) else ""
        advice = limit or value_advice(name, value)
        raise HornbeamError(f"{name} must be {values.words}, not {value!r}.{advice}") from None


def parse_value(name: str, value: Any) -> Any:
    """One known parameter's value, converted and checked."""
    parsed = parse_in(ROWS_BY_NAME[name].values, name, value)
    if name == "objective":
        parsed = FORMER_NAMES.get(parsed, parsed)
        if parsed not in OBJECTIVE_PARAMS:
            advice = value_advice(name, value) or f" Choose from {', '.join(OBJECTIVE_PARAMS)}."
            raise HornbeamError(f"Unknown objective {value!r}.{advice}")
    return None if name == "lambdarank_num_pair_per_sample" and parsed == UNSET_PAIRS else parsed


def parse(params: ParamsLike, given: Given) -> tuple[Given, list[str]]:
    """`given` with these parameters added, and what to warn about."""
    given, unknown, warnings = dict(given), [], []
    items = params.items() if isinstance(params, Mapping) else params
    pairs = [(name, value) for name, value in items if value is not None]
    values = dict(pairs)
    for name, value in pairs:
        if name not in ROWS_BY_NAME:
            unknown.append(name)
            continue
        parsed = parse_value(name, value)
        # Of two names for one parameter, XGBoost obeys the later in the alphabet.
        obeyed = max(values.keys() & ROWS_BY_NAME[name].names)
        if name != obeyed:
            if parsed != parse_value(obeyed, values[obeyed]):
                warnings.append(
                    f"{name}={value} is not used, since {obeyed}={values[obeyed]} sets the same "
                    f"parameter. Give it only as {obeyed}."
                )
            continue
        if name == "eval_metric":  # They add up, as in XGBoost. The last one stops training.
            parsed = (*(each for each in given.get(name, ()) if each not in parsed), *parsed)
        if name == "objective" and parsed != value:
            warnings.append(f"The objective {value!r} is now called {parsed!r}.")
        given[ROWS_BY_NAME[name].field] = parsed
    if unknown and given.get("validate_parameters", True):
        described = ", ".join(map(_describe_unknown, unknown))
        warnings.append(f"These parameters are unknown or obsolete, and not used: {described}.")
    return given, warnings


def _describe_unknown(name: str) -> str:
    if name in NAME_ADVICE:
        return f"{name!r} ({NAME_ADVICE[name]})"
    close = difflib.get_close_matches(str(name), ROWS_BY_NAME, n=1, cutoff=0.8)
    return repr(name) + (f" (did you mean {close[0]!r}?)" if close else "")


def _defaults(given: Given) -> Given:
    """The defaults that depend on other parameters."""
    defaults = dict(_LINEAR_DEFAULTS if given.get("booster") == "gblinear" else _TREE_DEFAULTS)
    if given.get("num_class", 0) > 1:
        defaults["objective"] = "multi:softmax"
    if "objective" in given:
        defaults |= _in_float32(**OBJECTIVE_PARAMS[given["objective"]].defaults)
    return defaults


def resolve(given: Given) -> Params:
    grower = next((GROWERS[name] for name in given.get("updater", ()) if name in GROWERS), None)
    method: Given = {"tree_method": grower} if grower else {}
    return Params(**_defaults(given) | given | method)


def by_public_name(given: Given) -> dict[str, Any]:
    """In a form that `parse` takes."""
    return {ROWS[name].names[0]: value for name, value in given.items()}


def check_for_training(given: Given) -> list[str]:
    """Raise if the parameters contradict each other, and say which will have no effect."""
    params = resolve(given)
    _check_updater(params)
    if given.get("tree_method", "auto") not in ("auto", params.tree_method):
        raise HornbeamError(f"updater asks for tree_method={params.tree_method!r}. Set only one.")
    needs_bins = {
        "max_leaves": params.max_leaves,
        "min_samples_leaf": params.min_samples_leaf > 1,
        "extra_trees": params.extra_trees,
        "grow_policy='lossguide'": params.grow_policy == "lossguide",
        "multi_strategy='multi_output_tree'": params.multi_strategy == "multi_output_tree",
    }
    for what in filter(needs_bins.get, needs_bins) if params.tree_method == "exact" else ():
        raise HornbeamError(f"{what} needs tree_method='hist' or 'approx', not 'exact'.")
    return [
        f"{row.names[0]} is not used here. It is for {row.use.words.replace('`', '')}."
        for row in map(ROWS.__getitem__, given)
        if params.validate_parameters
        and given[row.field] != row.default
        and not row.use.holds(params)
    ]


def _check_updater(params: Params) -> None:
    names = params.updater
    if params.booster == "gblinear":
        fits, rule = (
            len(names) <= 1 and set(names) <= set(LINEAR_UPDATERS),
            "shotgun or coord_descent",
        )
    elif params.process_type == "update":
        fits = bool(names) and set(names) <= set(MODIFIERS)
        rule = "refresh, prune or both with process_type='update'"
    else:
        fits = not names or (names[0] in GROWERS and names[1:] in ((), ("prune",)))
        rule = "one grow_ step, which prune may follow, unless process_type is 'update'"
    if not fits:
        raise HornbeamError(f"updater must be {rule}, not {','.join(names)!r}.")
