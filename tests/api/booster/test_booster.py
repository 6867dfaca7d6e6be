"""A booster that its caller steps, slices and configures."""

import copy
import gc
import json
import pickle
import sys
import threading

import numpy as np
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import allow_gblinear, assert_close, load, trees
from tests.samples import generated, params_for

pytestmark = allow_gblinear

TABLE, CLASSES = generated(rows=300, levels=16), generated("multi:softprob", rows=300, levels=16)
FOREST = params_for("multi:softprob") | {"num_parallel_tree": 2, "rate_drop": 0.3}


@pytest.mark.parametrize("part", [1, slice(1, 4), slice(None, 2), slice(3, None), slice(0, 4, 2)])
def test_slices_equal_xgboosts(part):
    ours = CLASSES.train(hornbeam, FOREST)
    ours.set_attr(best_iteration=3, note="kept")
    theirs = load(xgboost, ours)[part]
    assert ours[part].num_boosted_rounds() == theirs.num_boosted_rounds()
    assert ours[part].attributes() == {"note": "kept"}
    assert_close(
        ours[part].predict(CLASSES.matrix(hornbeam)), theirs.predict(CLASSES.matrix(xgboost))
    )


def test_a_range_of_rounds_predicts_as_their_slice_does():
    model, matrix = TABLE.train(hornbeam), TABLE.matrix(hornbeam)
    expected = load(xgboost, model).predict(TABLE.matrix(xgboost), iteration_range=(1, 3))
    assert_close(model.predict(matrix, iteration_range=(1, 3)), expected, 1e-6)
    assert_close(model.inplace_predict(TABLE.values, iteration_range=(1, 3)), expected, 1e-6)
    assert_close(model[1:3].predict(matrix), expected, 1e-6)
    assert [trees(each)[0]["split_conditions"] for each in model] == [
        tree["split_conditions"] for tree in trees(model)
    ]


@pytest.mark.parametrize("part", [5, slice(2, 9), slice(3, 3), slice(7, None)])
def test_a_slice_outside_the_model_is_refused(part):
    with pytest.raises((IndexError, XGBoostError), match="5 rounds"):
        TABLE.train(hornbeam)[part]


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
def test_a_new_booster_predicts_and_then_steps_as_train_does(objective):
    table, params = generated(objective, rows=300), params_for(objective)
    matrix = table.matrix(hornbeam)
    model = hornbeam.Booster(params, [table.matrix(hornbeam)])
    gc.collect()
    assert model.num_features() == 6
    assert np.unique(model.predict(matrix)) == pytest.approx([1 / params.get("num_class", 2)])
    for step in range(5):
        model.update(matrix, step)
    assert model.save_raw() == table.train(hornbeam, params).save_raw()


def test_an_empty_booster_says_that_it_is_not_fitted():
    for model in (hornbeam.Booster(), pickle.loads(pickle.dumps(hornbeam.Booster({"eta": 0.1})))):
        with pytest.raises(XGBoostError, match="not fitted"):
            model.predict(TABLE.matrix(hornbeam))


def stepped(library, table, params, objective):
    matrix = table.matrix(library)
    model = library.Booster(params | {"max_depth": 3, "nthread": 1}, [matrix])
    for step in range(3):
        if objective is None:
            errors = model.predict(matrix, output_margin=True, training=True) - table.label
            model.boost(matrix, step, grad=errors, hess=np.ones_like(errors))
        else:
            model.update(matrix, step, fobj=objective)
    return model.predict(matrix)


def test_boosting_from_gradients_equals_xgboosts():
    assert_close(stepped(hornbeam, TABLE, {}, None), stepped(xgboost, TABLE, {}, None))


def test_an_objective_may_choose_splits_by_fewer_gradients():
    labels = np.stack([TABLE.label, 2 * TABLE.label + TABLE.values[:, 4], TABLE.values[:, 0]], 1)
    table, params = TABLE.changed(label=labels), {"multi_strategy": "multi_output_tree"}

    def reduced(library, rounds):
        class Summed(library.objective.TreeObjective):
            def __call__(self, iteration, y_pred, dtrain):
                rounds.append(iteration)
                return y_pred - labels.astype(np.float32), np.ones_like(y_pred)

            def split_grad(self, iteration, grad, hess):
                return grad.mean(axis=1, keepdims=True), hess.mean(axis=1, keepdims=True)

        return Summed()

    ours = stepped(hornbeam, table, params, reduced(hornbeam, rounds := []))
    assert rounds == [0, 1, 2]
    assert_close(ours, stepped(xgboost, table, params, reduced(xgboost, [])))
    assert not np.allclose(ours, stepped(hornbeam, table, params, None), atol=0.01)
    with pytest.raises(XGBoostError, match="split_grad needs multi_strategy"):
        stepped(hornbeam, table, {}, reduced(hornbeam, []))


