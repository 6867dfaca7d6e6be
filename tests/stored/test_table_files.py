"""Each release's models of dates, times and empty columns still score their table."""

import io
import pickle

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hornbeam
from hornbeam._cli import main
from tests.stored.make_table_files import table
from tests.stored.test_golden_files import each_file


def expected_of(path):
    return pd.read_csv(path.with_name("expected.csv"))[path.stem.removeprefix("model-")]


@each_file("model-*.ubj")
def test_a_model_scores_the_typed_table_as_it_did(path):
    expected = expected_of(path)
    assert expected.nunique() > 10
    assert_allclose(hornbeam.load(path).predict(table()[0]), expected, rtol=1e-6)


@each_file("model-command*.ubj")
def test_a_command_line_model_scores_its_file_as_it_did_from_python_too(path, capsys):
    data = path.with_name("table.csv")
    with pytest.raises(SystemExit):
        main(["predict", str(path), str(data)])
    scored = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(scored["prediction"], expected_of(path), rtol=1e-6)
    # Alone, a date such as 03/04/2021 is read rightly only by the format that the model keeps.
    model, rows = hornbeam.load(path), pd.read_csv(data)
    found = [model.predict(rows[row : row + 1])[0] for row in range(len(rows))]
    assert_allclose(found, expected_of(path), rtol=1e-6)


@each_file("table.buffer")
def test_a_saved_matrix_still_knows_its_dates(path):
    model = path.with_name("model-estimator.ubj")
    found = hornbeam.Booster(model_file=model).predict(hornbeam.DMatrix(path))
    assert_allclose(found, expected_of(model), rtol=1e-6)


@each_file("categories.pickle")
def test_pickled_categories_still_code_a_matrix(path):
    categories = pickle.loads(path.read_bytes())
    matrix = hornbeam.DMatrix(pd.DataFrame({"town": ["York"]}), feature_types=categories)
    assert matrix.get_data().toarray().tolist() == [[1]]


@each_file("claims.json")
def test_a_model_with_an_exposure_is_closed_to_readers_that_would_misread_it(path):
    model, rows = hornbeam.load(path), pd.read_csv(path.with_suffix(".csv"))
    assert_allclose(model.predict(rows), rows["expected"], rtol=1e-6)
    assert model._booster_to_save()._notes["data"]["version"] == 2
