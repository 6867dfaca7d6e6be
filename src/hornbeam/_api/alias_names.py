"""Giving hornbeam's classes XGBoost's module names, while their pickles keep hornbeam's.

Many tools recognise a model by `type(model).__module__`. Pickle reads the same attribute, and a
pickle that named `xgboost` would fail without the alias, or open as the real XGBoost's class.
"""

import copyreg
import pkgutil
from enum import Enum
from types import ModuleType
from typing import Any, SupportsIndex

from hornbeam._api.public import publish


class _AliasName(str):
    """A module's name under the alias, such as `xgboost.core`, that pickles as its real name."""

    @property
    def real_name(self) -> str:
        return self.replace("xgboost", "hornbeam", 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self.real_name,)

    def __deepcopy__(self, memo: object) -> str:
        return str(self)


class _ClassReference:
    """An object that unpickles as the class that a path such as `hornbeam.core:Booster` names."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.path,)


def _reduce_ex(self: object, protocol: SupportsIndex) -> Any:
    """Pickle an instance. Protocols below 4 write a class's module as bare text, so avoid that."""
    cls = type(self)
    if int(protocol) >= 4 or not isinstance(cls.__module__, _AliasName):
        return object.__reduce_ex__(self, protocol)
    state = object.__reduce_ex__(self, 4)[2:]
    reference = _ClassReference(f"{cls.__module__.real_name}:{cls.__name__}")
    return vars(copyreg)["_reconstructor"], (reference, object, None), *state


def rename_classes(module: ModuleType) -> None:
    """Move a public module's own classes to the module of the same name in `xgboost`."""
    name = _AliasName(module.__name__.replace("hornbeam", "xgboost", 1))
    for item in vars(module).values():
        is_own_class = isinstance(item, type) and item.__module__ == module.__name__
        if is_own_class and not issubclass(item, Exception | dict | tuple | Enum):
            publish(name, item)
            item.__reduce_ex__ = _reduce_ex
