import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

import hornbeam as hb

WORDS = np.array(["ash", "oak", "érable"])


def classifier(**params):
    return hb.XGBClassifier(**{"n_estimators": 3} | params)


@pytest.mark.parametrize(
    "classes",
    [
        WORDS,
        WORDS.astype(object),
        np.array([b"a", b"b\xff", b"c"]),
        np.array([-1, 5, 2**62 + 1]),
        np.array([2, 5, 9], np.uint8),
        np.array([1, 2, 3], np.float32),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[s]"),
    ],
    ids=lambda classes: classes.dtype.name,
)
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_any_labels_come_back_even_from_a_file(X, three, classes, suffix, tmp_path):
    numbers = classifier().fit(X, three).predict(X)
    model, loaded = classifier().fit(X, classes[three]), hb.XGBClassifier()
    model.save_model(tmp_path / f"m.{suffix}")
    loaded.load_model(tmp_path / f"m.{suffix}")
    for each in (model, loaded):
        assert_array_equal(each.classes_, classes, strict=True)
        assert_array_equal(each.predict(X), classes[numbers], strict=True)


@pytest.mark.parametrize(
    "wrap",
    [
        np.ndarray.tolist,
        pd.Series,
        pd.Categorical,
        pd.DataFrame,
        pl.Series,
        pa.array,
        lambda labels: pl.LazyFrame({"y": labels}),
        lambda labels: labels.astype(labels.dtype.newbyteorder())[:, None],
    ],
)
@pytest.mark.parametrize("classes", [WORDS, np.array([2, 5, 9])], ids=["text", "numbers"])
def test_labels_come_in_any_container(X, three, wrap, classes):
    want = classes[classifier().fit(X, three).predict(X)]
    assert classifier().fit(X, wrap(classes[three])).predict(X).tolist() == want.tolist()


def test_labels_that_json_lacks_are_saved_as_text(X, y, tmp_path):
    bands = pd.cut(y, [-99, 0, 99])
    model, loaded = classifier().fit(X, bands), hb.XGBClassifier()
    assert classifier().fit(X, bands, xgb_model=model).classes_.tolist() == list(bands.categories)
    model.save_model(tmp_path / "m.json")
    loaded.load_model(tmp_path / "m.json")
    assert loaded.predict(X).tolist() == [str(band) for band in model.predict(X)]


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softmax", "binary:hinge"])
@pytest.mark.parametrize("dtype", [int, float, bool])
def test_results_are_xgboosts_where_it_takes_the_labels(X, y, three, objective, dtype):
    labels = (three if objective == "multi:softmax" and dtype is not bool else y > 0).astype(dtype)
    extra = {"num_class": len(set(labels))} if objective == "multi:softmax" else {}
    ours, theirs = (
        module.XGBClassifier(
            n_estimators=2, max_depth=1, tree_method="exact", objective=objective, **extra
        ).fit(X, labels)
        for module in (hb, xgboost)
    )
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert ours.n_classes_ == theirs.n_classes_
    assert ours.predict(X).dtype == np.int64
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5, strict=True)
    margins = [each.predict(X, output_margin=True) for each in (ours, theirs)]
    assert_allclose(*margins, atol=1e-5, strict=True)


@pytest.mark.parametrize("objective", ["binary:logitraw", "multi:softprob", "multi:softmax"])
def test_two_classes_give_probabilities_and_the_likeliest(X, y, objective):
    model = classifier(objective=objective).fit(X, y > 0)
    chances = model.predict_proba(X)
    assert chances.min() > 0
    assert_allclose(chances.sum(1), 1, rtol=1e-6)
    assert_array_equal(model.predict(X), chances.argmax(1), strict=True)
    assert model.predict(X[:0]).shape == (0,)
    assert model.predict_proba(X[:0]).shape == (0, 2)


def test_one_estimator_fits_three_classes_and_then_two(X, y, three):
    model = classifier().fit(X, WORDS[three])
    assert model.objective == "multi:softprob"
    assert model.fit(X, y > 0).predict_proba(X).shape == (240, 2)
    assert model.classes_.tolist() == [0, 1]


def test_settings_that_the_classes_overrule_are_reported(X, three):
    with pytest.warns(UserWarning, match="multi:softprob replaces the objective binary:hinge"):
        classifier(objective="binary:hinge").fit(X, three)
    with pytest.warns(UserWarning, match="num_class=7 is not used"):
        assert classifier(num_class=7).fit(X, three).n_classes_ == 3


