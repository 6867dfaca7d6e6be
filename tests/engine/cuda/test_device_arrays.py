"""Input that is on the GPU already."""

import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import hornbeam as hb
from hornbeam._engine.data.device_arrays import is_on_gpu, to_host
from tests import gpu_emulator, samples
from tests.engine.cuda.devices import FEW_ROWS, IS_EMULATED, Foreign, emulated_only

pytestmark = pytest.mark.slow

PARAMS = {"max_depth": 2, "max_bin": 8, "objective": "binary:logistic"}
TABLE = samples.generated("binary:logistic", rows=FEW_ROWS, columns=4, missing=0.1, weighted=True)


@pytest.fixture(scope="module")
def model():
    return TABLE.train(hb, PARAMS, 2)


def on_host(array):
    assert is_on_gpu(array)
    return to_host(array, "It")


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
def test_it_trains_the_same_model(kind, device, model):
    options = {"max_bin": 8} if kind is hb.QuantileDMatrix else {}
    matrix = kind(
        Foreign(TABLE.values), **{k: Foreign(v) for k, v in TABLE.info.items()}, **options
    )
    assert hb.train(PARAMS | {"device": device}, matrix, 2).save_raw() == model.save_raw()
    np.testing.assert_array_equal(model.predict(matrix), model.predict(TABLE.matrix(hb)))


@emulated_only
def test_no_copy_of_it_goes_to_the_host(model, monkeypatch):
    monkeypatch.setattr("hornbeam._engine.kernels.sketch.LEAST_SAMPLE", 1)
    table = samples.generated(rows=4000, columns=4)
    values = Foreign(table.values)
    with gpu_emulator.recording() as events:
        matrix = hb.QuantileDMatrix(values, table.label, max_bin=2)
        hb.train({"device": "cuda", "max_depth": 1}, matrix, 1, evals=[(matrix, "all")])
        model.inplace_predict(values)
    assert 0 < sum(events.sizes("download", "pageable_download")) < table.values.nbytes / 5


@pytest.mark.parametrize(
    ("stored", "view"),
    [
        (lambda values: values, lambda array: array),
        (lambda values: values.astype(np.float64), lambda array: array),
        (lambda values: values.T.copy(), lambda array: array.T),
        (lambda values: np.repeat(values[::-1], 2, axis=1), lambda array: array[::-1, ::2]),
    ],
    ids=["plain", "float64", "by column", "strided"],
)
def test_any_layout_gets_its_predictions_on_the_gpu(model, stored, view):
    found = model.inplace_predict(Foreign(stored(TABLE.values), view))
    np.testing.assert_array_equal(on_host(found), model.inplace_predict(TABLE.values), strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.bool_, np.float16, np.float32])
def test_a_marker_for_missing_values_leaves_the_callers_array_alone(model, dtype):
    values = np.nan_to_num(TABLE.values).round().astype(dtype)
    found = model.inplace_predict(given := Foreign(values), missing=1)
    np.testing.assert_array_equal(on_host(found), model.inplace_predict(values, missing=1))
    np.testing.assert_array_equal(on_host(given), values)


def test_float16_of_every_kind():
    values = np.array([0, -0.0, 6e-8, -3e-5, 0.3, -65504, np.inf, -np.inf, np.nan], np.float16)
    found = Foreign(values)._array.astype(np.float32).to_host()
    np.testing.assert_array_equal(found, values.astype(np.float32), strict=True)


def test_zeros_as_missing():
    values, params = TABLE.values.round(), PARAMS | {"zero_as_missing": True, "device": "cuda"}
    found = hb.train(params, hb.DMatrix(Foreign(values), TABLE.label), 1)
    expected = hb.train(params | {"device": "cpu"}, hb.DMatrix(values, TABLE.label), 1)
    assert found.save_raw() == expected.save_raw()


def test_a_host_array_that_changes_is_read_again():
    model, values = TABLE.train(hb, PARAMS, 2), TABLE.values.copy()
    expected = model.inplace_predict(-values)
    model.set_param("device", "cuda")
    model.inplace_predict(values)
    values *= -1
    np.testing.assert_array_equal(model.inplace_predict(values), expected)


def test_a_matrix_keeps_a_copy_that_the_host_can_read(tmp_path):
    matrix = hb.DMatrix(given := Foreign(TABLE.values), TABLE.label)
    given._array.fill(0)
    matrix.save_binary(tmp_path / "saved")
    expected = TABLE.matrix(hb)
    assert matrix.num_nonmissing() == expected.num_nonmissing()
    for found in (matrix, matrix.slice(range(FEW_ROWS)), hb.DMatrix(tmp_path / "saved")):
        np.testing.assert_array_equal(found.get_data().toarray(), expected.get_data().toarray())


