"""hornbeam, under the name and version of the XGBoost that it stands in for."""

import importlib
import sys
from types import SimpleNamespace

import hornbeam
from hornbeam._api.alias_names import rename_classes

__version__ = "3.4.1"
__all__ = list(hornbeam.__all__)

_SHARED_MODULES = (
    "callback",
    "collective",
    "config",
    "core",
    "interpret",
    "objective",
    "plotting",
    "sklearn",
    "tracker",
    "training",
)

globals().update({name: getattr(hornbeam, name) for name in __all__})

# The very same modules, so that a tool which patches one changes what hornbeam calls.
for _name in _SHARED_MODULES:
    sys.modules[f"{__name__}.{_name}"] = globals()[_name] = getattr(hornbeam, _name)

for _name in ("compat", "data", "libpath"):
    importlib.import_module(f"{__name__}.{_name}")

# onnxmltools takes this name in the C library as the sign that JSON dumps exist. It never calls it.
vars(hornbeam.core)["_LIB"] = SimpleNamespace(XGBoosterDumpModelEx=None)

# Imported by its full path, this package is no alias, and can sit beside the real XGBoost.
if __name__ == "xgboost":
    for _name in _SHARED_MODULES:
        rename_classes(getattr(hornbeam, _name))
    # hipe4ml asks `inspect.getmodule(model)` for its name.
    for _name in ("core", "sklearn"):
        getattr(hornbeam, _name).__name__ = f"xgboost.{_name}"
