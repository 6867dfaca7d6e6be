"""The one table of training parameters: name, aliases, default, range and meaning."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam._engine.arrays import FLOAT32_MAX
from hornbeam._engine.errors import HornbeamError, not_built

T = TypeVar("T")
ParamsLike = Mapping[str, Any] | Iterable[tuple[str, Any]]

DEFAULT_MAX_BIN = 256
_INT32_MAX = 2**31 - 1


class Range(NamedTuple):
    """The values that a parameter takes: in words, and as a parser that raises on others."""

    words: str
    parse: Callable[[Any], Any]


def _within(value: T, allowed: bool) -> T:
    if not allowed:
        raise ValueError
    return value


def _number(low: float = 0.0, high: float = FLOAT32_MAX) -> Range:
    words = f"a number from {low:g} " + ("up" if high == FLOAT32_MAX else f"to {high:g}")
    return Range(words, lambda value: _within(float(value), low <= float(value) <= high))


def _integer(low: int = 0, high: int = _INT32_MAX) -> Range:
    def parse(value: Any) -> int:
        is_whole = isinstance(value, int | np.integer) or str(value).lstrip("-").isdecimal()
        whole = int(value) if is_whole else _within(int(float(value)), float(value).is_integer())
        return _within(whole, low <= whole <= high)

    limits = f" from {low:,} " + ("up" if high == _INT32_MAX else f"to {high:,}")
    return Range("a whole number" + (limits if low > -_INT32_MAX else ""), parse)


def _one_of(*choices: str) -> Range:
    return Range("one of " + ", ".join(choices), lambda value: _within(value, value in choices))


def _parse_names(value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else tuple(value)
    return _within(tuple(dict.fromkeys(names)), all(isinstance(name, str) for name in names))


def _parse_numbers(value: Any) -> tuple[float, ...]:
    items = value.strip("[]() ").split(",") if isinstance(value, str) else np.ravel(value)
    numbers = tuple(float(item) for item in items)
    return _within(numbers, bool(numbers) and all(abs(each) <= FLOAT32_MAX for each in numbers))


_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_FLAG = Range("true or false", lambda value: _TRUTH[str(value).lower()])
_SHARE = Range(
    "a number above 0, up to 1", lambda value: _within(float(value), 0 < float(value) <= 1)
)
_NAME = Range("a name", lambda value: _within(value, isinstance(value, str)))
_NAMES = Range("a name or a list of names", _parse_names)
_NUMBERS = Range("a finite number, or one for each class", _parse_numbers)


def _row(default: T, values: Range, doc: str, *names: str) -> T:
    """`names` are the public name and its aliases, where that is not just the field's name."""
    return field(default=default, metadata={"range": values, "doc": doc, "names": names})


@dataclass(frozen=True)
class Params:
    """Checked values for every parameter that hornbeam acts on."""

    objective: str | None = _row(
        None, _NAME, "The loss: `reg:squarederror`, or `multi:softmax` where `num_class` is set."
    )
    num_class: int = _row(0, _integer(), "The number of classes of a `multi:` objective.")
    base_score: tuple[float, ...] | None = _row(
        None, _NUMBERS, "The prediction before any tree. Estimated from the labels unless given."
    )
    scale_pos_weight: float = _row(1.0, _number(), "Multiplies the weight of rows labelled 1.")
    eval_metric: tuple[str, ...] = _row(
        (), _NAMES, "The metrics for `evals`. The default is the objective's own."
    )
    disable_default_eval_metric: bool = _row(False, _FLAG, "Leaves out the objective's metric.")
    tree_method: str = _row(
        "auto", _one_of("auto", "hist", "exact"), "How splits are found. `auto` is `hist`."
    )
    grow_policy: str = _row(
        "depthwise",
        _one_of("depthwise", "lossguide"),
        "Splits the shallowest leaf first, or the one with the highest gain. `hist` only.",
    )
    eta: float = _row(0.3, _number(), "Shrinks each tree's leaves.", "eta", "learning_rate")
    gamma: float = _row(
        0.0, _number(), "The least gain of a split; twice the paper's.", "gamma", "min_split_loss"
    )
    lambda_: float = _row(1.0, _number(), "L2 penalty on leaf weights.", "lambda", "reg_lambda")
    alpha: float = _row(0.0, _number(), "L1 penalty on leaf weights.", "alpha", "reg_alpha")
    max_depth: int = _row(6, _integer(), "The most splits on a path; 0 is no limit.")
    max_leaves: int = _row(0, _integer(), "The most leaves in a tree; 0 is no limit. `hist` only.")
    min_child_weight: float = _row(1.0, _number(), "The least sum of Hessians in a child.")
    max_delta_step: float = _row(
        0.0, _number(), "The largest leaf weight before shrinking; 0 is no limit."
    )
    subsample: float = _row(1.0, _SHARE, "The chance that a row helps to grow a tree.")
    colsample_bytree: float = _row(1.0, _SHARE, "The share of the features that a tree may use.")
    colsample_bylevel: float = _row(1.0, _SHARE, "The share of those that a depth may use.")
    colsample_bynode: float = _row(1.0, _SHARE, "The share of those that a node may use.")
    max_bin: int | None = _row(
        None,
        _integer(2, 65_536),
        f"The most bins for a feature under `hist`: {DEFAULT_MAX_BIN}, or a `QuantileDMatrix`'s.",
    )
    packed_sums: bool = _row(
        True, _FLAG, "Lets `hist` search with 16-bit gradients on large data. Not in XGBoost."
    )
    max_cached_hist_node: int | None = _row(
        None,
        _integer(1, 2**64 - 1),
        "The most histograms in memory, at least 4. It changes the speed, never the model.",
    )
    seed: int = _row(0, _integer(-(2**63), 2**64 - 1), "Keys all sampling.", "seed", "random_state")
    seed_per_iteration: bool = _row(
        False, _FLAG, "Both values mean the same: samples always follow from the seed and round."
    )
    nthread: int = _row(
        0,
        _integer(-1, 4096),
        "Threads; 0 or -1 is every core that is allowed.",
        "nthread",
        "n_jobs",
    )
    verbosity: int = _row(
        1, _integer(0, 3), "0 hides warnings about parameters; 2 and 3 describe each tree."
    )
    validate_parameters: bool = _row(True, _FLAG, "Warns about unknown parameters.")


