"""Training on Spark gives the bytes of training in memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions

import hornbeam
from hornbeam.collective import Config
from hornbeam.core import HornbeamError
from hornbeam.spark import SparkXGBClassifier, SparkXGBRanker, SparkXGBRegressor
from tests.models import trees
from tests.spark.frames import ON_SPARK, RAW, TABLE, X, assert_same_bytes, collected, column

pytestmark = ON_SPARK

# A row's sample depends on its place, so the bytes show that the rows have kept their order.
PARAMS = {"n_estimators": 5, "max_depth": 4, "subsample": 0.7, "colsample_bynode": 0.8}
ON_TWO = PARAMS | {"num_workers": 2, "verbose": False}


@pytest.mark.parametrize(
    ("arrange", "options"),
    [
        pytest.param(lambda frame: frame, {"num_workers": 1}, id="one worker"),
        pytest.param(lambda frame: frame, {"features_col": "array"}, id="arrays"),
        pytest.param(
            lambda frame: frame.repartitionByRange(2, frame.id >= 0, "id").sortWithinPartitions(
                "id"
            ),
            {"launch_tracker_on_driver": True, "coll_cfg": Config(timeout=60)},
            id="rows that stay",
        ),
        pytest.param(
            lambda frame: (
                frame.where("id < 9").coalesce(1).union(frame.where("id >= 9").coalesce(1))
            ),
            {},
            id="a union",
        ),
        pytest.param(lambda frame: frame.repartition(3).orderBy("id"), {}, id="sorted"),
    ],
)
def test_any_workers_and_partitions_give_the_bytes_in_memory(frame, arrange, options):
    model = SparkXGBClassifier(**ON_TWO | options).fit(arrange(frame))
    assert_same_bytes(model, hornbeam.XGBClassifier(**PARAMS).fit(X, column("label")))


def test_a_random_shuffle_changes_only_the_order(frame):
    shuffled = SparkXGBRegressor(**ON_TWO, repartition_random_shuffle=True)
    in_order = hornbeam.XGBRegressor(**PARAMS).fit(X, column("label"))
    assert shuffled.fit(frame).get_booster().save_raw() != in_order.get_booster().save_raw()
    unsampled = shuffled.setParams(subsample=1).fit(frame)
    assert_same_bytes(unsampled, in_order.set_params(subsample=1).fit(X, column("label")))


def test_raw_columns_and_text_labels_go_through_the_schema(frame):
    options = {"class_weight": "balanced", "monotone_constraints": {"price": 1}}
    model = SparkXGBClassifier(
        **ON_TWO, **options, features_col=RAW, label_col="grade", pred_contrib_col="shap"
    ).fit(frame)
    table = TABLE.select(RAW)
    expected = hornbeam.XGBClassifier(**PARAMS, **options).fit(table, column("grade"))
    assert_same_bytes(model, expected)
    assert model.classes_.tolist() == ["good", "poor", "rare"]

    names = "prediction", "probability", "rawPrediction", "shap"
    labels, probabilities, margins, shap = collected(model.transform(frame), *names)
    assert_array_equal(labels, expected.predict(table))
    assert_array_equal(probabilities, expected.predict_proba(table))
    assert_array_equal(margins, expected.predict(table, output_margin=True))
    matrix = hornbeam.DMatrix(table)
    assert_array_equal(shap, expected.get_booster().predict(matrix, pred_contribs=True))


def test_validation_rows_weights_and_margins(frame):
    options = {"n_estimators": 60, "early_stopping_rounds": 2, "eval_metric": ["mae", "rmse"]}
    model = SparkXGBRegressor(
        **ON_TWO | options,
        label_col="score",
        weight_col="weight",
        base_margin_col="margin",
        validation_indicator_col="held_out",
        pred_contrib_col="shap",
    ).fit(frame)
    y, weights, margins, held = map(column, ("score", "weight", "margin", "held_out"))
    expected = hornbeam.XGBRegressor(**PARAMS | options).fit(
        X[~held],
        y[~held],
        sample_weight=weights[~held],
        base_margin=margins[~held],
        eval_set=[(X[rows], y[rows]) for rows in (~held, held)],
        sample_weight_eval_set=[weights[~held], weights[held]],
        base_margin_eval_set=[margins[~held], margins[held]],
        verbose=False,
    )
    assert_same_bytes(model, expected)
    assert expected.best_iteration < 50
    assert model.training_summary.train_objective_history == expected.evals_result_["validation_0"]
    assert (
        model.training_summary.validation_objective_history
        == expected.evals_result_["validation_1"]
    )

    predictions, shap = collected(model.transform(frame), "prediction", "shap")
    assert_array_equal(predictions, expected.predict(X, base_margin=margins))
    np.testing.assert_allclose(shap.sum(axis=1), predictions, atol=1e-5)
    (first,) = collected(model.transform(frame, {model.iteration_range: (0, 1)}), "prediction")
    assert_array_equal(first, expected.predict(X, base_margin=margins, iteration_range=(0, 1)))


def test_a_ranker_gathers_each_query(frame):
    weighted = frame.withColumn("weight", functions.col("id") % 45 % 3 + 1)
    model = SparkXGBRanker(**ON_TWO, qid_col="query", weight_col="weight").fit(weighted)
    order = np.argsort(column("query"), kind="stable")
    expected = hornbeam.XGBRanker(**PARAMS).fit(
        X[order],
        column("label")[order],
        qid=column("query")[order],
        sample_weight=order % 45 % 3 + 1,
    )
    assert_same_bytes(model, expected)
    assert_array_equal(*collected(model.transform(frame), "prediction"), expected.predict(X))


@pytest.fixture(scope="module")
def mixed_vectors(spark):
    """Sparse vectors and dense ones, which hold their zeros, as `VectorAssembler` mixes them."""

    def vector(row, values):
        present = np.flatnonzero(values)
        return Vectors.sparse(4, present, values[present]) if row % 3 else Vectors.dense(values)

    rows = [(vector(row, X[row]), label) for row, label in enumerate(column("label").tolist())]
    return spark.createDataFrame(rows, ["features", "label"]).cache()


@pytest.mark.parametrize("options", [{}, {"missing": 0, "enable_sparse_data_optim": True}])
def test_sparse_vectors_give_the_dense_model(mixed_vectors, options):
    model = SparkXGBRegressor(**ON_TWO, **options).fit(mixed_vectors)
    expected = hornbeam.XGBRegressor(**PARAMS, missing=options.get("missing", np.nan))
    assert trees(model.get_booster()) == trees(expected.fit(X, column("label")).get_booster())
    assert_array_equal(
        *collected(model.transform(mixed_vectors), "prediction"), expected.predict(X)
    )


def test_continuing_a_model_of_several_targets_with_named_features(frame):
    y, names = np.column_stack([column("score"), column("label")]), list("abcd")
    params = {"max_depth": 3, "colsample_bytree": 0.5}
    matrix = hornbeam.DMatrix(X, y, feature_names=names, feature_weights=[1, 1, 1, 0])
    start = hornbeam.train(params, matrix, 2)
    model = SparkXGBRegressor(
        **params,
        n_estimators=3,
        num_workers=2,
        xgb_model=start,
        feature_names=names,
        feature_weights=np.array([1, 1, 1, 0]),
    ).fit(frame.withColumn("label", functions.array("score", "label")))
    expected = hornbeam.train(params, matrix, 3, xgb_model=start)
    assert model.get_booster().save_raw() == expected.save_raw()
    assert_array_equal(*collected(model.transform(frame), "prediction"), expected.predict(matrix))
    assert model.get_feature_importances("gain") == expected.get_score(importance_type="gain")


def test_fewer_rows_than_workers_and_the_workers_warnings(frame):
    estimator = SparkXGBRegressor(**ON_TWO, max_dept=2, launch_tracker_on_driver=True)
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        model = estimator.fit(frame.where("id = 3"))
    assert sum("did you mean 'max_depth'" in str(each.message) for each in caught) == 1
    assert model.get_booster().inplace_predict(X[:1]) == column("label")[3]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("label", "if(id = 880, null, label)", "^label_col has null values"),
        ("label", "if(id = 880, 'NaN', label)", "^label must be finite"),
        ("array", "if(id = 880, array(1d), array)", "^The rows of features_col .* 1 and 4 values"),
        ("held_out", "false", "^validation_indicator_col is true in no row"),
        ("held_out", "true", "^The frame has no rows to train on"),
    ],
)
def test_bad_rows_on_one_worker_are_a_plain_error(frame, name, value, message):
    estimator = SparkXGBRegressor(
        **ON_TWO, features_col="array", validation_indicator_col="held_out"
    )
    with pytest.raises(HornbeamError, match=message):
        estimator.fit(frame.withColumn(name, functions.expr(value)))


def test_an_empty_frame_is_an_error(frame):
    with pytest.raises(HornbeamError, match="no rows to train on"):
        SparkXGBClassifier(**ON_TWO).fit(frame.where("id < 0"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_workers": 3}, "num_workers is 3, but Spark has slots for 2"),
        ({"num_workers": 0}, "num_workers must be 1 or more"),
        ({"label_col": "lable"}, "label_col names 'lable', but the frame has 'id', "),
        ({"label_col": "town"}, "'town' has the type string, but label_col takes numbers"),
        ({"features_col": "x0"}, "takes a vector, an array of numbers, or a list"),
        ({"features_col": ["x0", "array"]}, "'array' has the type array<double>"),
        ({"validation_indicator_col": "label"}, "takes booleans"),
        ({"early_stopping_rounds": 3}, "needs validation_indicator_col"),
        ({"enable_sparse_data_optim": True}, "Set missing=0"),
        ({"enable_sparse_data_optim": True, "missing": 0, "features_col": "array"}, "a vector"),
        ({"max_depth": -1}, "max_depth must be"),
        ({"booster": "gblinear"}, "gblinear needs all of the rows"),
        ({"tree_method": "exact"}, "'exact' needs all of the rows"),
        ({"xgb_model": "model.json"}, "must be a Booster"),
        ({"checkpoint_dir": "s3://bucket/folder"}, "executors have mounted"),
        (
            {"coll_cfg": Config(tracker_host_ip="127.0.0.1"), "launch_tracker_on_driver": False},
            "needs launch_tracker_on_driver",
        ),
    ],
)
def test_a_mistake_is_an_error_before_any_job(spark, frame, options, message):
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    with pytest.raises(HornbeamError, match=message):
        SparkXGBRegressor(**options).fit(frame)
    assert set(jobs()) <= before
