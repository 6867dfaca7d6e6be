"""Training parameters: the table, and reading the user's values against it."""

from hornbeam._engine.params.reading import ParamsLike, parse, parse_value, resolve
from hornbeam._engine.params.table import DEFAULT_MAX_BIN, DEFAULT_TOP_ROWS, Params

__all__ = [
    "DEFAULT_MAX_BIN",
    "DEFAULT_TOP_ROWS",
    "Params",
    "ParamsLike",
    "parse",
    "parse_value",
    "resolve",
]
