"""cuDF's frames. It needs a real GPU, so under the emulator a stand-in takes its place."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam._engine import to_host
from hornbeam._engine.data.device_arrays import is_on_gpu
from tests import gpu_emulator, samples
from tests.engine.cuda.devices import FEW_ROWS, IS_EMULATED, Foreign, emulated_only

pytestmark = pytest.mark.slow

OPTIONS = {"n_estimators": 2, "max_depth": 2, "max_bin": 8}


class _OnGpu:
    """The part of cuDF's interface that hornbeam may use. As there, NumPy may not convert it."""

    def __init__(self, held):
        self._held, self.shape, self.ndim, self.size = held, held.shape, held.ndim, held.size

    def __len__(self):
        return len(self._held)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("It may not be converted implicitly.")

    def to_pandas(self):
        self.copied_rows.append(len(self))
        return self._held.copy()


class _Series(_OnGpu):
    @property
    def __cuda_array_interface__(self):
        if self._held.dtype.kind not in "biuf":
            raise AttributeError("__cuda_array_interface__")
        self._values = Foreign(self._held.to_numpy())
        return self._values.__cuda_array_interface__


class _Frame(_OnGpu):
    def __init__(self, held):
        super().__init__(held)
        self.columns, self.dtypes, self.isna = held.columns, held.dtypes, held.isna

    @property
    def iloc(self):
        return _Indexer(self._held)

    def head(self, count):
        return _Frame(self._held.head(count))

    def astype(self, dtype):
        return _Frame(self._held.astype(dtype))

    def to_cupy(self, na_value):
        return Foreign(self._held.to_numpy(na_value=na_value).T.copy(), lambda array: array.T)


class _Indexer:
    def __init__(self, held):
        self._held = held

    def __getitem__(self, index):
        return _Frame(self._held.iloc[index])


@pytest.fixture
def cudf(monkeypatch):
    if not IS_EMULATED:
        return pytest.importorskip("cudf")
    module = SimpleNamespace(DataFrame=_Frame, Series=_Series, Index=type("Index", (), {}))
    arrays = SimpleNamespace(asarray=lambda array: array if is_on_gpu(array) else Foreign(array))
    monkeypatch.setitem(sys.modules, "cudf", module)
    monkeypatch.setitem(sys.modules, "cupy", arrays)
    monkeypatch.setattr(_OnGpu, "copied_rows", [], raising=False)
    return module


def numbers(rows=FEW_ROWS):
    table = samples.generated("binary:logistic", rows=rows, columns=4, missing=0.1)
    frame = pd.DataFrame(table.values, columns=["a", "b", "c", "d"]).astype({"b": "float64"})
    return frame.assign(count=np.arange(rows) % 7, flag=frame["a"] > 0), pd.Series(table.label)


def mixed():
    frame, labels = numbers()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["count"], "D")
    text = np.where(frame["c"] > 0, "up", "down")
    return frame.assign(kind=frame["count"].astype("category"), text=text, day=days), labels


def with_an_empty_column():
    frame, labels = numbers()
    return frame.assign(nothing=np.nan), labels


@pytest.mark.parametrize("make", [numbers, mixed, with_an_empty_column])
def test_a_frame_gives_the_model_and_predictions_of_pandas(cudf, make):
    frame, labels = make()
    expected = hb.XGBClassifier(**OPTIONS, missing=3).fit(frame, labels)
    found = hb.XGBClassifier(**OPTIONS, missing=3, device="cuda")
    found.fit(cudf.DataFrame(frame), cudf.Series(labels))
    assert found.get_booster().save_raw() == expected.get_booster().save_raw()
    assert list(found.feature_names_in_) == list(frame)
    for rows in (frame.iloc[:, ::-1].assign(other="text"), frame[:2]):
        for method in ("predict", "predict_proba"):
            predictions = getattr(found, method)(cudf.DataFrame(rows))
            assert is_on_gpu(predictions)
            np.testing.assert_array_equal(to_host(predictions, ""), getattr(expected, method)(rows))


@emulated_only
def test_a_frame_of_numbers_stays_on_its_gpu(cudf):
    frame, labels = numbers(rows=5000)
    matrix = hb.QuantileDMatrix(cudf.DataFrame(frame), labels, max_bin=8)
    model = hb.train({"device": "cuda", "max_depth": 1}, matrix, 1)
    with gpu_emulator.recording() as events:
        model.inplace_predict(cudf.DataFrame(frame))
    assert max(_OnGpu.copied_rows) < len(frame) / 2
    assert sum(events.sizes("download", "pageable_download")) < 100


def test_labels_may_be_text_or_a_frame(cudf):
    frame, labels = numbers()
    model = hb.XGBClassifier(**OPTIONS).fit(frame, cudf.Series(labels.map({0: "no", 1: "yes"})))
    assert set(model.predict(cudf.DataFrame(frame))) == {"no", "yes"}
    targets = frame[["count", "flag"]].astype("float32")
    found = hb.DMatrix(cudf.DataFrame(frame), cudf.DataFrame(targets)).get_label()
    np.testing.assert_array_equal(found, hb.DMatrix(frame, targets).get_label())


def test_bad_input_is_named_as_for_pandas(cudf):
    frame, labels = numbers()
    model = hb.XGBRegressor(**OPTIONS).fit(frame, labels)
    with pytest.raises(ValueError, match="'b'"):
        model.predict(cudf.DataFrame(frame.drop(columns="b")))
    with pytest.raises(ValueError, match="'a'"):
        model.predict(cudf.DataFrame(frame.assign(a="text")))
    with pytest.raises(ValueError, match="'c' holds inf"):
        hb.DMatrix(cudf.DataFrame(frame.assign(c=np.inf)))
    with pytest.warns(UserWarning, match="makes distinct values equal"):
        hb.DMatrix(cudf.DataFrame(frame.assign(count=2**40 + np.arange(len(frame)))))
