"""A prediction comes from one model, on whichever thread it is read."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hornbeam
from tests.children import in_child, needs_linux
from tests.samples import generated

pytestmark = pytest.mark.slow

TABLE = generated("binary:logistic")
FRAME = pd.DataFrame(TABLE.values).add_prefix("x")


@needs_linux
def test_stages_may_be_read_on_other_threads():
    table = generated(rows=20_000)
    matrix = table.matrix(hornbeam)
    boosters = [table.train(hornbeam, {"nthread": 2, "max_depth": depth}, 20) for depth in (3, 4)]
    estimator = hornbeam.XGBClassifier(n_estimators=20, n_jobs=2).fit(table.values, table.label > 0)
    expected = [each.predict(matrix) for each in boosters] + [estimator.predict_proba(table.values)]

    def last_stages():
        stages = [each.staged_predict(matrix) for each in boosters]
        stages.append(estimator.staged_predict_proba(table.values))
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(lambda each: list(each)[-1], stages))

    def is_right():
        return all(all(map(np.array_equal, last_stages(), expected)) for _ in range(5))

    assert in_child(is_right, seconds=120)


def after_every_line(read, change):
    """What `read` gives when `change` comes before its first line, its second, and so on.

    A trace function stands for the other thread, so that every moment is tried.
    """
    moment = 0
    while True:
        served, lines = read(), 0

        def trace(frame, event, argument, moment=moment, served=served):
            nonlocal lines
            if "hornbeam" not in frame.f_globals.get("__name__", ""):
                return None
            if event == "line":
                if lines == moment:
                    change(served[0])
                lines += 1
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            result = served[1]()
        finally:
            sys.settrace(before)
        if lines <= moment:
            return
        yield result
        moment += 1 + moment // 25


def is_same(one, other):
    return np.shape(one) == np.shape(other) and np.array_equal(one, other)


def assert_one_models(make, call, change):
    def read():
        model = make()
        return model, lambda: call(model)

    changed = make()
    change(changed)
    expected = [call(make()), call(changed)]
    assert not is_same(*expected)
    found = [[is_same(each, one) for one in expected] for each in after_every_line(read, change)]
    assert np.any(found, axis=1).all()
    assert np.any(found, axis=0).all()


BOOSTER_CALLS = {
    "one row": lambda model: model.inplace_predict(TABLE.values[:1]),
    "many rows": lambda model: model.inplace_predict(TABLE.values),
    "matrix": lambda model: model.predict(TABLE.matrix(hornbeam)),
    "stages": lambda model: list(model.staged_predict(TABLE.matrix(hornbeam))),
    "SHAP": lambda model: model.predict(TABLE.matrix(hornbeam), pred_contribs=True),
    "metric": lambda model: model.eval(TABLE.matrix(hornbeam)),
    "configuration": lambda model: model.save_config(),
}


@pytest.mark.parametrize("call", BOOSTER_CALLS)
@pytest.mark.parametrize("change", ["load_model", "set_param"])
def test_a_booster_answers_from_one_model(call, change):
    old = TABLE.train(hornbeam, {"objective": "binary:logistic", "max_depth": 2}, 2)
    new = TABLE.changed(label=100 * TABLE.label).train(hornbeam, {"max_depth": 1}, 3).save_raw()

    def changed(model):
        if change == "load_model":
            model.load_model(new)
        else:
            model.set_param({"objective": "reg:squarederror", "base_score": 7})
        model.reset()

    assert_one_models(old.copy, BOOSTER_CALLS[call], changed)


ESTIMATOR_CALLS = {
    "predict": lambda model: model.predict(FRAME),
    "predict_proba": lambda model: model.predict_proba(FRAME),
    "staged_predict": lambda model: list(model.staged_predict(FRAME)),
    "apply": lambda model: model.apply(FRAME),
    "feature_importances_": lambda model: model.feature_importances_,
}


@pytest.fixture(scope="module")
def classifier_files(tmp_path_factory):
    """Their classes, best rounds, links, features and missing values all differ."""
    folder, grades = tmp_path_factory.mktemp("models"), np.digitize(FRAME.x1, [-1, 1])
    old = hornbeam.XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1)
    old.fit(FRAME, np.array(["no", "yes"])[TABLE.label.astype(int)])
    old.get_booster().best_iteration = 2
    new = hornbeam.XGBClassifier(n_estimators=2, objective="multi:softmax", missing=FRAME.x1[0])
    new.fit(FRAME[["x1", "x0"]], np.array(["a", "b", "c"])[grades])
    old.save_model(folder / "old.ubj")
    new.save_model(folder / "new.ubj")
    return folder / "old.ubj", folder / "new.ubj"


def loaded(path):
    model = hornbeam.XGBClassifier(n_jobs=1)
    model.load_model(path)
    return model


@pytest.mark.parametrize("call", ESTIMATOR_CALLS)
def test_an_estimator_answers_from_one_model(call, classifier_files):
    old, new = classifier_files
    assert_one_models(lambda: loaded(old), ESTIMATOR_CALLS[call], lambda each: each.load_model(new))


@pytest.mark.parametrize("make", [loaded, lambda path: hornbeam.Booster(model_file=path)])
def test_a_load_shows_no_state_between_two_models(make, classifier_files):
    old, new = classifier_files
    call = ESTIMATOR_CALLS["predict"] if make is loaded else lambda each: each.inplace_predict(rows)
    rows = FRAME.round(2)  # Without the value that one of the models takes for missing.
    expected, found = [call(make(path)) for path in (old, new)], []

    def read():
        model = make(old)
        return model, lambda: model.load_model(new)

    list(after_every_line(read, lambda model: found.append(call(model))))
    assert found
    assert all(any(is_same(each, one) for one in expected) for each in found)


def test_stages_outlast_their_model():
    model, matrix = TABLE.train(hornbeam, {"objective": "binary:logistic"}), TABLE.matrix(hornbeam)
    expected, stages = model.predict(matrix), model.staged_predict(matrix)
    next(stages)
    model.load_model(TABLE.train(hornbeam, rounds=1).save_raw())
    assert_array_equal(list(stages)[-1], expected)
