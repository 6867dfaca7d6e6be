"""The page's heading, and the section that records which model and which data it is about."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hornbeam._api.fitted import FittedModel, class_labels, is_linear
from hornbeam._api.kfold import KFoldModel
from hornbeam._auto.fitted import EnsembleModel
from hornbeam._engine import PARAMS_KEY, ROW_FIELDS, Dense, values_of
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._report.naming import format_value
from hornbeam._report.page import FactList, PageTable, Section, number, percent
from hornbeam._report.rows import ColumnValues, GivenRows, ReportRows
from hornbeam.core import Booster, build_info

MOST_COLUMNS = 200
_CONSTRAINTS = ("monotone_constraints", "interaction_constraints")
_TRENDS = {1: "increasing", -1: "decreasing"}
_ROLES = {
    "target": "Target",
    "exposure": "Exposure",
    "offset": "Offset",
    "weight": "Weight",
    "group": "Query",
    "event": "Event",
}


class Origin(NamedTuple):
    """What a front end knows of a model, besides what the model itself holds."""

    name: str  # Its file's, or its class's.
    sha256: str | None = None  # Of its file.
    settings: Mapping[str, Any] | None = None  # An automatic estimator's, which no file keeps.
    steps: Sequence[str] = ()  # A pipeline's transformers.
    adjustment: str | None = None  # What changes its predictions.

    @classmethod
    def of_file(cls, name: str | os.PathLike[str]) -> "Origin":
        """That of a model file."""
        path = Path(name).expanduser()
        return cls(path.name, hashlib.sha256(path.read_bytes()).hexdigest())


def stored_names(model: FittedModel) -> dict[str, str]:
    """The names of the target and the other columns with a role, as far as the model has them."""
    schema = model.schema
    names = {role: name for role, name in schema.roles.items() if role in _ROLES}
    if schema.offset:
        names["exposure" if schema.is_exposure else "offset"] = ", ".join(schema.offset)
    return names


def heading_facts(model: FittedModel, names: Mapping[str, str]) -> dict[str, str]:
    """The few facts at the top of the page."""
    kind, columns = kind_of(model), model.schema.columns
    facts = {"Task": kind.value, "Objective": model.objective.name}
    facts |= {
        _ROLES[role]: names[role] for role in ("target", "exposure", "offset") if role in names
    }
    if kind in (ModelKind.BINARY, ModelKind.MULTICLASS):
        classes = class_labels(model)
        facts["Classes"] = ", ".join(classes) if len(classes) <= 6 else f"{len(classes):,}"
    elif model.outputs > 1:
        facts["Outputs"] = f"{model.outputs:,}"
    facts |= _size_facts(model)
    facts["Features"] = f"{len(columns):,}"
    if categorical := sum(column.kind == "category" for column in columns):
        facts["Features"] += f", {categorical:,} categorical"
    return facts


def _size_facts(model: FittedModel) -> dict[str, str]:
    trees, booster = model.trees, model.booster
    if isinstance(model, KFoldModel):
        return {"Model": f"{len(model.members)} folds, by {model.by}", "Trees": f"{len(trees):,}"}
    if booster is None:
        estimator = "AutoRegressor" if model.schema.classes is None else "AutoClassifier"
        return {"Model": estimator, "Trees": f"{len(trees):,}"}
    rounds, total = f"{model.rounds:,}", booster.num_boosted_rounds()
    if model.rounds < total:
        rounds += f", the best of {total:,}"
    if not trees:
        return {"Rounds": rounds, "Trees": "None: it is linear" if is_linear(booster) else "None"}
    depth = max(each.depth for each in trees)
    return {"Rounds": rounds, "Trees": f"{len(trees):,}, of depth up to {depth}"}


def describe_rows(given: GivenRows, unlabelled: bool = False) -> str:
    """A table in one phrase."""
    total, fields = given.rows.count, given.rows.dataset.fields
    count = f"{total:,} rows" if total > 1 else "1 row"
    parts = [f"{count} of {given.source}" if given.source else count]
    if unlabelled:
        parts.append("unlabelled")
    if "weight" in fields and np.ptp(fields["weight"]) > 0:
        parts.append("weighted")
        if negative := int((fields["weight"] < 0).sum()):
            parts.append(f"{negative:,} of them negatively")
    if "base_margin" in fields and not {"exposure", "offset"} & set(given.names):
        parts.append("with base margins")
    return ", ".join(parts)


def model_record(title: str, model: FittedModel, origin: Origin) -> FactList:
    """What a model is, and how it was trained."""
    facts = {"Model": origin.name}
    if origin.steps:
        facts["Transformers"] = ", then ".join(origin.steps)
    if origin.adjustment:
        facts["Trees shown"] = f"Those before {origin.adjustment}"
    facts["Objective"] = (
        f"{model.objective.name}, whose margin is the {model.objective.margin_scale}"
    )
    names = stored_names(model)
    facts |= {label: names[role] for role, label in _ROLES.items() if role in names}
    facts.setdefault("Exposure" if "exposure" in names else "Offset", "None recorded")
    if "cut" in model.schema.roles:
        facts["Training rows"] = f"Where {model.schema.roles['cut']}"
    size = _size_facts(model)
    facts |= {"Kind" if name == "Model" else name: fact for name, fact in size.items()}
    if isinstance(model, EnsembleModel):
        members = [f"{each.name} {each.weight:.2f}" for each in model._state.trials if each.weight]
        facts["Blend"] = ", ".join(members) or "A constant"
    facts |= _parameter_facts(model, origin)
    if origin.sha256:
        facts["SHA-256 of its file"] = origin.sha256
    return FactList(title, facts)


def _booster_of(model: FittedModel) -> Booster | None:
    return model.boosters[0] if isinstance(model, KFoldModel) else model.booster


def _parameter_facts(model: FittedModel, origin: Origin) -> dict[str, str]:
    booster = _booster_of(model)
    if booster is None:
        params, is_complete = dict(origin.settings or {}), origin.settings is not None
    else:
        params, is_complete = booster.training_params(), PARAMS_KEY in booster._notes
    params.pop("objective", None)
    trends, groups = (params.pop(name, None) for name in _CONSTRAINTS)
    settings = ", ".join(f"{name}={_setting(value)}" for name, value in params.items())
    rest = "Any others have their defaults." if is_complete else "The file records no others."
    absent = "None" if is_complete else "None recorded"
    return {
        "Parameters": f"{settings}. {rest}"
        if settings
        else "The defaults"
        if is_complete
        else absent,
        "Monotone constraints": _trends(model, trends) or absent,
        "Interaction constraints": _groups(model, groups) or absent,
    }


def _setting(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return f"{value:g}" if isinstance(value, float) else str(value)


def _feature(model: FittedModel, given: int | str) -> str:
    return given if isinstance(given, str) else model.schema.columns[given].name


def _trends(model: FittedModel, trends: Any) -> str:
    if isinstance(trends, str):
        return trends
    pairs = (
        trends.items()
        if isinstance(trends, Mapping)
        else enumerate([] if trends is None else trends)
    )
    return ", ".join(f"{_feature(model, x)} {_TRENDS[trend]}" for x, trend in pairs if trend)


def _groups(model: FittedModel, groups: Any) -> str:
    names = (", ".join(_feature(model, each) for each in group) for group in groups or ())
    return " ".join(f"[{each}]" for each in names)


def data_record(title: str, given: GivenRows, is_labelled: bool) -> FactList:
    """What a table holds. The figures are of all its rows, and not of a sample."""
    rows, names, fields = given.rows, given.names, given.rows.dataset.fields
    facts = {"Rows": describe_rows(given)}
    if "group_ptr" in fields:
        facts["Queries"] = f"{len(fields['group_ptr']) - 1:,}"
    if is_labelled and "label" in fields:
        facts["Target"] = _named(names.get("target"), _describe_target(given))
    if "weight" in fields:
        facts["Weight"] = _named(names.get("weight"), _describe_amounts(rows.weights))
    if rows.exposure is not None:
        name = f"exp({names['offset']})" if "offset" in names else names.get("exposure")
        facts["Exposure"] = _named(name, _describe_amounts(rows.exposure))
    elif "base_margin" in fields:
        low, high = (number(each(fields["base_margin"])) for each in (np.min, np.max))
        facts["Offset"] = _named(names.get("offset"), f"from {low} to {high}")
    facts["Checksum of the values read"] = _checksum(given)
    return FactList(title, facts)


def _named(name: str | None, text: str) -> str:
    return f"{name}: {text}" if name else text[0].upper() + text[1:]


def _describe_amounts(values: Any) -> str:
    low, high, total = values.min(), values.max(), values.sum(dtype=np.float64)
    return f"from {number(low)} to {number(high)}, and {number(total)} in all"


def _describe_target(given: GivenRows) -> str:
    model, labels = given.rows.model, given.rows.labels
    match kind_of(model):
        case ModelKind.BINARY:
            count, name = labels.sum(), class_labels(model)[1]
            return f"{count:,.0f} rows of class {name}, or {percent(count / len(labels))}"
        case ModelKind.MULTICLASS:
            counts = np.bincount(labels[:, 0].astype(np.int64), minlength=model.outputs)
            return f"from {counts.min():,} to {counts.max():,} rows in a class"
        case ModelKind.SURVIVAL:
            return f"{np.count_nonzero(labels > 0):,} events, and the rest censored"
    return _describe_amounts(labels)


def _checksum(given: GivenRows) -> str:
    """It changes with any feature, label, weight or offset, and with the order of the rows."""
    dataset, digest = given.rows.dataset, hashlib.sha256()
    matrix = values_of(dataset.features)
    arrays = [matrix.values] if isinstance(matrix, Dense) else list(matrix[:3])
    arrays += [dataset.fields[name] for name in ROW_FIELDS if name in dataset.fields]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def software_record() -> FactList:
    """The versions that made the page."""
    info = build_info()
    return FactList("Made with", {name: info[name] for name in ("hornbeam", "python", "numpy")})


def columns_record(section: Section, rows: ReportRows, columns: Sequence[ColumnValues]) -> None:
    """Add a table of what each column holds."""
    lines = [
        (column.name, column.kind, percent(np.isnan(values).mean()), _values(column, values))
        for column, values in columns
    ]
    count = "The leading" if len(lines) >= MOST_COLUMNS else "All"
    title = f"{count} {len(lines)} columns, in {rows}"
    section.tables.append(PageTable(("Column", "Kind", "Missing", "Values"), lines, title))


def _values(column: Any, values: Any) -> str:
    present = values[~np.isnan(values)]
    if not len(present):
        return ""
    if column.kind == "category":
        codes, counts = np.unique(present, return_counts=True)
        return (
            f"{len(codes):,} categories, most often {format_value(column, codes[counts.argmax()])}"
        )
    marks = np.quantile(present, [0, 0.5, 1], method="lower")
    low, middle, high = (
        number(x) if column.kind == "number" else format_value(column, x) for x in marks
    )
    return f"{low} to {high}, median {middle}"
