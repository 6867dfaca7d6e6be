"""Public addresses for classes that are defined in private modules."""

import inspect
from typing import Any

_SOURCE_FILES: dict[type, str] = {}
_standard_getfile = inspect.getfile


def publish(module: str, *classes: type) -> None:
    """Make `module` the `__module__` of these classes.

    Pickles and model registries store that name, and only public modules are promised to stay.
    """
    for cls in classes:
        _SOURCE_FILES.setdefault(cls, _getfile(cls))
        first_line = vars(cls).get("__firstlineno__")
        cls.__module__ = module
        if first_line is not None:  # Python 3.13 finds the source by it, and has just dropped it.
            type.__setattr__(cls, "__firstlineno__", first_line)


def _getfile(object: Any) -> str:
    """`inspect.getfile`, which also knows where the published classes are defined."""
    if isinstance(object, type) and object in _SOURCE_FILES:
        return _SOURCE_FILES[object]
    return _standard_getfile(object)


# `inspect.getsource`, debuggers and IPython's `??` all look for a class in the file of its
# `__module__`, and a class has no way to name another. Other objects get the standard answer.
inspect.getfile = _getfile
