import os
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse

import hornbeam
from hornbeam._alias import xgboost as alias

pytestmark = pytest.mark.slow


def test_importing_hornbeam_loads_no_slow_package(script):
    source = """
        import sys, hornbeam
        print(*{"matplotlib", "pandas", "scipy.sparse", "sklearn", "xgboost"} & {*sys.modules})
        assert "XGBRanker" in dir(hornbeam) and not hasattr(hornbeam, "XGBNothing")
    """
    assert script(source, launcher=()).stdout.strip() == ""


def test_the_collective_is_under_the_alias_and_its_settings_pickle(script):
    source = """
        import pickle, hornbeam
        from xgboost import RabitTracker
        from xgboost.collective import Config, Op
        from xgboost.tracker import RabitTracker as Tracker

        assert RabitTracker is Tracker is hornbeam.RabitTracker
        settings = [Op.SUM, Config(retry=1)]
        assert pickle.loads(pickle.dumps(settings, 2)) == settings
    """
    script(source)


def test_install_aliases_the_package_here_and_in_workers(script):
    source = """
        import importlib.util, multiprocessing, sys
        import hornbeam, joblib

        def home(_):
            import xgboost
            return xgboost.Booster is hornbeam.Booster

        if __name__ == "__main__":
            hornbeam.compat.install()
            hornbeam.compat.install()
            assert sys.modules["xgboost.sklearn"] is hornbeam.sklearn

            import xgboost as xgb, xgboost.training
            from xgboost.callback import EarlyStopping
            from xgboost.core import XGBoostError

            assert xgb.XGBRanker is hornbeam.XGBRanker and xgboost.training.cv is hornbeam.cv
            assert xgb.__version__ == "3.4.1" != hornbeam.__version__
            assert importlib.util.find_spec("xgboost")
            assert not importlib.util.find_spec("xgboost.federated")
            print(*joblib.Parallel(2)([joblib.delayed(home)(0)]))
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(*pool.map(home, [0]))
    """
    assert script(source, launcher=()).stdout.split() == ["True"] * 2


def test_install_refuses_once_xgboost_is_imported():
    with pytest.raises(RuntimeError, match="already imported") as caught:
        hornbeam.compat.install()
    assert "Restart Python" in str(caught.value)
    assert "hornbeam run" in str(caught.value)
    assert xgboost.Booster is not hornbeam.Booster


def test_run_gives_the_script_its_arguments_folder_and_exit_status(script, tmp_path):
    (tmp_path / "helper.py").write_text("import xgboost\nhome = xgboost.core.__spec__.name")
    source = """
        import sys, helper
        print(__name__, helper.home, *sys.argv)
        sys.exit(7)
    """
    result = script(source, "--help", "--", "-p", "a", status=7)
    assert result.stdout == "__main__ hornbeam.core job.py --help -- -p a\n"


def test_run_leaves_the_scripts_traceback_alone(script):
    lines = script("open('absent.csv')", status=1).stderr.splitlines()
    assert lines[0].startswith("Traceback")
    assert "job.py" in lines[1]


def test_pickles_made_by_xgboost_load(script, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=["a", "b"])
    X["kind"] = pd.Categorical(["x", "y", "z"] * 30)
    y, qid = np.digitize(X.a, [-0.5, 0.5]), np.arange(90) // 10
    stop = xgboost.callback.EarlyStopping(rounds=1)
    models = [
        xgboost.XGBClassifier(n_estimators=3).fit(X, y),
        xgboost.XGBRanker(n_estimators=3).fit(X, y, qid=qid),
        xgboost.XGBRegressor(callbacks=[stop], eta=0.5).fit(X, y, eval_set=[(X, -y)], verbose=0),
    ]
    booster = xgboost.train({"max_depth": 1, "eta": 0.7}, xgboost.DMatrix(X, y), 2)
    (tmp_path / "in.pkl").write_bytes(pickle.dumps((models, booster, X, y)))
    script("""
        import hornbeam, pathlib, pickle, sklearn.base, xgboost
        models, booster, X, y = pickle.loads(pathlib.Path("in.pkl").read_bytes())
        assert type(models[0]) is hornbeam.XGBClassifier
        assert models[0].classes_.tolist() == [0, 1, 2]
        sklearn.base.clone(models[2]).fit(X, y, eval_set=[(X, -y)])
        found = [model.predict(X) for model in models] + [booster.inplace_predict(X)]
        booster.update(xgboost.DMatrix(X, y), 2)
        assert booster.get_dump()[-1].count("leaf") == 2, "max_depth was lost"
        pathlib.Path("out.pkl").write_bytes(pickle.dumps(found))
    """)
    expected = [model.predict(X) for model in models] + [booster.inplace_predict(X)]
    assert_allclose(pickle.loads((tmp_path / "out.pkl").read_bytes()), expected, atol=1e-5)


