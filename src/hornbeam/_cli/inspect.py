"""`hornbeam inspect`."""

import json
from typing import Any

from hornbeam._cli import options
from hornbeam._cli.messages import result
from hornbeam._cli.printing import print_columns, print_json, shown

_MOST_COLUMNS = 50


def inspect(model: options.Model, as_json: options.Json = False) -> None:
    """Describe a saved model: its task, columns, parameters, size and importances."""
    from hornbeam._pipeline.inspection import describe_file

    about = describe_file(model)
    if as_json:
        print_json(about)
        return
    print_columns(_facts(about))
    if about["parameters"]:
        result("")
        values = [(name, _parameter(value)) for name, value in about["parameters"].items()]
        print_columns([("parameter", "value"), *values])
    if about["blend"]:
        result("")
        print_columns([list(about["blend"][0]), *(list(row.values()) for row in about["blend"])])
    result("")
    _print_features(about["columns"], about["importance"])


def _facts(about: dict[str, Any]) -> list[tuple[str, object]]:
    from hornbeam._engine import listed

    facts = {name: about[name] for name in ("kind", "task", "objective", "outputs")}
    facts |= {"classes": about["classes"], **about["roles"], "missing": about["missing"]}
    facts |= {"columns": f"{len(about['columns']):,}, by {about['columns_by']}"} | about["size"]
    if facts["saved_rounds"] == facts["rounds"]:
        del facts["saved_rounds"]
    return [
        (name.replace("_", " "), listed(value) if isinstance(value, list) else value)
        for name, value in facts.items()
        if value is not None
    ]


def _parameter(value: object) -> str:
    """A value as -p takes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _print_features(columns: list[dict[str, Any]], measure: str) -> None:
    import numpy as np

    rows = []
    for column in sorted(columns, key=lambda each: -np.abs(each["importance"]).max())[
        :_MOST_COLUMNS
    ]:
        kind, importance = column["kind"], column["importance"]
        if column["categories"] is not None:
            kind = f"{len(column['categories']):,} categories"
        if measure == "coefficient":
            text = ", ".join(map(shown, np.atleast_1d(importance).tolist()))
        else:
            text = f"{importance:.1%}"
        rows.append((column["name"], kind, text))
    print_columns([("column", "kind", measure), *rows])
    if len(columns) > len(rows):
        result(f"and {len(columns) - len(rows):,} more, which --json lists")
