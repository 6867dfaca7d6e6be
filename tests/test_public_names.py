"""Every public name of XGBoost's is here too, and takes the same arguments."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
import xgboost

import hornbeam
from hornbeam._alias import xgboost as alias
from tests.batches import Batches
from tests.samples import Table
from tests.signatures import differences, follow

_CLUSTERS = "federated spark"  # spark/test_spark_params.py compares the second.
_C_LIBRARY = """
    core.c_array core.ctypes2buffer core.ctypes2numpy core.SingleBatchInternalIter
    compat.py_str libpath.is_sphinx_build
    data.ArrowTransformed data.CudfTransformed data.PandasTransformed data.dispatch_data_backend
    data.dispatch_meta_backend data.dispatch_proxy_set_data data.is_nullable_dtype
    data.is_pa_ext_categorical_dtype data.is_pa_ext_dtype data.pandas_feature_info
    data.pandas_pa_type data.pandas_transform_data data.transform_scipy_sparse
"""
_GPU = """
    compat.import_cupy compat.is_cudf_available compat.is_cupy_available data.is_on_cuda
"""
# These have no underscore, but are undocumented parts of how XGBoost writes its own code.
_HOUSEKEEPING = """
    testing config.config_doc core.require_keyword_args sklearn.xgboost_model_doc
    sklearn.get_model_categories sklearn.pick_ref_categories
"""
LEFT_OUT = {*f"{_CLUSTERS} {_C_LIBRARY} {_GPU} {_HOUSEKEEPING}".split()}
C_LIBRARY_MEMBERS = {"DataIter": ("get_callbacks", "proxy", "reraise")}
importlib.import_module("hornbeam._alias.xgboost.dask")  # Like XGBoost's, it loads on request.
ONLY_UNDER_THE_ALIAS = ("compat", "data", "libpath")

MODULES = [
    found.name
    for found in pkgutil.iter_modules(xgboost.__path__)
    if not found.name.startswith("_") and found.name not in LEFT_OUT
]


def names_in(module_name):
    module = importlib.import_module(f"xgboost.{module_name}")
    for name, item in vars(module).items():
        is_own = getattr(item, "__module__", None) == module.__name__
        is_listed = module_name != "dask" or name in module.__all__
        if is_own and is_listed and name[0] != "_" and callable(item):
            yield f"{module_name}.{name}"


PATHS = [
    path
    for path in (*xgboost.__all__, "core.XGBoostError", *(n for m in MODULES for n in names_in(m)))
    if path not in LEFT_OUT
]


def is_set_by_init(cls, member):
    return issubclass(cls, hornbeam.DMatrix) and member in vars(cls(Batches([Table(np.eye(2))])))


def class_differences(name, ours, theirs):
    for member in sorted({*dir(theirs)} - {*C_LIBRARY_MEMBERS.get(theirs.__name__, ())}):
        their = inspect.getattr_static(theirs, member)
        is_special = member.startswith("__") and inspect.isfunction(their) and member != "__del__"
        is_xgboosts = str(getattr(their, "__module__", "")).startswith("xgboost")
        if member.startswith("_") and not (is_special and is_xgboosts):
            continue
        our = inspect.getattr_static(ours, member, ...)
        if our is ... and not (isinstance(their, property) and is_set_by_init(ours, member)):
            yield f"{name} lacks {member}"
        elif isinstance(their, property) and their.fset and not getattr(our, "fset", True):
            yield f"{name}.{member} cannot be set"
        elif inspect.isfunction(their) and (member == "__init__" or not is_special):
            yield from differences(f"{name}.{member}", getattr(ours, member), their)


@pytest.mark.parametrize("path", PATHS)
def test_nothing_is_missing(path):
    theirs, ours = follow(xgboost, path), follow(alias, path)
    if not path.startswith(ONLY_UNDER_THE_ALIAS):
        assert follow(hornbeam, path) is ours
    if inspect.isclass(theirs):
        assert list(class_differences(path, ours, theirs)) == []
    elif callable(theirs):
        assert list(differences(path, ours, theirs)) == []


def test_the_walk_finds_what_is_missing():
    def theirs(a, b=1, *, c=np.nan, d=None, **more): ...
    def ours(b, a, e, *, c=0): ...

    assert len(list(differences("f", ours, theirs))) == 6
    assert "Booster lacks predict" in class_differences("Booster", object, xgboost.Booster)
    assert {"Booster", "callback.CallbackContainer", "training.CVPack"} < set(PATHS)


def test_all_that_is_left_out_exists_in_xgboost():
    modules = {found.name for found in pkgutil.iter_modules(xgboost.__path__)}
    names = {name for module in MODULES for name in names_in(module)}
    assert modules | names | set(xgboost.__all__) >= LEFT_OUT