def test_a_refused_rework_leaves_the_model_its_rounds():
    model = TABLE.train(hornbeam)
    before = model.save_raw()
    model.set_param({"process_type": "update", "updater": "refresh", "monotone_constraints": (1,)})
    with pytest.raises(XGBoostError, match="monotone_constraints"):
        model.update(TABLE.matrix(hornbeam), 0)
    assert model.save_raw() == before


def test_attributes_are_text_and_belong_to_one_booster():
    model = TABLE.train(hornbeam)
    model.set_attr(note='é\n"', count=3, gone="x")
    model.set_attr(gone=None)
    expected = {"note": 'é\n"', "count": "3"}
    for twin in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.attributes() == expected
        twin.set_attr(count=4)
    assert load(hornbeam, model, "json").attributes() == model.attributes() == expected
    assert model.attr("gone") is None
    assert not hasattr(model, "best_iteration")


CONFIGURED = [
    ("reg:squarederror", {}),
    (
        "reg:squarederror",
        {"eta": 0.1, "max_depth": 3, "reg_lambda": 5, "subsample": 0.7, "seed": 4},
    ),
    ("reg:squarederror", {"tree_method": "exact", "gamma": 1, "eval_metric": ["mae", "mphe"]}),
    ("reg:squarederror", {"tree_method": "approx", "max_bin": 8, "num_parallel_tree": 2}),
    ("reg:squarederror", {"monotone_constraints": (1, -1), "interaction_constraints": "[[0, 1]]"}),
    ("reg:squarederror", {"rate_drop": 0.5, "one_drop": 1, "normalize_type": "forest"}),
    ("reg:squarederror", {"booster": "gblinear", "updater": "coord_descent", "alpha": 0.1}),
    ("reg:squarederror", {"booster": "gblinear"}),
    ("binary:logistic", {"scale_pos_weight": 3, "grow_policy": "lossguide", "max_leaves": 5}),
    ("multi:softprob", {"multi_strategy": "multi_output_tree"}),
    ("count:poisson", {}),
    ("reg:tweedie", {"tweedie_variance_power": 1.2}),
    ("reg:quantileerror", {}),
    ("reg:expectileerror", {}),
    ("survival:aft", {"aft_loss_distribution": "extreme", "aft_loss_distribution_scale": 2}),
    ("rank:ndcg", {"eval_metric": ["ndcg@3", "ndcg-"]}),
    ("rank:pairwise", {"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 3}),
]


@pytest.mark.parametrize("writer", [hornbeam, xgboost], ids=["ours", "theirs"])
@pytest.mark.parametrize(("objective", "params"), CONFIGURED)
def test_a_configuration_trains_what_its_parameters_do(objective, params, writer):
    table, params = generated(objective, rows=200), params_for(objective) | params
    model, matrix = hornbeam.Booster(), table.matrix(hornbeam)
    source = writer.Booster(params, [own := table.matrix(writer)])
    source.update(own, 0)
    model.load_config(source.save_config())
    for step in range(3):
        model.update(matrix, step)
    expected = table.train(hornbeam, params, rounds=3)
    assert model.save_raw("json") == expected.save_raw("json")
    assert model.eval(matrix) == expected.eval(matrix)


def test_a_saved_model_and_configuration_go_on_as_the_booster_would():
    params = {"eta": 0.1, "subsample": 0.5, "base_score": 2}
    first = TABLE.train(hornbeam, params, rounds=2)
    second = load(hornbeam, first)
    second.load_config(first.save_config())
    second.update(TABLE.matrix(hornbeam), 2)
    assert second.save_raw() == TABLE.train(hornbeam, params, rounds=3).save_raw()


def test_the_configuration_has_xgboosts_layout():
    ours, theirs = (
        json.loads(TABLE.train(each, {"eta": 0.1}).save_config())["learner"]
        for each in (hornbeam, xgboost)
    )
    assert set(ours) == set(theirs)
    assert ours["objective"] == theirs["objective"]
    for name in ("eta", "learning_rate", "max_depth", "lambda", "max_bin"):
        assert (
            ours["gradient_booster"]["tree_train_param"][name]
            == theirs["gradient_booster"]["tree_train_param"][name]
        )


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"objective": "reg:tweedie"},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.5]},
        {"objective": "rank:ndcg"},
        {"objective": "rank:pairwise", "lambdarank_pair_method": "mean"},
        {"objective": "rank:map", "eval_metric": ["ndcg@3", "map-"]},
        {"disable_default_eval_metric": True},
    ],
    ids=str,
)
def test_the_configuration_lists_the_metrics_as_xgboost_does(params):
    table = generated(params.get("objective", "reg:squarederror"))
    ours, theirs = (
        json.loads(table.train(each, params, 1).save_config())["learner"]["metrics"]
        for each in (hornbeam, xgboost)
    )
    assert ours == theirs


