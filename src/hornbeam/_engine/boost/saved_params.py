"""The training parameters that a model remembers, among its notes.

Only those that shape its trees or weights are kept, each in one spelling, so that runs which must
give the same model also give the same bytes.
"""

from typing import Any

import numpy as np

from hornbeam._engine.boost.model_params import given_with
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.constraints import read_monotone_constraints
from hornbeam._engine.model.forest import Model
from hornbeam._engine.params import DEFAULT_MAX_BIN, Params, parse_value, resolve
from hornbeam._engine.params.reading import by_public_name
from hornbeam._engine.params.table import ROWS, ROWS_BY_NAME

PARAMS_KEY = "parameters"

# How a run goes, which leaves each round as it is.
_OF_THE_RUN = {
    *("device", "nthread", "time_limit", "max_cached_hist_node", "verbosity", "updater"),
    *("validate_parameters", "seed_per_iteration", "eval_metric", "disable_default_eval_metric"),
}
# What a model states elsewhere, as it does its objective's settings.
_STATED = {
    *("booster", "objective", "num_class", "num_target", "base_score", "boost_from_average"),
    *("zero_as_missing", "num_parallel_tree", "multi_strategy"),
}


def notes_with_params(model: Model, params: Params, dataset: Dataset) -> dict[str, Any]:
    """The model's notes, after a round with these parameters. Defaults are left out."""
    if params.is_update:  # It has reworked trees that other parameters grew.
        return model.notes
    usual = resolve({"booster": params.booster, "objective": params.objective})
    values = vars(params) | _in_one_spelling(params, dataset)
    kept = {
        field: _as_json(value)
        for field, value in values.items()
        if value != getattr(usual, field)
        and field not in (*_OF_THE_RUN, *_STATED, *model.settings)
        and ROWS[field].use.holds(params)
    }
    return model.notes | {PARAMS_KEY: by_public_name(kept)}


def _in_one_spelling(params: Params, dataset: Dataset) -> dict[str, Any]:
    """The parameters that have several. Features go by name, if they have names."""
    max_bin, names = params.max_bin if dataset.has_values else dataset.max_bin, dataset.names
    spelled: dict[str, Any] = {
        "max_bin": None if max_bin == DEFAULT_MAX_BIN else max_bin,
        "tree_method": "auto" if params.tree_method == "hist" else params.tree_method,
    }
    if params.monotone_constraints and not params.is_linear:
        trends = np.trim_zeros(read_monotone_constraints(params, dataset), "b").tolist()
        by_name = {name: trend for name, trend in zip(names or (), trends, strict=False) if trend}
        spelled["monotone_constraints"] = by_name or tuple(trends)
    if names and not params.is_linear:
        spelled["interaction_constraints"] = tuple(
            tuple(each if isinstance(each, str) else names[each] for each in features)
            for features in params.interaction_constraints
        )
    return spelled


def _as_json(value: Any) -> Any:
    """A value with lists for its tuples, and a float32 in the few digits that it needs."""
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    return float(str(np.float32(value))) if isinstance(value, float) else value


def saved_params(model: Model) -> dict[str, Any]:
    """The parameters that a model states or remembers, by their public names."""
    note = model.notes.get(PARAMS_KEY, {})
    try:
        # A later release may remember parameters that this one lacks.
        known = [name for name in note if name in ROWS_BY_NAME]
        given = {ROWS_BY_NAME[name].field: parse_value(name, note[name]) for name in known}
    except (HornbeamError, TypeError) as error:
        raise HornbeamError(f"The model's record of its parameters is damaged: {error}") from None
    given = {field: given[field] for field in given if field not in (*_OF_THE_RUN, *_STATED)}
    given = given_with(model, given)
    if model.base_score_is_given and model.offset_intercept is None:
        given["base_score"] = model.base_score
    return {name: _as_json(value) for name, value in sorted(by_public_name(given).items())}
