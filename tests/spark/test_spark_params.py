"""What needs no running Spark: parameters, and a task's reading and checkpoints."""

import inspect
import itertools
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import xgboost.spark

import hornbeam
import hornbeam.spark
from hornbeam.core import HornbeamError
from hornbeam.spark import SparkXGBClassifier, SparkXGBRegressor, _checkpoints, _resources, _shares
from hornbeam.spark._checkpoints import CheckpointFile, train_with_checkpoints
from tests.signatures import differences
from tests.spark.frames import TABLE, X, column

ESTIMATORS = ["SparkXGBClassifier", "SparkXGBRanker", "SparkXGBRegressor"]


@pytest.mark.parametrize("name", xgboost.spark.__all__)
def test_xgboosts_arguments_and_methods_are_here(name):
    ours, theirs = getattr(hornbeam.spark, name), getattr(xgboost.spark, name)
    assert list(differences(name, ours.__init__, theirs.__init__)) == []
    methods = {each for each, _ in inspect.getmembers(theirs, callable) if each[0] != "_"}
    assert methods <= set(dir(ours))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_xgboosts_params_are_here_with_their_defaults(name):
    ours, theirs = getattr(hornbeam.spark, name)(), getattr(xgboost.spark, name)()
    lacking = {param.name for param in theirs.params if not ours.hasParam(param.name)}
    assert lacking == (set() if name == "SparkXGBRanker" else {"qid_col"})  # It refuses that too.
    for param, default in theirs.extractParamMap().items():
        if (name, param.name) != ("SparkXGBClassifier", "objective"):
            assert repr(ours.getOrDefault(param.name)) == repr(default), param.name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_jobs": 4}, "does not take n_jobs. Set spark.task.cpus"),
        ({"sample_weight": [1]}, "Use weight_col"),
        ({"offset": "exposure"}, "Use base_margin_col"),
        ({"validation_fraction": 0.1}, "Use validation_indicator_col"),
        ({"qid_col": "query"}, "Use SparkXGBRanker"),
        ({"probability_col": "p"}, "is for SparkXGBClassifier"),
        ({"normalize_weights": True}, "all of the rows in memory"),
        ({"num_boost_round": 5}, "Use n_estimators"),
        ({"device": "cuda:1"}, "Spark gives each task its GPU"),
        ({"features_col": []}, "name at least one column"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, message):
    with pytest.raises(HornbeamError, match=message):
        SparkXGBRegressor(**options)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_help_offers_nothing_that_is_refused(name):
    text = getattr(hornbeam.spark, name).__doc__
    assert "**kwargs: The parameters of the estimator in memory" in text
    assert "nthread" not in text


def test_a_grid_cannot_name_a_vector_beside_a_list_of_columns():
    estimator = SparkXGBRegressor(features_col="vector").setParams(features_col=["a", "b"])
    estimator._check_params()
    SparkXGBRegressor(features_cols=["a", "b"])._check_params()
    with pytest.raises(HornbeamError, match="vary the Param features_cols"):
        estimator.fit(None, {estimator.featuresCol: "other"})


def test_set_params_replaces_and_clears():
    estimator = SparkXGBClassifier(features_col=["a", "b"], weight_col="w", max_depth=np.int8(3))
    assert type(estimator.getOrDefault("max_depth")) is int
    estimator.setParams(features_col="vector", weight_col=None, labelCol="y")
    assert (estimator.getFeaturesCol(), estimator.getLabelCol()) == ("vector", "y")
    assert estimator.getOrDefault("features_cols") == []
    assert not estimator.isDefined("weightCol")


def test_none_takes_back_a_keyword_of_train():
    estimator = SparkXGBRegressor(obj=max, maximize=True, eta=0.1).setParams(obj=None, eta=None)
    plan = estimator._plan("array")
    assert plan.train_options == {"maximize": True}
    assert "eta" not in plan.params