def test_a_classifier():
    options = {"n_estimators": 1, "max_depth": 2, "max_bin": 8}
    values, labels = Foreign(TABLE.values), 5 * TABLE.label.astype(int) + 1
    found = hb.XGBClassifier(**options, device="cuda").fit(values, Foreign(labels))
    expected = hb.XGBClassifier(**options).fit(TABLE.values, labels)
    for method in ("predict", "predict_proba"):
        np.testing.assert_array_equal(
            on_host(getattr(found, method)(values)), getattr(expected, method)(TABLE.values)
        )


def test_bad_input_is_named_as_on_the_host():
    values = TABLE.values.copy()
    values[5, 2] = np.inf
    with pytest.raises(ValueError, match=r"Column 2 holds inf.* in row 5"):
        hb.DMatrix(Foreign(values))
    with pytest.raises(ValueError, match="must have 2 dimensions"):
        hb.DMatrix(Foreign(TABLE.label))
    with pytest.raises(ValueError, match="must hold real numbers, but its type is complex64"):
        hb.DMatrix(Foreign(values.astype(np.complex64)))
    with pytest.raises(ValueError, match="is categorical, so it must hold whole numbers"):
        hb.QuantileDMatrix(Foreign(TABLE.values), feature_types=list("cqqq"))
    with pytest.warns(UserWarning, match="makes distinct values equal"):
        hb.DMatrix(Foreign(2**40 + np.arange(20)[:, None]))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.bool_])
def test_dlpack(model, dtype):
    """NumPy writes the capsule, from the array's layout at its address on the GPU.

    Like TensorFlow, it refuses to be told a stream.
    """
    values = np.nan_to_num(TABLE.values).astype(dtype)
    array = Foreign(np.hstack([values, values]), lambda array: array[::-1, 4:])._array
    given = OnlyDLPack(
        SimpleNamespace(__dlpack__=array._layout.__dlpack__, __dlpack_device__=lambda: (2, 0))
    )
    found = on_host(model.inplace_predict(given))
    np.testing.assert_array_equal(found, model.inplace_predict(values[::-1]))


def test_an_empty_array_has_a_null_pointer(model):
    interface = {"data": (0, False), "shape": (0, 4), "typestr": "<f4", "version": 3}
    given = SimpleNamespace(__cuda_array_interface__=interface)
    assert on_host(model.inplace_predict(given)).shape == (0,)


def array_of(library):
    kind = type("Array", (Foreign,), {"__module__": library, "device": mock.MagicMock()})
    return kind(TABLE.values)


def test_pytorch_is_told_the_device_of_the_result(model, monkeypatch):
    torch = SimpleNamespace(as_tensor=lambda array, device="cpu": device)
    monkeypatch.setitem(sys.modules, "torch", torch)
    given = array_of("torch")
    assert model.inplace_predict(given) is given.device


def test_cupy_takes_the_result_while_its_device_is_current(model, monkeypatch):
    given = array_of("cupy")
    cupy = SimpleNamespace(asarray=lambda array: [name for name, *_ in given.device.mock_calls])
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert model.inplace_predict(given) == ["__enter__"]


@emulated_only
def test_an_array_on_one_gpu_trains_on_another(model):
    matrix = hb.DMatrix(Foreign(TABLE.values), **TABLE.info)
    with gpu_emulator.recording() as events:
        assert hb.train(PARAMS | {"device": "cuda:1"}, matrix, 2).save_raw() == model.save_raw()
    assert {each.gpu for each in events.launches if each.kernel == "accumulate"} == {1}


@pytest.mark.skipif(IS_EMULATED, reason="needs a GPU")
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_cupy_and_pytorch(name, model):
    library = pytest.importorskip(name)
    options = {"device": "cuda"} if name == "torch" else {}
    values, label, weight = (
        library.asarray(each, **options) for each in (TABLE.values, *TABLE.info.values())
    )
    for given in (values, OnlyDLPack(values), OnlyDLPack(library.hstack([values] * 2)[:, :4])):
        matrix = hb.QuantileDMatrix(given, label, weight=weight, max_bin=8)
        assert hb.train(PARAMS | {"device": "cuda"}, matrix, 2).save_raw() == model.save_raw()
    found = model.inplace_predict(values)
    assert type(found) is type(values)
    np.testing.assert_array_equal(on_host(found), model.inplace_predict(TABLE.values))


def test_arrow_text_is_not_taken_for_an_array_on_a_gpu():
    labels = pytest.importorskip("pyarrow").array(["no", "yes"] * 5)
    model = hb.XGBClassifier(n_estimators=1).fit(TABLE.values[:10], labels)
    assert model.classes_.tolist() == ["no", "yes"]
