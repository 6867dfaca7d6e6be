"""Running code that says `import xgboost` on hornbeam, without editing it."""

import importlib
import sys
from pathlib import Path

from hornbeam import _alias
from hornbeam._extras import needing_extras

__all__ = ["install"]

_TOO_LATE = """\
XGBoost itself is already imported, and the modules that imported it would go on using it.
Restart Python, or the notebook's kernel, and put these lines before every other import:

    import hornbeam
    hornbeam.compat.install()

Or leave the script as it is, and start it with: hornbeam run script.py"""


@needing_extras("The alias")
def install() -> None:
    """Make `import xgboost` give hornbeam, here and in joblib's and multiprocessing's workers.

    Tools that look for XGBoost, such as shap, MLflow and skforecast, need this to recognise
    hornbeam's models. The classes then give `xgboost.sklearn` or `xgboost.core` as their module,
    and their pickles still open without the alias. Calling it again changes nothing.

    Raises:
        RuntimeError: If XGBoost itself is already imported. Call this before any other import.
    """
    loaded = sys.modules.get("xgboost")
    if loaded is not None and not Path(loaded.__file__ or "").is_relative_to(_alias.FOLDER):
        raise RuntimeError(_TOO_LATE)
    if sys.path[:1] != [_alias.FOLDER]:
        sys.path.insert(0, _alias.FOLDER)
    # Tools such as shap look for the classes only in modules that are already imported.
    importlib.import_module("xgboost")
