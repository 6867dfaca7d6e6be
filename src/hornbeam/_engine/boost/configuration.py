"""Parameters as the JSON of XGBoost's `save_config`, which other tools read."""

from collections.abc import Iterator
from typing import Any

from hornbeam._engine.model.document_keys import XGBOOST_VERSION, parameter_text
from hornbeam._engine.model.forest import Model
from hornbeam._engine.model.writing import objective_section, shape_section, size_section
from hornbeam._engine.objectives import make_objective
from hornbeam._engine.params import DEFAULT_MAX_BIN, Params, parse_value, resolve, uses
from hornbeam._engine.params.objectives import OBJECTIVE_PARAMS, objectives_with
from hornbeam._engine.params.table import GROWERS, ROWS, ROWS_BY_NAME

_GENERAL = ("device", "nthread", "seed", "seed_per_iteration", "validate_parameters")
_TASK = ("booster", "disable_default_eval_metric", "multi_strategy", "objective")
_OWN = ("time_limit", "zero_as_missing")  # XGBoost lacks them, so they are stated only if set.
_PENALTIES = ("alpha", "eta", "lambda_")
_DROPOUT = ("normalize_type", "one_drop", "rate_drop", "sample_type", "skip_drop")
_METHOD = ("process_type", "tree_method", "updater")
_MEMORY = ("max_cached_hist_node", "packed_sums")
_TREE = _PENALTIES + tuple(
    name
    for name, row in ROWS.items()
    if row.use in (uses.TREES, uses.BINS, uses.STEPS, uses.REFRESH)
    and name not in (*_TASK, *_DROPOUT, *_METHOD, *_MEMORY, "num_parallel_tree")
)
# For each metric that shares an objective's section, a parameter in that section.
_METRIC_PARAMETERS = {
    "aft-nloglik": "aft_loss_distribution",
    "expectile": "expectile_alpha",
    "map": "ndcg_exp_gain",
    "mphe": "huber_slope",
    "ndcg": "ndcg_exp_gain",
    "quantile": "quantile_alpha",
}
# What stands in the document for a parameter that is not set.
_UNSET = {"max_bin": DEFAULT_MAX_BIN, "max_cached_hist_node": 2**64 - 1}


def _section(params: Params, fields: tuple[str, ...], **changes: Any) -> dict[str, str]:
    section: dict[str, str] = {}
    for field in fields:
        value = changes.get(field, getattr(params, field))
        text = parameter_text(field, _UNSET.get(field) if value is None else value)
        section |= dict.fromkeys(ROWS[field].names, text)
    return dict(sorted(section.items()))


def _booster(params: Params, model: Model) -> dict[str, Any]:
    if params.is_linear:
        updater = params.updater or ("shotgun",)
        return {
            "gblinear_train_param": _section(params, ("tolerance", "updater"), updater=updater),
            "name": "gblinear",
            "updater": {
                "coordinate_param": _section(params, ("top_k",)),
                "linear_train_param": _section(params, (*_PENALTIES, "feature_selector")),
            },
        }
    method = "hist" if params.tree_method == "auto" else params.tree_method
    usual = [name for name in GROWERS if GROWERS[name] == method]
    if method == "exact":
        usual.append("prune")
    steps = params.updater or tuple(usual)
    memory = {"hist_train_param": _section(params, _MEMORY)}
    return {
        "dart_train_param": _section(params, _DROPOUT),
        "gbtree_model_param": size_section(model) | _section(params, ("num_parallel_tree",)),
        "gbtree_train_param": _section(params, _METHOD, updater=steps),
        "name": "gbtree",
        "specified_updater": bool(params.updater),
        "tree_train_param": _section(params, _TREE),
        "updater": [{**memory, "name": name} for name in steps],
    }


def _metric(name: str, params: Params) -> dict[str, Any]:
    family, _, argument = name.removesuffix("-").partition("@")
    if family not in _METRIC_PARAMETERS:
        return {"name": name}
    key, fields, _ = OBJECTIVE_PARAMS[objectives_with(_METRIC_PARAMETERS[family])[0]]
    if "ndcg_exp_gain" in fields and params.eval_metric:  # Its name says how many rows count.
        top = int(float(argument)) if argument else None
        params = Params(ndcg_exp_gain=params.ndcg_exp_gain, lambdarank_num_pair_per_sample=top)
    return {"name": name, key: _section(params, fields)}


def _metrics(params: Params) -> list[dict[str, Any]]:
    """The metrics that evaluation gives: those that were asked for, or else the objective's."""
    names = params.eval_metric
    if not (names or params.disable_default_eval_metric):
        names = (make_objective(params).default_metric,)
    return [_metric(name, params) for name in names]


def write_configuration(params: Params, model: Model) -> dict[str, Any]:
    """The document that states these parameters, of this model."""
    own = tuple(name for name in _OWN if getattr(params, name))
    learner = {
        "generic_param": _section(params, _GENERAL + own),
        "gradient_booster": _booster(params, model),
        "learner_model_param": shape_section(model),
        "learner_train_param": _section(params, _TASK, booster=model.booster),
        "metrics": _metrics(params),
        "objective": objective_section(model),
    }
    return {"learner": learner, "version": list(XGBOOST_VERSION)}


def _stated(document: Any) -> Iterator[tuple[str, Any]]:
    """The name and the text of each parameter in a document's sections, at any depth."""
    for key, item in document.items() if isinstance(document, dict) else enumerate(document):
        if str(key).endswith("_param"):
            yield from item.items()
        elif isinstance(item, dict | list):
            yield from _stated(item)


def read_configuration(document: Any) -> dict[str, Any]:
    """Checked values by field, for the parameters that are not at their defaults."""
    learner = dict(document["learner"].items())
    metrics, shape = learner.pop("metrics"), learner.pop("learner_model_param")
    # A ranking metric's other settings follow from its name.
    stated = {name: text for name, text in _stated(metrics) if not name.startswith("lambdarank")}
    stated |= dict(_stated(learner)) | {"num_class": shape["num_class"], "device": "cpu"}
    stated["eval_metric"] = [each if isinstance(each, str) else each["name"] for each in metrics]
    if learner["gradient_booster"].get("specified_updater") is False:
        stated.pop("updater", None)
    if stated.get("tree_method") == "gpu_hist":
        stated["tree_method"] = "hist"
    given = {
        ROWS_BY_NAME[name].field: parse_value(name, text)
        for name, text in stated.items()
        if name in ROWS_BY_NAME and text != str(_UNSET.get(name)) and text != "[]"
    }
    context = {name: given[name] for name in ("booster", "objective")}
    defaults = resolve(context)
    given = {name: value for name, value in given.items() if value != getattr(defaults, name)}
    # The objective's own metric was not asked for, and must follow a later change of objective.
    others = {name: value for name, value in given.items() if name != "eval_metric"} | context
    return others if metrics == _metrics(resolve(others)) else given | context
