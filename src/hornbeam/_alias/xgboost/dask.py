"""`hornbeam.dask` itself. As in XGBoost, it loads only when asked for, since it needs Dask."""

import sys

import hornbeam.dask

sys.modules[__name__] = hornbeam.dask
