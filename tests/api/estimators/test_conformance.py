"""scikit-learn's own checks, and its tools for cloning, searching and routing."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn
import xgboost
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb
from hornbeam._engine import ROWS_BY_NAME

pytestmark = pytest.mark.slow

NAMES = ["XGBModel", "XGBRegressor", "XGBClassifier", "XGBRanker"]
FORESTS = ["XGBRFRegressor", "XGBRFClassifier"]


class OneQueryRanker(hb.XGBRanker):
    """The checks know nothing of queries, so here all rows form one."""

    def fit(self, X, y):
        return super().fit(X, y, group=[X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))])

    def score(self, X, y):
        return float(self.predict(X).mean())


def exceptions(estimator):
    listed = {}
    if is_regressor(estimator):
        listed["check_regressor_multioutput"] = "Predictions are float32, as XGBoost's are."
    reason = None
    if type(estimator).__name__ in FORESTS:
        reason = "A row of weight 2 is sampled once, and two copies of it are sampled apart."
    elif is_classifier(estimator):
        reason = "Its tolerance, 1e-7, is finer than float32. The next test allows for that."
    if reason:
        listed["check_sample_weight_equivalence_on_dense_data"] = reason
        listed["check_sample_weight_equivalence_on_sparse_data"] = reason
    return listed


@parametrize_with_checks(
    [
        hb.XGBRegressor(n_estimators=8, n_jobs=1),
        hb.XGBClassifier(n_estimators=8, n_jobs=1),
        hb.XGBRFRegressor(n_estimators=4, n_jobs=1),
        hb.XGBRFClassifier(n_estimators=4, n_jobs=1),
        OneQueryRanker(n_estimators=4, n_jobs=1, objective="rank:pairwise"),
    ],
    expected_failed_checks=exceptions,
)
def test_passes_the_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_a_classifiers_weights_act_as_repeated_rows(X, three, wrap):
    counts, model = np.arange(240) % 4, hb.XGBClassifier(n_estimators=8, max_depth=2)
    weighted = clone(model).fit(wrap(X), three, sample_weight=counts)
    repeated = clone(model).fit(wrap(X.repeat(counts, 0)), three.repeat(counts))
    found = [each.predict_proba(wrap(X)) for each in (weighted, repeated)]
    np.testing.assert_allclose(*found, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*is deprecated:FutureWarning")
@pytest.mark.parametrize("name", NAMES + FORESTS)
def test_defaults_are_xgboosts(name):
    ours, theirs = getattr(hb, name)(), getattr(xgboost, name)()
    np.testing.assert_equal(ours.get_params(), theirs.get_params())
    assert ours.get_xgb_params() == theirs.get_xgb_params()
    assert ours.get_num_boosting_rounds() == theirs.get_num_boosting_rounds()
    assert type(ours).__module__ == "hornbeam.sklearn"


def test_tags_name_the_kind():
    assert is_classifier(hb.XGBRFClassifier())
    assert is_regressor(hb.XGBRFRegressor())
    assert get_tags(hb.XGBRanker()).estimator_type == "ranker"
    assert get_tags(hb.XGBRegressor()).input_tags.categorical
    assert not get_tags(hb.XGBRegressor(enable_categorical=False)).input_tags.categorical


def test_repr_shows_only_what_was_set(X, three):
    assert repr(hb.XGBRFClassifier()) == "XGBRFClassifier()"
    model = hb.XGBClassifier(n_estimators=2, eta=0.5).fit(X, three)
    assert repr(model) == "XGBClassifier(eta=0.5, n_estimators=2)"
    assert "n_estimators" in estimator_html_repr(model)
    assert inspect.signature(hb.XGBRFRegressor).parameters["objective"].default.startswith("reg:")


def test_extra_keywords_survive_cloning_and_reach_the_booster(X, y):
    model = clone(hb.XGBRegressor(n_estimators=2, eta=0.0))
    assert np.ptp(model.fit(X, y).predict(X)) == 0
    twin = clone(model).set_params(eta=0.3)
    assert np.ptp(twin.fit(X, y).predict(X)) > 0
    assert model.kwargs == {"eta": 0.0}


@pytest.mark.parametrize("name", NAMES + FORESTS)
def test_our_own_options_are_keywords_and_attributes(name):
    cls = getattr(hb, name)
    keywords = inspect.signature(cls).parameters.keys()
    own = {row.names[0] for row in ROWS_BY_NAME.values() if "Not in XGBoost" in row.doc}
    own |= {"offset", "exposure", "validation_fraction", "negative_weights", "normalize_weights"}
    if "Classifier" in name:
        own |= {"class_weight", "flat_in", "flatness"}
    assert keywords - inspect.signature(xgboost.XGBModel).parameters.keys() == own
    for option in own:
        model = clone(cls(**{option: 3}))
        assert getattr(model, option) == model.get_params()[option] == 3
        assert f"{option}=3" in repr(model)
        assert not hasattr(model, "kwargs")
        assert clone(model.set_params(**{option: None})).get_xgb_params() == cls().get_xgb_params()


def test_an_option_that_is_assigned_reaches_the_booster(X, y):
    model = hb.XGBRegressor(n_estimators=1)
    model.min_samples_leaf = 100
    assert np.unique(model.fit(X, y).predict(X), return_counts=True)[1].min() >= 100


def test_options_in_an_old_pickles_kwargs_become_attributes():
    model = hb.XGBClassifier()
    model.kwargs = {"class_weight": "balanced", "extra_trees": True, "eta": 0.1}
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.class_weight, loaded.extra_trees) == ("balanced", True)
    assert loaded.kwargs == {"eta": 0.1}
    assert loaded.set_params(extra_trees=False).get_xgb_params()["extra_trees"] is False


def test_a_subclass_may_store_an_option_before_it_calls_its_base():
    class Weighted(hb.XGBClassifier):
        def __init__(self, class_weight="balanced", **kwargs):
            self.class_weight = class_weight
            super().__init__(**kwargs)

    assert clone(Weighted()).get_xgb_params()["class_weight"] == "balanced"
    assert clone(Weighted(class_weight=None)).class_weight is None


def test_a_misspelt_keyword_warns_at_fit(X, y):
    with pytest.warns(UserWarning, match="max_dept"):
        hb.XGBRegressor(n_estimators=1).set_params(max_dept=2).fit(X, y)


def test_a_parameter_never_replaces_a_method():
    model = hb.XGBRegressor().set_params(score=3)
    assert callable(model.score)
    assert model.kwargs == {"score": 3}


class Open(hb.XGBRegressor):
    def __init__(self, huber_slope=2.0, **kwargs):
        super().__init__(**kwargs)
        self.huber_slope = huber_slope


class Closed(hb.XGBRegressor):
    def __init__(self, n_estimators=1):
        super().__init__(n_estimators=n_estimators, max_depth=1)


def test_subclasses_clone_with_or_without_kwargs(X, y):
    params = clone(Open(max_depth=2)).get_xgb_params()
    assert (params["huber_slope"], params["max_depth"]) == (2.0, 2)
    assert Closed().get_params() == {"n_estimators": 1}
    assert len(np.unique(clone(Closed()).fit(X, y).predict(X))) == 2


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_seeds_each_fit_anew(X, y, generator):
    model = hb.XGBRegressor(n_estimators=2, subsample=0.5, random_state=generator(0))
    assert model.get_params()["random_state"] is model.random_state
    twin = pickle.loads(pickle.dumps(model))
    first = model.fit(X, y).predict(X)
    assert (twin.fit(X, y).predict(X) == first).all()
    assert (model.fit(X, y).predict(X) != first).any()


def test_metadata_is_routed(X, y):
    margin = 3 * X[:, 2]
    with sklearn.config_context(enable_metadata_routing=True):
        model = hb.XGBRegressor(n_estimators=2).set_fit_request(base_margin=True)
        result = cross_validate(
            model, X, y, cv=2, params={"base_margin": margin}, return_estimator=True
        )
    direct = clone(model).fit(X[120:], y[120:], base_margin=margin[120:])
    assert (result["estimator"][0].predict(X) == direct.predict(X)).all()


def test_searches_and_wrappers_work_with_text_labels(frame, three):
    labels = np.array(["low", "mid", "high"])[three]
    model = hb.XGBClassifier(n_estimators=5)
    grid = {"xgbclassifier__eta": [0.0, 0.5]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, scoring="neg_log_loss")
    assert search.fit(frame, labels).best_params_ == {"xgbclassifier__eta": 0.5}
    assert CalibratedClassifierCV(model, cv=2).fit(frame, labels).score(frame, labels) > 0.8
    chosen = SelectFromModel(model, threshold=0, max_features=2).fit(frame, labels)
    assert chosen.get_feature_names_out().tolist() == ["a", "b"]