def test_classes_take_xgboosts_module_names_and_keep_their_source(script, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=os.pathsep)
    script("""
        import copy, inspect, hornbeam, xgboost, xgboost.dask
        from tests.docstrings import documented_items

        model = xgboost.XGBRegressor(n_estimators=1).fit([[0], [1]], [0, 1])
        assert str(type(model)) == "<class 'xgboost.sklearn.XGBRegressor'>"
        assert str(type(model.get_booster())) == "<class 'xgboost.core.Booster'>"
        assert inspect.getmodule(model).__name__ == "xgboost.sklearn"
        assert copy.deepcopy(xgboost.DMatrix.__module__) == "xgboost.core"
        assert xgboost.callback.EarlyStopping.__module__ == "xgboost.callback"
        assert xgboost.dask.DaskXGBRanker.__module__ == "xgboost.dask"
        assert type(copy.copy(model)) is type(copy.deepcopy(model)) is hornbeam.XGBRegressor
        for cls in filter(inspect.isclass, documented_items().values()):
            assert f"class {cls.__name__}" in inspect.getsource(cls)
    """)


@pytest.mark.parametrize("real_xgboost", ["import xgboost", "sys.modules['xgboost'] = None"])
def test_pickles_made_under_the_alias_open_without_it(script, tmp_path, real_xgboost):
    script("""
        import pathlib, pickle, cloudpickle, joblib, xgboost

        class Mine(xgboost.XGBRegressor):
            pass

        X, y = [[0], [1]] * 5, [0, 1] * 5
        stop = xgboost.callback.EarlyStopping(rounds=1)
        model = xgboost.XGBClassifier(n_estimators=2, callbacks=[stop])
        model.fit(X, y, eval_set=[(X, y)])
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            pathlib.Path(f"{protocol}.pkl").write_bytes(pickle.dumps(model, protocol))
        joblib.dump(model, "joblib.pkl")
        pathlib.Path("cloud.pkl").write_bytes(cloudpickle.dumps(model))
        classes = cloudpickle.dumps((xgboost.DMatrix, Mine(n_estimators=1).fit(X, y)))
        pathlib.Path("classes.bin").write_bytes(classes)
        assert type(joblib.load("joblib.pkl")) is type(model)
    """)
    assert not any(b"xgboost." in path.read_bytes() for path in tmp_path.glob("*.pkl"))
    source = f"""
        import pathlib, sys, hornbeam, joblib
        {real_xgboost}

        models = [joblib.load(path) for path in pathlib.Path().glob("*.pkl")]
        assert len(models) >= 8
        for model in models:
            assert type(model) is hornbeam.XGBClassifier
            assert type(model.callbacks[0]) is hornbeam.callback.EarlyStopping
            assert model.predict([[0], [1]]).tolist() == [0, 1]
        matrix_class, mine = joblib.load("classes.bin")
        assert matrix_class is hornbeam.DMatrix and isinstance(mine, hornbeam.XGBRegressor)
    """
    script(source, launcher=())


def test_a_patch_of_train_sees_the_estimators_fit(monkeypatch):
    calls = []

    def logged(params, *arguments, **keywords):
        calls.append(params["max_depth"])
        return hornbeam.train(params, *arguments, **keywords)

    monkeypatch.setattr(alias.sklearn, "train", logged)
    alias.XGBRegressor(n_estimators=1, max_depth=3).fit([[0], [1]], [0, 1])
    assert calls == [3]


VALUES = [
    np.eye(2),
    pd.DataFrame(np.eye(2)),
    pd.Series([1, 2]),
    *(sparse.csr_matrix(np.eye(2)).asformat(form) for form in ("csr", "csc", "coo")),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_helpers_answer_as_xgboosts_do(value):
    def answers(module):
        joined = module.compat.concat([value, value])
        tests = (getattr(module.data, f"is_scipy_{form}") for form in ("csr", "csc", "coo"))
        return [
            (type(joined), joined.shape),
            module.compat.is_dataframe(value),
            module.compat.lazy_isinstance(value, "numpy", "ndarray"),
            [test(value) for test in tests],
        ]

    assert answers(alias) == answers(xgboost)


def test_a_tool_that_wants_the_c_library_is_told_why_not():
    with pytest.raises(alias.libpath.XGBoostLibraryNotFound, match="no C library"):
        alias.libpath.find_lib_path()
