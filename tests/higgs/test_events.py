import numpy as np
import pandas as pd
import pytest

from hornbeam import higgs
from hornbeam.core import HornbeamError


def as_saved(events):
    return events.fillna(dict.fromkeys(higgs.FEATURES, -999.0))


@pytest.fixture
def save(tmp_path):
    def save(events, name="events.csv", **options):
        frame = as_saved(events)
        (frame.to_parquet if name.endswith("parquet") else frame.to_csv)(
            tmp_path / name, index=False, **options
        )
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("layout", "name"),
    [("training", "e.csv"), ("test", "test.zip"), ("cern", "e.csv.gz"), ("cern", "e.parquet")],
)
def test_each_layout_and_format_is_read_with_minus_999_as_missing(save, layout, name):
    events = higgs.simulate(100, layout=layout)
    assert events.PRI_jet_leading_pt.isna().any()
    pd.testing.assert_frame_equal(higgs.load(save(events, name)), events)


def test_the_real_file_has_our_layout(shared, real):
    stored = pd.read_parquet(shared / "higgs_atlas.parquet")
    assert list(real) == list(stored) == ["EventId", *higgs.FEATURES, "Weight", "Label"]
    assert real.isna().equals(stored == -999)


def test_a_file_that_went_through_a_spreadsheet_gives_the_same_events(save, toys):
    changed = toys.assign(Label=(toys.Label == "s").astype(int), note="ok").iloc[:, ::-1]
    path = save(changed.rename(columns={"EventId": "eventid"}), sep=";", decimal=",")
    pd.testing.assert_frame_equal(higgs.load(path, decimal=","), toys)


@pytest.mark.parametrize(
    ("subset", "letter"), [("training", "t"), ("public", "b"), ("private", "v"), ("unused", "u")]
)
def test_a_set_comes_with_its_own_weights(save, subset, letter):
    events = higgs.simulate(400, layout="cern")
    chosen, expected = higgs.load(save(events), subset), events[events.KaggleSet == letter]
    assert chosen.EventId.tolist() == expected.EventId.tolist()
    assert chosen.Weight.tolist() == expected.KaggleWeight.tolist() != expected.Weight.tolist()


def test_public_and_private_events_count_alike_in_the_test_set(save):
    test = higgs.load(save(higgs.simulate(2000, layout="cern")), "test")
    sums = test.groupby("Label", observed=True).Weight.sum()
    np.testing.assert_allclose(sums[["s", "b"]], [691.9886, 410_999.8473])
    means = test[test.Label == "b"].groupby("KaggleSet", observed=True).Weight.mean()
    assert list(means.index) == ["b", "v"]
    assert means["b"] == pytest.approx(means["v"], rel=0.2)


@pytest.mark.parametrize("name", ["EventId", "PRI_met", "Weight", "Label", "KaggleWeight"])
def test_a_missing_column_is_named(save, name):
    with pytest.raises(HornbeamError, match=f"no column '{name}'"):
        higgs.load(save(higgs.simulate(5, layout="cern").drop(columns=name)))


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [
        ("Label", "signal", "Label is 'signal' in row 3"),
        ("Label", "", "Label is '' in row 3"),
        ("KaggleSet", "x", "KaggleSet is 'x' in row 3"),
        ("Weight", -1, "Weight in row 3"),
        ("KaggleWeight", "", "KaggleWeight in row 3"),
        ("EventId", 100_000, "100000 comes a second time in row 3"),
        ("EventId", 1.5, "row 3 is not a whole number"),
        ("PRI_met", "high", "'PRI_met' .* 'high' in row 3"),
    ],
)
def test_a_bad_cell_is_named(save, name, cell, cause):
    events = higgs.simulate(9, layout="cern").astype({name: object})
    events.loc[2, name] = cell
    with pytest.raises(HornbeamError, match=cause) as refusal:
        higgs.load(save(events))
    assert "events.csv" in str(refusal.value)


def test_a_set_that_cannot_be_selected_is_refused(save, toys):
    with pytest.raises(HornbeamError, match="no column 'KaggleSet'"):
        higgs.load(save(toys), "public")
    with pytest.raises(HornbeamError, match="holds no public events"):
        higgs.load(save(toys.assign(KaggleSet="t", KaggleWeight=1.0)), "public")
    with pytest.raises(HornbeamError, match="not 'train'"):
        higgs.load(save(toys), "train")
