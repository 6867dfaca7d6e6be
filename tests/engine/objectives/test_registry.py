"""A new row-wise objective is one file, such as this one, and one call of `register`."""

import json
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam
from hornbeam._engine.maths.elementary import exp
from hornbeam._engine.maths.losses import derivatives
from hornbeam._engine.objectives import DEFAULT_OBJECTIVES, OBJECTIVES, objective_info, register
from hornbeam._engine.objectives.base import LogLink
from hornbeam._engine.objectives.rowwise import SCALES_POSITIVES, RowWiseObjective
from hornbeam._engine.params.objectives import OBJECTIVE_PARAMS
from hornbeam._engine.runtime.jit import case
from tests.samples import generated, params_for


class InverseGaussianLoss(NamedTuple):
    weight_of_ones: float


@case(derivatives, InverseGaussianLoss)
def _inverse_gaussian(loss, margin, label):
    weight = loss.weight_of_ones if label == 1 else 1.0
    inverse = exp(-margin)
    return weight * inverse * (1 - label * inverse), weight * inverse


class InverseGaussian(LogLink, RowWiseObjective):
    name = "reg:inversegaussian"
    default_metric = "mae"
    own_params = SCALES_POSITIVES
    label_rule = "above 0"

    def are_valid(self, labels):
        return labels > 0

    def loss(self):
        return InverseGaussianLoss(self.params.scale_pos_weight)


@pytest.fixture
def params():
    register(InverseGaussian)
    yield {"objective": InverseGaussian.name, "scale_pos_weight": 2}
    del OBJECTIVES[InverseGaussian.name], OBJECTIVE_PARAMS[InverseGaussian.name]


@pytest.mark.undeclared_signatures
def test_a_registered_objective_trains_saves_and_loads(params):
    table, history = generated("reg:gamma"), {}
    matrix = table.matrix(hornbeam)
    model = table.train(hornbeam, params, 20, evals=[(matrix, "all")], evals_result=history)
    assert history["all"]["mae"][-1] < history["all"]["mae"][0] / 2
    predictions = model.predict(matrix)
    assert_allclose(predictions, np.exp(model.predict(matrix, output_margin=True)), rtol=1e-6)
    from_file = hornbeam.Booster(model_file=model.save_raw("json"))
    for copy in (from_file, pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.inplace_predict(table.values[:3]), predictions[:3])
    assert json.loads(from_file.save_config())["learner"]["objective"] == {
        "name": InverseGaussian.name,
        "reg_loss_param": {"scale_pos_weight": "2"},
    }
    estimator = hornbeam.XGBRegressor(n_estimators=20, **params).fit(table.values, table.label)
    assert_array_equal(estimator.predict(table.values), predictions)
    with pytest.raises(ValueError, match="reg:inversegaussian needs labels above 0"):
        generated().train(hornbeam, params)


@pytest.mark.parametrize("name", list(OBJECTIVES))
def test_an_objective_predicts_what_it_declares(name):
    table, info = generated(name), objective_info(name)
    model, matrix = table.train(hornbeam, params_for(name), 2), table.matrix(hornbeam)
    predictions, margins = model.predict(matrix), model.predict(matrix, output_margin=True)
    assert (info.predicts == "class") == (predictions == predictions.round()).all()
    assert info.needs_label_bounds == ("label" not in table.info)
    assert (info.task == "ranking") == ("qid" in table.info)
    if info.margin_scale.startswith("log "):
        assert_allclose(np.log(predictions), margins, atol=1e-6)
    elif info.predicts == "probability":
        assert 0 < predictions.min() < predictions.max() < 1


def test_each_task_has_a_default_objective():
    tasks = {each.task for each in OBJECTIVES.values()}
    assert {task: objective_info(name).task for task, name in DEFAULT_OBJECTIVES.items()} == {
        task: task for task in tasks
    }
