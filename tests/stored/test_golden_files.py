"""What each release stored still opens. If one of these fails, mend the reader, never the file."""

import io
import json
import pickle
import pickletools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hornbeam
from hornbeam._cli import main
from hornbeam.core import XGBoostError
from tests.models import assert_close
from tests.stored.make_golden_files import GOLDEN, SAMPLED, data_for, raw_frame_of

FIELDS = ("label", "weight", "base_margin", "group")


def each_file(pattern):
    paths = sorted(GOLDEN.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda at: f"{at.parent.name}/{at.name}")


def stored_beside(path):
    with np.load(path.with_name("expected.npz")) as archive:
        return dict(archive)


def data_of(path):
    return data_for(path.stem.partition("-")[2], stored_beside(path)["values"])


def booster_in(path):
    if path.suffix == ".pkl":
        return pickle.loads(path.read_bytes())
    return hornbeam.Booster(model_file=path)


@each_file("booster-*")
def test_a_booster_predicts_what_it_did(path):
    model, expected = booster_in(path), stored_beside(path)[path.stem]
    assert_close(model.predict(hornbeam.DMatrix(data_of(path))), expected, 1e-6)
    assert (model.num_boosted_rounds(), model.attributes()) == (2, {"note": "naïve"})


@each_file("booster-categories.*")
def test_a_booster_still_knows_its_columns_and_categories(path):
    model, frame = booster_in(path), data_of(path)
    for name in ("town", "zone"):
        frame[name] = frame[name].cat.reorder_categories(frame[name].cat.categories[::-1])
    assert model.feature_names == list(frame)
    assert_close(model.inplace_predict(frame), stored_beside(path)[path.stem], 1e-6)


@each_file("booster-sparse.*")
def test_a_booster_still_knows_that_its_zeros_were_missing(path):
    with pytest.warns(UserWarning, match="The model was trained on"):
        booster_in(path).inplace_predict(data_of(path).toarray())


@each_file("checkpoint*.ubj")
def test_a_checkpoint_resumes_and_a_pickled_one_keeps_its_parameters(path):
    stored = stored_beside(path)
    matrix = hornbeam.DMatrix(stored["values"], stored["score"])
    resumed = hornbeam.train(SAMPLED, matrix, 2, xgb_model=path)
    assert resumed.num_boosted_rounds() == 5
    assert_close(resumed.predict(matrix, iteration_range=(0, 3)), stored[path.stem], 1e-6)
    pickled = booster_in(path.with_suffix(".pkl"))
    assert hornbeam.train({}, matrix, 2, xgb_model=pickled).save_raw() == resumed.save_raw()


@each_file("estimator-*")
def test_an_estimator_predicts_what_it_did(path):
    stored, data, is_classifier = stored_beside(path), data_of(path), "classifier" in path.stem
    if path.suffix == ".pkl":
        model = pickle.loads(path.read_bytes())
    else:
        model = hornbeam.XGBClassifier() if is_classifier else hornbeam.XGBRegressor()
        model.load_model(path)
    assert_close(model.predict(data, output_margin=True), stored[f"{path.stem}.margins"], 1e-6)
    if is_classifier:
        assert_array_equal(model.predict(data), stored[path.stem])


@each_file("estimator-*.pkl")
def test_a_pickled_estimator_fits_again_with_its_parameters_and_callbacks(path):
    model, data = pickle.loads(path.read_bytes()), data_of(path)
    target = stored_beside(path)[path.stem]
    assert list(model.evals_result()) == ["validation_0"]
    model.fit(data, target, eval_set=[(data, target)], verbose=False)
    assert (model.max_depth, model.get_booster().num_boosted_rounds()) == (2, 3)


@each_file("auto-*")
def test_an_automatic_estimator_predicts_what_it_did(path):
    frame, is_classifier = raw_frame_of(stored_beside(path)["values"]), "classifier" in path.stem
    if path.suffix == ".pkl":
        model = pickle.loads(path.read_bytes())
    else:
        model = (hornbeam.AutoClassifier if is_classifier else hornbeam.AutoRegressor)()
        model.load_model(path)
    found = model.predict_proba(frame) if is_classifier else model.predict_interval(frame, 0.8)
    with np.load(path.with_name("expected-auto.npz")) as expected:
        assert_close(found, expected[path.stem], 1e-6)
    assert not is_classifier or model.classes_.tolist() == ["hög", "low", "mid"]


@each_file("command.json")
def test_the_command_line_scores_its_training_file_as_it_did(path, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["predict", str(path), str(path.with_suffix(".csv"))])
    assert stopped.value.code == 0
    scored = pd.read_csv(io.StringIO(capsys.readouterr().out))
    pd.testing.assert_frame_equal(scored, pd.read_csv(path.with_suffix(".expected.csv")))


@each_file("matrix-*")
def test_a_matrix_holds_what_it_did(path):
    stored, matrix = stored_beside(path), hornbeam.DMatrix(path)
    model = booster_in(path.with_name(path.stem.replace("matrix", "booster") + ".ubj"))
    assert_close(model.predict(matrix), stored[path.stem], 1e-6)
    assert (matrix.get_data() != hornbeam.DMatrix(data_of(path)).get_data()).nnz == 0
    for field in FIELDS:
        expected = np.float32(stored.get(f"{path.stem}.{field}", []))
        assert_array_equal(getattr(matrix, f"get_{field}")(), expected)


@each_file("booster-categories.pkl")
def test_a_pickle_holds_the_model_files_bytes_and_names_only_the_public_class(path):
    model = booster_in(path)
    content = pickle.dumps(model, protocol=3)
    steps = [(step.name, argument) for step, argument, _ in pickletools.genops(content)]
    assert [argument for name, argument in steps if name == "GLOBAL"] == ["hornbeam.core Booster"]
    assert ("BINBYTES", model.save_raw()) in steps


@each_file("*-categories.*")
def test_a_newer_format_says_so(path, tmp_path):
    content, opened = path.read_bytes(), booster_in
    if path.suffix == ".buffer":
        with np.load(path) as archive:
            description = json.dumps(json.loads(archive["hornbeam"].tobytes()) | {"format": 9})
            part = {"hornbeam": np.frombuffer(description.encode(), np.uint8)}
            np.savez(changed := io.BytesIO(), **dict(archive) | part)
        content, opened = changed.getvalue(), hornbeam.DMatrix
    else:  # The hidden attribute, as UBJSON and as JSON spell it.
        content = re.sub(rb'("format\\?": )\d', rb"\g<1>9", content)
    (tmp_path / path.name).write_bytes(content)
    with pytest.raises(XGBoostError, match=r"format 9, from a newer hornbeam.*Upgrade"):
        opened(tmp_path / path.name)
