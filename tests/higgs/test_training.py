import numpy as np
import pytest
import xgboost

import hornbeam
from hornbeam import higgs
from hornbeam.callback import EarlyStopping, TrainingCallback
from hornbeam.core import HornbeamError
from hornbeam.higgs import Recipe, _training
from tests.models import trees

pytestmark = pytest.mark.slow

QUICK = Recipe(rounds=5)


def test_the_baseline_is_xgboost_on_the_authors_weights(toys):
    toys["Weight"] /= 2000  # Small enough for lambda and min_child_weight to feel the factor 2.2.
    signal = toys.Label == "s"
    matrix = xgboost.DMatrix(toys[list(higgs.FEATURES)], signal, weight=toys.Weight * 2.2)
    params = {
        "objective": "binary:logitraw",
        "tree_method": "exact",
        "max_depth": 6,
        "eta": 0.1,
        "base_score": 0,
        "scale_pos_weight": toys.Weight[~signal].sum() / toys.Weight[signal].sum(),
    }
    expected = xgboost.train(params, matrix, 5).predict(matrix)
    np.testing.assert_allclose(higgs.predict(higgs.train(toys, QUICK), toys), expected, atol=1e-4)


def test_the_recipes_are_the_papers():
    assert (Recipe().name, Recipe().rounds, Recipe("tuned").rounds) == ("baseline", 120, 3000)
    tuned = {"max_depth": 9, "eta": 0.01, "min_child_weight": 100, "gamma": 0.1, "lambda": 0}
    assert Recipe("tuned").params.items() >= (tuned | {"colsample_bytree": 0.5}).items()


def test_a_change_wins_under_any_of_its_names(toys):
    plain, renamed, default = (
        trees(higgs.train(toys, Recipe(rounds=2, params=params)))
        for params in ({"eta": 0.5}, {"learning_rate": 0.5}, {})
    )
    assert plain == renamed != default


@pytest.mark.parametrize("physics", [False, True])
def test_predictions_are_the_models_margins_however_the_rows_are_cut(toys, monkeypatch, physics):
    monkeypatch.setattr(_training, "_BLOCK_ROWS", 250)
    model = higgs.train(toys, Recipe(rounds=3, physics=physics))
    values = higgs.PhysicsFeatures().transform(toys).iloc[:, : 168 if physics else 30]
    assert model.feature_names == list(values)
    expected = model.inplace_predict(values, predict_type="margin")
    np.testing.assert_array_equal(higgs.predict(model, toys.fillna(-999)), expected)
    assert higgs.score(toys, expected).auc > 0.9


def test_cross_validation_scores_each_event_by_a_model_that_never_saw_it(toys):
    found, predictions = higgs.cross_validate(toys, QUICK)
    assert found == higgs.score(toys, predictions)
    assert found.auc > 0.75
    assert not np.array_equal(higgs.cross_validate(toys, QUICK, seed=1)[1], predictions)
    noise = toys.assign(Label=np.random.default_rng(0).permutation(toys.Label), Weight=100.0)
    assert higgs.score(noise, higgs.predict(higgs.train(noise, QUICK), noise)).auc > 0.75
    assert higgs.cross_validate(noise, QUICK, folds=3)[0].auc == pytest.approx(0.5, abs=0.08)


def test_early_stopping_maximises_the_ams_of_validation_events(toys):
    class Keep(TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            self.ams = evals_log["valid"]["ams@0.15"]

    valid, log = higgs.simulate(1000, seed=1), Keep()
    valid["Weight"] /= 10  # As in a tenth of a full set.
    model = higgs.train(toys, valid=valid, callbacks=[EarlyStopping(rounds=8, save_best=True), log])
    assert 1 < model.num_boosted_rounds() == np.argmax(log.ams) + 1 < len(log.ams) < 120
    found = higgs.score(valid, higgs.predict(model, valid))
    assert max(log.ams) == pytest.approx(found.ams, rel=0.05)


def test_a_metric_with_nothing_to_score_is_pointed_out(toys):
    with pytest.warns(UserWarning, match="eval_metric has no effect"):
        higgs.train(toys, Recipe(rounds=1, params={"eval_metric": "auc"}))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda toys: higgs.train(toys, "best"), "not 'best'"),
        (lambda toys: Recipe(rounds=0), "rounds"),
        (lambda toys: Recipe(physics="pairs"), "True or False"),
        (lambda toys: Recipe(params={"objective": "multi:softmax"}), "binary:"),
        (lambda toys: higgs.train(toys.drop(columns="DER_pt_h")), "no column 'DER_pt_h'"),
        (lambda toys: higgs.train(toys[toys.Label == "s"]), "no background"),
        (lambda toys: higgs.train(higgs.simulate(50, layout="cern")), "learn from test events"),
        (lambda toys: higgs.cross_validate(toys.groupby("Label").head(4)), "rarer class has 4"),
        (
            lambda toys: higgs.predict(hornbeam.train({}, hornbeam.DMatrix([[0]], [0]), 1), toys),
            "not those of a recipe",
        ),
    ],
)
def test_bad_input_is_named(toys, call, cause):
    with pytest.raises(HornbeamError, match=cause):
        call(toys)


@pytest.mark.parametrize(
    ("recipe", "least"), [(Recipe(), 0.924), (Recipe("tuned", rounds=1000), 0.927)]
)
def test_each_recipe_reaches_its_auc_on_real_events(real, recipe, least):
    assert higgs.cross_validate(real, recipe)[0].auc >= least
