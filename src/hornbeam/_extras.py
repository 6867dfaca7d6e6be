"""Saying what to install when a feature needs a package that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

# The modules that each extra brings. `full` is what `hornbeam` has and `hornbeam-slim` lacks.
_EXTRAS = {
    "dask": ("dask", "distributed"),
    "full": (
        *("duckdb", "joblib", "llvmlite", "narwhals", "numba", "pandas"),
        *("platformdirs", "pooch", "rich", "scipy", "sklearn", "typer"),
    ),
    "hep": ("awkward", "uproot"),
    "onnx": ("onnx", "onnxruntime"),
    "plot": ("graphviz", "jinja2", "matplotlib"),
    "spark": ("pyarrow", "pyspark"),
}


class MissingExtraError(ModuleNotFoundError):
    """A package that hornbeam can do without is needed here. The message says how to get it."""


@contextmanager
def needing_extras(feature: str) -> Iterator[None]:
    """Turn a failed import in the block, or in the decorated function, into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        extra = next((name for name, modules in _EXTRAS.items() if module in modules), None)
        if extra is None or isinstance(error, MissingExtraError):
            raise
        raise MissingExtraError(
            f"{feature} needs {module}, which is not installed. "
            f'Run: pip install "{_requirement(extra)}"',
            name=module,
        ) from None


def _requirement(extra: str) -> str:
    from importlib.metadata import distributions

    if any(distributions(name="hornbeam-slim")):
        return "hornbeam-slim[full]" if extra == "full" else f"hornbeam-slim[full,{extra}]"
    return "hornbeam" if extra == "full" else f"hornbeam[{extra}]"