FIELDS = {name: row for row in fields(Params) for name in row.metadata["names"] or [row.name]}

# XGBoost's other parameters, each with the values that ask for nothing more than hornbeam does.
_NOT_BUILT: dict[str, tuple[str, ...]] = {
    "booster": ("gbtree",),
    "boost_from_average": ("1", "true"),
    "device": ("cpu",),
    "interaction_constraints": ("", "[]", "()"),
    "monotone_constraints": ("", "[]", "()", "{}"),
    "multi_strategy": ("one_output_per_tree",),
    "num_parallel_tree": ("1",),
    "num_target": ("1",),
    "process_type": ("default",),
    "sampling_method": ("uniform",),
} | dict.fromkeys(
    """aft_loss_distribution aft_loss_distribution_scale expectile_alpha feature_selector
    huber_slope lambdarank_bias_norm lambdarank_normalization lambdarank_num_pair_per_sample
    lambdarank_pair_method lambdarank_score_normalization lambdarank_unbiased max_cat_threshold
    max_cat_to_onehot ndcg_exp_gain normalize_type one_drop quantile_alpha rate_drop refresh_leaf
    sample_type skip_drop top_k tweedie_variance_power updater""".split(),  # noqa: SIM905
    (),
)


def parse_value(name: str, value: Any) -> Any:
    """One known parameter's value, converted and checked."""
    if name == "tree_method" and value == "approx":
        raise not_built("tree_method='approx'", "Use 'hist' or 'exact'.")
    values: Range = FIELDS[name].metadata["range"]
    try:
        return values.parse(value)
    except (ValueError, TypeError, KeyError, OverflowError):
        raise HornbeamError(f"{name} must be {values.words}, not {value!r}.") from None


def parse(params: ParamsLike) -> tuple[dict[str, Any], list[str]]:
    """The values of the known parameters by field, and the names of the unknown ones."""
    values: dict[str, Any] = {}
    unknown = []
    for name, value in params.items() if isinstance(params, Mapping) else params:
        if value is None:
            continue
        if name in _NOT_BUILT:
            if str(value).lower() not in _NOT_BUILT[name]:
                raise not_built(f"the parameter {name}={value!r}")
        elif name not in FIELDS:
            unknown.append(name)
        elif name == "eval_metric":
            values[name] = _parse_names(values.get(name, ()) + parse_value(name, value))
        else:
            values[FIELDS[name].name] = parse_value(name, value)
    return values, unknown


def public_values(params: Params) -> dict[str, Any]:
    """What differs from the defaults, in a form that `parse` takes."""
    changed = (row for row in fields(Params) if getattr(params, row.name) != row.default)
    return {(*row.metadata["names"], row.name)[0]: getattr(params, row.name) for row in changed}


def describe_unknown(names: list[str]) -> str:
    def describe(name: str) -> str:
        close = difflib.get_close_matches(str(name), [*FIELDS, *_NOT_BUILT], n=1, cutoff=0.8)
        return repr(name) + (f" (did you mean {close[0]!r}?)" if close else "")

    described = ", ".join(map(describe, names))
    return f"These parameters are unknown or obsolete, and not used: {described}."


def most_leaves(params: Params, rows: int) -> int:
    """A bound on the leaves of one tree."""
    by_depth = 2 ** min(params.max_depth, 32) if params.max_depth else math.inf
    return int(max(1, min(rows, by_depth, params.max_leaves or math.inf)))
