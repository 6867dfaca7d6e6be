"""With NumPy alone, arrays train and predict, and all else says what to install."""

import subprocess
import sys
import textwrap
from itertools import chain

import pandas as pd
import pytest

import hornbeam
from hornbeam._extras import _EXTRAS, needing_extras

# A checkout has no library of kernels, so it needs these. `tests/wheel` does without them too.
COMPILER = {"llvmlite", "numba", "platformdirs"}
OTHERS = sorted({"pyarrow", *chain(*_EXTRAS.values())} - COMPILER)
WITHOUT_OTHERS = f"""
import sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name in {OTHERS}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Absent())
"""
TRAINING = """
import pickle
import numpy as np
import hornbeam as xgb

X = np.arange(120.0).reshape(40, 3) % 7
data = xgb.DMatrix(X, X[:, 0] > 3)
booster = xgb.train({"objective": "binary:logistic"}, data, 3, evals=[(data, "train")])
"""


def run(folder, *parts):
    code = "\n".join(map(textwrap.dedent, parts))
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_arrays_import_nothing_but_numpy(tmp_path):
    use = """
        booster.inplace_predict(X), booster.predict(data, pred_contribs=True)
        booster.save_model("m.json"), xgb.Booster(model_file="m.json")
        pickle.loads(pickle.dumps(booster)), xgb.cv({}, data, 2, as_pandas=False)
        xgb.train({"booster": "gblinear"}, data, 2), xgb.interpret.shap_values(booster, X)
        print(*sys.modules)
    """
    imported = set(run(tmp_path, "import sys", TRAINING, use)[-1].split())
    if "numba" in imported:  # It has compiled a kernel, and looks for SciPy as it does.
        imported.discard("scipy")
    assert not imported & set(OTHERS)


def test_records_need_no_other_package(tmp_path):
    sales = pd.DataFrame({"town": ["Ely", "York"] * 20, "rooms": range(40), "zip": [7, 9] * 20})
    sales = sales.astype({"zip": "category"}).assign(sold=pd.date_range("2024-01-01", periods=40))
    model = hornbeam.XGBRegressor(n_estimators=5, offset="base")
    model.fit(sales.assign(base=1.0), range(40)).save_model(tmp_path / "m.json")
    records = [
        {"town": "York", "rooms": 31, "zip": 9, "sold": "2024-02-01", "base": 2},
        {"town": None, "rooms": "3", "zip": "7", "sold": "2024-01-04T10:00Z", "base": 0},
    ]
    use = f"""
        import hornbeam, warnings
        booster, records = hornbeam.Booster(model_file="m.json"), {records}
        print(booster.inplace_predict(records).tolist())
        with warnings.catch_warnings(record=True) as caught:
            booster.inplace_predict(records[0] | {{"town": "Hull"}})
            print(caught[0].message)
        try:
            booster.inplace_predict(records[0] | {{"sold": "1 Feb 2024"}})
        except ImportError as error:
            print(error)
    """
    predictions, warning, error = run(tmp_path, WITHOUT_OTHERS, use)[-3:]
    assert predictions == str([model.predict(pd.DataFrame([each])).item() for each in records])
    assert "'town' has categories that training did not see" in warning
    assert error.startswith("Converting column 'sold', which holds '1 Feb 2024', needs")


def test_without_pandas_results_are_plain_as_in_xgboost(tmp_path):
    use = """
        import warnings
        print(type(xgb.cv({}, data, 2)).__name__)
        with warnings.catch_warnings(record=True) as caught:
            print(type(booster.get_split_value_histogram("f0")).__name__, caught[0].message)
    """
    scores, histogram = run(tmp_path, WITHOUT_OTHERS, TRAINING, use)[-2:]
    assert scores == "dict"
    assert histogram.startswith("ndarray The histogram is an array, since pandas")


def test_all_else_says_what_to_install(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,2\n")
    (tmp_path / "t.svm").write_text("1 0:2\n")
    uses = [
        "xgb.XGBClassifier",
        "xgb.load(booster.save_raw())",
        "xgb.read_table('t.csv')",
        "xgb.DMatrix('t.svm?format=libsvm')",
        "xgb.DMatrix(type('Frame', (), {'columns': ['a']})())",
        "data.get_data()",
        "booster.trees_to_dataframe()",
        "xgb.cv({}, data, stratified=True)",
        "xgb.train({}, data, callbacks=[xgb.callback.ProgressBar()])",
        "xgb.plot_importance(booster)",
        "xgb.to_graphviz(booster)",
        "xgb.report(booster)",
        "xgb.compat.install()",
    ]
    attempts = f"""
        for use in {uses}:
            try:
                print(eval(use))
            except ImportError as error:
                print(error)
    """
    messages = run(tmp_path, WITHOUT_OTHERS, TRAINING, attempts)[-len(uses) :]
    for use, message in zip(uses, messages, strict=True):
        assert 'is not installed. Run: pip install "hornbeam' in message, use


def test_the_command_says_what_to_install():
    code = WITHOUT_OTHERS + "from hornbeam._cli import main; main(['--help'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: This command needs typer, which is not installed. Run")


@pytest.mark.parametrize(("module", "extras"), [("pandas", "full"), ("jinja2", "full,plot")])
def test_the_slim_distribution_is_told_of_its_own_extras(module, extras, tmp_path, monkeypatch):
    (tmp_path / "hornbeam_slim-0.dist-info").mkdir()
    (tmp_path / "hornbeam_slim-0.dist-info" / "METADATA").write_text("Name: hornbeam-slim\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=rf"hornbeam-slim\[{extras}\]"), needing_extras("It"):
        raise ModuleNotFoundError(name=module)


def test_other_failed_imports_are_left_alone():
    with pytest.raises(ImportError, match=r"^No module named 'mine'$"), needing_extras("It"):
        raise ModuleNotFoundError("No module named 'mine'", name="mine")
