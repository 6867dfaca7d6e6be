"""`hornbeam.spark` itself. As in XGBoost, it loads only when asked for, since it needs PySpark."""

import sys

import hornbeam.spark
from hornbeam._api.alias_names import rename_classes

if __name__ == "xgboost.spark":
    rename_classes(hornbeam.spark)

sys.modules[__name__] = hornbeam.spark

# XGBoost defines the classes in these modules, and a saved pipeline names its stages by them.
for _name in ("estimator", "summary"):
    sys.modules[f"{__name__}.{_name}"] = vars(hornbeam.spark)[_name] = hornbeam.spark