def test_an_evaluation_set_may_lack_classes_but_not_add_them(X, three):
    late = three == 2
    model = classifier().fit(X, WORDS[three], eval_set=[(X[late], WORDS[three][late])], verbose=0)
    loss = -np.log(model.predict_proba(X[late])[:, 2]).mean()
    assert model.evals_result()["validation_0"]["mlogloss"][-1] == pytest.approx(loss, rel=1e-5)
    with pytest.raises(ValueError, match=r"eval_set\[0\] has the label 'fir'"):
        model.fit(X, WORDS[three], eval_set=[(X[:1], ["fir"])])


@pytest.mark.parametrize("classes", [np.arange(3), WORDS], ids=["numbers", "text"])
def test_continuing_keeps_classes_that_the_new_rows_lack(X, three, classes):
    first, some = classifier().fit(X, classes[three]), three > 0
    model = classifier().fit(X[some], classes[three][some], xgb_model=first)
    assert_array_equal(model.classes_, first.classes_)
    assert model.score(X[some], classes[three][some]) > 0.9
    with pytest.raises(ValueError, match="classes"):
        model.fit(X, np.where(some, 8, 9), xgb_model=first)


def test_checkpoints_and_the_best_rounds_remember_the_labels(X, three, tmp_path):
    callbacks = [
        hb.callback.TrainingCheckPoint(tmp_path, interval=1),
        hb.callback.EarlyStopping(rounds=1, save_best=True),
    ]
    labels = WORDS[three]
    model = classifier(callbacks=callbacks).fit(X, labels, eval_set=[(X, labels)], verbose=False)
    model.save_model(tmp_path / "best.ubj")
    for name in ("model_1.ubj", "best.ubj"):
        loaded = hb.XGBClassifier()
        loaded.load_model(tmp_path / name)
        assert loaded.classes_.tolist() == sorted(WORDS)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_multi_label_targets_give_a_column_for_each_label(X, wrap):
    labels = (X > 0).astype(int)
    model = classifier().fit(X, wrap(labels), eval_set=[(X[:9], wrap(labels[:9]))], verbose=False)
    assert_array_equal(model.predict(X), labels, strict=True)
    assert_array_equal(model.predict_proba(X) > 0.5, labels)


def test_a_custom_objective_gets_class_numbers_and_margins(X, three):
    def cross_entropy(numbers, margins):
        chances = softmax(margins, 1)
        return chances - np.eye(3)[numbers.astype(int)], 2 * chances * (1 - chances)

    custom = classifier(objective=cross_entropy, base_score=0, max_depth=1).fit(X, WORDS[three])
    built_in = classifier(base_score=0, max_depth=1).fit(X, WORDS[three])
    assert_allclose(custom.predict_proba(X), built_in.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("label", [0, 1])
def test_a_lone_zero_or_one_is_a_binary_task(X, label):
    model = classifier().fit(X, np.full(240, label))
    assert model.classes_.tolist() == [0, 1]
    assert (model.predict(X) == label).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", None, "a"], "missing label .* row 2"),
        (["a", "b", "a", np.nan], "missing label .* row 3"),
        (pd.array([1, None, 0, 1]), "missing label .* row 1"),
        (np.ma.masked_equal([0, 1, 2, 1], 2), "masked"),
        (["a", 1, "a", 1], r"types are \['int', 'str'\]"),
        ([0, 1, 0.5, 1], "continuous .* 0.5"),
        ([0, 1, np.inf, 1], "infinite"),
        (["a"] * 4, "only one class, 'a'"),
        ([[0, 1], [2, 1]] * 2, "only 0 and 1"),
        ([0, 1, 0], "4 rows"),
        ("abcd", "a label for each row"),
    ],
)
def test_bad_labels_are_named(X, labels, message):
    model = classifier()
    with pytest.raises(ValueError, match=message):
        model.fit(X[:4], labels)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("given", [{}, {"objective": None}, {"objective": "multi:softmax"}])
def test_the_objective_after_a_multiclass_fit_is_xgboosts(X, three, given):
    ours, theirs = (
        library.XGBClassifier(n_estimators=1, **given).fit(X, three) for library in (hb, xgboost)
    )
    for model in (ours, pickle.loads(pickle.dumps(ours))):
        assert model.objective == theirs.objective
        assert model.get_xgb_params() == theirs.get_xgb_params()


def test_a_multiclass_fit_leaves_nothing_behind_for_the_next(X, three):
    def new():
        return hb.XGBClassifier(n_estimators=2)

    expected = new().fit(X, three > 0).get_booster().save_raw()
    model = new().fit(X, three)
    assert model.get_params()["objective"] == "binary:logistic"
    for again in (clone(model), model):
        assert again.fit(X, three > 0).get_booster().save_raw() == expected
        assert again.objective == "binary:logistic"
    for objective in ("binary:hinge", "multi:softprob"):
        model = new().fit(X, three).set_params(objective=objective)
        assert model.objective == objective
        assert model.fit(X, three > 0).get_booster()._objective_name == objective