@pytest.mark.parametrize("library", [hornbeam, xgboost])
def test_a_loaded_default_metric_follows_the_objective(library):
    model = TABLE.train(hornbeam)
    model.load_config(TABLE.train(library).save_config())
    model.set_param("objective", "reg:absoluteerror")
    assert model.eval(TABLE.matrix(hornbeam)).split(":")[0] == "[0]\teval-mae"


@pytest.mark.parametrize("kind", [np.array, list, tuple])
def test_a_model_of_one_feature_takes_a_flat_array_as_xgboost_does(kind):
    model = TABLE.changed(values=TABLE.values[:, :1]).train(hornbeam)
    flat = kind([-1.0, 0.5, np.nan])
    assert_close(model.inplace_predict(flat), load(xgboost, model).inplace_predict(flat))
    with pytest.raises(XGBoostError, match="2 dimensions"):
        TABLE.train(hornbeam).inplace_predict(TABLE.values[0])


@pytest.mark.parametrize("text", ["", "[]", '{"learner": {}}', "classes"])
def test_a_bad_configuration_changes_nothing(text):
    model = TABLE.train(hornbeam, {"eta": 0.1})
    before = model.save_config()
    if text == "classes":
        text = CLASSES.train(hornbeam, FOREST).save_config()
    with pytest.raises(XGBoostError, match=r"not a valid configuration|num_class"):
        model.load_config(text)
    assert model.save_config() == before


def test_global_settings_last_for_their_block_and_thread():
    assert set(hornbeam.get_config()) == set(xgboost.get_config())
    seen = []
    with hornbeam.config_context(verbosity=0):
        TABLE.train(hornbeam, {"max_dept": 2})
        (thread := threading.Thread(target=lambda: seen.append(hornbeam.get_config()))).start()
        thread.join()
        hornbeam.set_config(**hornbeam.get_config())
    assert seen == [hornbeam.get_config()]
    with pytest.warns(UserWarning, match="max_dept"):
        TABLE.train(hornbeam, {"max_dept": 2})
    for wrong in ({"verbosity": 7}, {"verbose": 1}, {"use_rmm": True}):
        with pytest.raises(XGBoostError, match=next(iter(wrong))):
            hornbeam.set_config(**wrong)


def test_build_info_has_xgboosts_flags():
    flags = {name for name, value in xgboost.build_info().items() if isinstance(value, bool)}
    assert {name for name in flags if name.startswith("USE_")} <= set(hornbeam.build_info())
    assert hornbeam.build_info()["USE_CUDA"] == (sys.platform != "darwin")
    assert hornbeam.build_info()["hornbeam"] == hornbeam.__version__


def test_keywords_may_come_by_position_as_in_xgboost():
    model, weights = TABLE.train(hornbeam), np.arange(300)
    for kind in (hornbeam.DMatrix, hornbeam.QuantileDMatrix):
        with pytest.warns(FutureWarning, match="`weight`"):
            assert kind(TABLE.values, TABLE.label, weights).get_weight()[-1] == 299
    with pytest.warns(FutureWarning, match="`label`"):
        (matrix := TABLE.matrix(hornbeam)).set_info(weights)
    assert matrix.get_label()[-1] == 299
    with pytest.warns(FutureWarning, match="`output_margin, pred_leaf`"):
        assert model.predict(matrix, False, True).shape == (300, 5)
    assert_close(model.inplace_predict(TABLE.values, (0, 2)), model[:2].predict(matrix), 0)


def test_any_negative_thread_count_means_every_core():
    expected = TABLE.train(hornbeam, rounds=2)
    assert TABLE.train(hornbeam, {"nthread": -3}, 2).save_raw() == expected.save_raw()
    estimator = hornbeam.XGBRegressor(n_estimators=2, n_jobs=-2).fit(TABLE.values, TABLE.label)
    assert_close(estimator.predict(TABLE.values), expected.inplace_predict(TABLE.values), 0)
