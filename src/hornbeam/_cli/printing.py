"""Results on standard output: as aligned columns for people, or as JSON for programs."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hornbeam._cli.messages import result


def print_json(document: Mapping[str, Any]) -> None:
    """Print one JSON object, with null for a number that is not finite."""
    result(json.dumps(_finite(document), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_columns(rows: Iterable[Sequence[object]]) -> None:
    """Print rows of cells in aligned columns."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        result("  ".join(map(str.ljust, row, widths)).rstrip())


def shown(value: object) -> str:
    """A cell's text. Control characters are escaped, since a terminal would obey them."""
    if isinstance(value, float):
        return "n/a" if math.isnan(value) else f"{value:.6g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