@pytest.mark.parametrize(
    "options", [{"objective": min, "obj": max}, {"eval_metric": ["mae", min], "custom_metric": max}]
)
def test_one_function_does_not_silently_replace_another(options):
    with pytest.raises(HornbeamError, match="not as both"):
        SparkXGBRegressor(**options)._plan("array")


@pytest.mark.parametrize(
    ("trained_on", "present", "takes_vector"),
    [
        ("x0", "x0", False),
        ("x0", "X0", False),
        ("is.new", "is", False),
        ("x0", "other", True),
        ("town", "other", False),
        ("sold", "other", False),
    ],
)
def test_a_vector_stands_in_only_for_numbers_that_are_absent(trained_on, present, takes_vector):
    fitted = hornbeam.XGBRegressor(n_estimators=0).fit(TABLE.select([trained_on]), column("score"))
    frame = SimpleNamespace(columns=[present, "features"])
    features = hornbeam.spark.SparkXGBRegressorModel(fitted)._features_in(frame)
    assert features == ("features" if takes_vector else [trained_on])


def test_a_task_keeps_to_the_cores_and_the_gpu_that_it_is_given(monkeypatch):
    resources = {"gpu": SimpleNamespace(addresses=["3"])}
    context = SimpleNamespace(cpus=lambda: 4, resources=lambda: resources)
    monkeypatch.setattr(_resources.TaskContext, "get", lambda: context)
    assert _resources.task_params("gpu") == {"n_jobs": 4, "device": "cuda:3"}
    assert _resources.task_params("cpu") == {"n_jobs": 4, "device": "cpu"}


def test_rows_that_are_nearly_all_zeros_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(_shares, "_MOST_ZEROS", 1000)
    batch = pa.record_batch({"features": np.eye(3, 300).tolist()})
    share = _shares.Share("array", np.nan)
    share.add(batch)
    with pytest.raises(HornbeamError, match=r"300 features.* enable_sparse_data_optim"):
        share.add(batch)


class Failing(hornbeam.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if epoch == 4:
            raise ConnectionError
        return False


@pytest.mark.parametrize("continues", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"booster": "dart", "rate_drop": 0.3},
        {"objective": "reg:absoluteerror", "tree_method": "approx", "num_parallel_tree": 2},
        {"objective": "multi:softprob", "num_class": 2, "multi_strategy": "multi_output_tree"},
    ],
    ids=["dart", "approx", "vector leaves"],
)
def test_a_run_from_a_checkpoint_ends_as_an_unbroken_one(params, continues, tmp_path):
    matrix = hornbeam.DMatrix(
        X, column("label"), base_margin=np.zeros((len(X), params.get("num_class", 1)))
    )
    params, evals, history = params | {"subsample": 0.7}, [(matrix, "training")], {}
    start = hornbeam.train(params, matrix, 2) if continues else None
    expected = hornbeam.train(
        params, matrix, 7, evals=evals, evals_result=history, verbose_eval=False, xgb_model=start
    )
    file = CheckpointFile(tmp_path / "checkpoint.ubj", interval=3, is_writer=True)
    with pytest.raises(ConnectionError):
        train_with_checkpoints(file, params, matrix, 7, evals, [Failing()], None, None, start)
    assert hornbeam.Booster(model_file=file.path).num_boosted_rounds() == 3 + 2 * continues
    booster, scores = train_with_checkpoints(file, params, matrix, 7, evals, [], None, None, start)
    assert (booster.save_raw(), scores) == (expected.save_raw(), history)


def test_by_default_saving_takes_a_small_share_of_the_time(tmp_path, monkeypatch):
    clock = itertools.count()  # Each look at it takes a second, and so does saving.
    monkeypatch.setattr(_checkpoints, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    matrix, file = (
        hornbeam.DMatrix(X, column("label")),
        CheckpointFile(tmp_path / "a.ubj", None, True),
    )
    for rounds, saved in [(50, 2), (120, 101)]:
        train_with_checkpoints(
            file, {}, matrix, rounds, [(matrix, "training")], [], None, None, None
        )
        assert hornbeam.Booster(model_file=file.path).num_boosted_rounds() == saved
        file.path.unlink()
