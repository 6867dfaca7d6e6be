"""Progress bars in a real Jupyter kernel, which has no widgets."""

import pytest
from jupyter_client.manager import run_kernel

pytestmark = pytest.mark.slow

NOT_DISPLAYED = ("status", "execute_input", "stream")  # A first run says that it is compiling.
SETUP = """
import sys, time, warnings
sys.modules["ipywidgets"] = sys.modules["tqdm"] = None  # So that importing them fails.
warnings.simplefilter("error", UserWarning)
import numpy as np
import hornbeam as hb
from hornbeam.callback import ProgressBar
X = np.random.default_rng(0).normal(size=(40, 2))
data = hb.DMatrix(X, X[:, 0])
"""


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Run some code, and return the kind and the content of each display or error."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        with run_kernel() as client:

            def cell(code):
                messages = []
                client.execute_interactive(code, timeout=600, output_hook=messages.append)
                outputs = [(each["msg_type"], each["content"]) for each in messages]
                return [each for each in outputs if each[0] not in NOT_DISPLAYED]

            assert cell(SETUP) == []
            yield cell


def frames_of_one_bar(outputs):
    """The HTML of each state of a bar, which must be the only output, and be updated in place."""
    kinds = [kind for kind, _ in outputs]
    assert kinds == ["display_data"] + ["update_display_data"] * (len(kinds) - 1)
    assert len({content["transient"]["display_id"] for _, content in outputs}) == 1
    return [content["data"]["text/html"] for _, content in outputs]


def test_the_training_bar_shows_its_label_as_text_and_ends_at_the_last_round(cell):
    code = "hb.train({}, data, 4, evals=[(data, 'own')], callbacks=[ProgressBar('<b>[red]')]);"
    last = frames_of_one_bar(cell(code))[-1]
    assert all(part in last for part in ("&lt;b&gt;[red]", "4/4", "own rmse "))


def test_the_bar_moves_while_training_runs(cell):
    code = """
def slow(margins, data):
    time.sleep(0.6)
    return margins - data.get_label(), np.ones(len(margins))
hb.train({}, data, 2, obj=slow, callbacks=[ProgressBar()]);
"""
    assert any("1/2" in frame for frame in frames_of_one_bar(cell(code)))


def test_an_automatic_estimator_shows_its_bar(cell):
    code = "hb.AutoRegressor(verbose=True).fit(X[:6], X[:6, 0]);"
    assert "Fitted" in frames_of_one_bar(cell(code))[-1]


def test_a_failure_stops_the_bar(cell):
    *bar, (kind, content) = cell(
        "hb.train({}, data, obj=lambda *_: 1 / 0, callbacks=[ProgressBar()])"
    )
    assert "0/10" in frames_of_one_bar(bar)[-1]
    assert (kind, content["ename"]) == ("error", "ZeroDivisionError")
    assert cell("time.sleep(0.4)") == []
