"""A lost worker costs the rounds since the last checkpoint."""

import pytest
from pyspark.sql import functions

import hornbeam
from hornbeam.collective import Config
from hornbeam.core import HornbeamError
from hornbeam.spark import SparkXGBRegressor, _slots
from tests.spark.faults import Killing, NotingSquaredError
from tests.spark.frames import ON_SPARK, RAW, TABLE, X, assert_same_bytes, column

pytestmark = ON_SPARK


def schedule():
    return hornbeam.callback.LearningRateScheduler([0.9 * 0.98**epoch for epoch in range(60)])


def test_a_killed_executor_costs_the_rounds_since_the_checkpoint(frame, tmp_path):
    params = {"n_estimators": 60, "subsample": 0.7, "early_stopping_rounds": 9}
    table, y, held = TABLE.select(RAW), column("score"), column("held_out")
    expected = hornbeam.XGBRegressor(
        **params, objective=NotingSquaredError(tmp_path / "unbroken"), callbacks=[schedule()]
    ).fit(table.filter(~held), y[~held], eval_set=[(table.filter(held), y[held])], verbose=False)
    rounds = expected.get_booster().num_boosted_rounds()
    assert expected.best_iteration < 7 < rounds < 60  # The count of rounds spans the loss.

    estimator = SparkXGBRegressor(
        **params,
        features_col=RAW,
        label_col="score",
        validation_indicator_col="held_out",
        objective=NotingSquaredError(tmp_path / "broken"),
        callbacks=[schedule(), Killing("executor", rank=0, epoch=7, marker=tmp_path / "killed")],
        num_workers=2,
        checkpoint_interval=3,
    )
    with pytest.warns(UserWarning, match="lost a worker, and goes on .* with 2 of 2"):
        model = estimator.fit(frame)
    assert_same_bytes(model, expected)
    assert (
        model.training_summary.validation_objective_history
        == expected.evals_result_["validation_0"]
    )
    # It died after 8 rounds, of which the other executor had saved 6.
    assert len((tmp_path / "broken").read_text()) == rounds + 2


@pytest.mark.parametrize("victim", ["worker", "frozen"])
def test_fewer_workers_go_on_from_a_shared_folder(frame, victim, tmp_path, monkeypatch):
    monkeypatch.setattr(_slots, "_SECONDS_TO_REGISTER", 0)
    monkeypatch.setattr(_slots, "_count_slots", lambda _: 1 if marker.exists() else 2)
    marker, params = tmp_path / "killed", {"n_estimators": 6, "subsample": 0.7}
    estimator = SparkXGBRegressor(
        **params,
        objective=NotingSquaredError(tmp_path / "broken"),
        callbacks=[Killing(victim, rank=1, epoch=4, marker=marker)],
        coll_cfg=Config(timeout=15),
        num_workers=2,
        checkpoint_dir=tmp_path / "checkpoints",
        checkpoint_interval=2,
    )
    with pytest.warns(UserWarning, match="with 1 of 2"):
        model = estimator.fit(frame)
    expected = hornbeam.XGBRegressor(**params, objective=NotingSquaredError(tmp_path / "unbroken"))
    assert_same_bytes(model, expected.fit(X, column("label")))
    assert len((tmp_path / "broken").read_text()) == 6 + 1


def test_other_rows_after_a_loss_start_training_again(frame, tmp_path):
    marker, folder = tmp_path / "killed", tmp_path / "checkpoints"
    shift = functions.udf(lambda: float(marker.exists()), "double", useArrow=False)
    estimator = SparkXGBRegressor(
        n_estimators=6,
        callbacks=[Killing("worker", rank=0, epoch=3, marker=marker)],
        checkpoint_dir=folder,
        checkpoint_interval=2,
    )
    with (
        pytest.warns(UserWarning, match="lost a worker"),
        pytest.warns(UserWarning, match="began again from its first round"),
    ):
        model = estimator.fit(frame.withColumn("label", frame.score + shift()))
    assert_same_bytes(model, hornbeam.XGBRegressor(n_estimators=6).fit(X, column("score") + 1))
    assert list(folder.iterdir()) == []


def test_too_many_losses_are_an_error(spark, frame, tmp_path, monkeypatch):
    settings, get = {"spark.stage.maxConsecutiveAttempts": "1"}, type(spark.conf).get
    monkeypatch.setattr(
        type(spark.conf), "get", lambda conf, key, *rest: settings.get(key) or get(conf, key, *rest)
    )
    killing = Killing("worker", rank=0, epoch=0, marker=tmp_path / "killed")
    with pytest.raises(HornbeamError, match="lost a worker in each of 1 attempts"):
        SparkXGBRegressor(callbacks=[killing]).fit(frame)
