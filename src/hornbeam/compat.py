"""Running code that says `import xgboost` on hornbeam, without editing it."""

import importlib
import sys
from pathlib import Path

from hornbeam import _alias

__all__ = ["install"]


def install() -> None:
    """Make `import xgboost` give hornbeam, here and in joblib's and multiprocessing's workers.

    Call it before anything imports xgboost. Calling it again changes nothing.
    """
    loaded = sys.modules.get("xgboost")
    if loaded is not None and not Path(loaded.__file__ or "").is_relative_to(_alias.FOLDER):
        raise RuntimeError(
            "XGBoost itself is already imported, and other modules may hold its classes. Call "
            "hornbeam.compat.install() before any other import, or start with `hornbeam run`."
        )
    if sys.path[:1] != [_alias.FOLDER]:
        sys.path.insert(0, _alias.FOLDER)
    # Tools such as shap look for the classes only in modules that are already imported.
    importlib.import_module("xgboost")
