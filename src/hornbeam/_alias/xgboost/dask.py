"""`hornbeam.dask` itself. As in XGBoost, it loads only when asked for, since it needs Dask."""

import sys

import hornbeam.dask
from hornbeam._api.alias_names import rename_classes

if __name__ == "xgboost.dask":
    rename_classes(hornbeam.dask)

sys.modules[__name__] = hornbeam.dask
