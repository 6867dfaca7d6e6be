"""Each objective under each booster, on public data: XGBoost's loss, and models that carry over."""

import functools

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn import metrics

import hornbeam
from tests.models import allow_gblinear, assert_interchangeable, load, score
from tests.samples import OBJECTIVES, OWN_INTERCEPT, Table, params_for

pytestmark = [pytest.mark.slow, allow_gblinear]

ROWS = 9000  # The first third trains.
ROUNDS = 12
TREES = {"max_depth": 3}
# None draws random numbers, since XGBoost's own loss moves by more than 2% from seed to seed.
BOOSTERS = {
    "gbtree": TREES,
    "approx": TREES | {"tree_method": "approx"},
    "dart": TREES | {"rate_drop": 1},
    "forest": TREES | {"num_parallel_tree": 2},
    "gblinear": {"booster": "gblinear", "lambda": 0.001},
    "vector": TREES | {"multi_strategy": "multi_output_tree"},
}


@functools.cache
def read(folder, name):
    frame = pd.read_parquet(folder / f"{name}.parquet")
    if name == "nycflights13":
        return frame[frame.arr_delay.notna()].iloc[::12].reset_index(drop=True)
    if name == "letter":
        frame = frame[frame.lettr.isin(["B", "R", "K"])]
    return frame.sample(min(len(frame), 3 * ROWS), random_state=0).reset_index(drop=True)


def table_for(objective, folder):
    family, _, name = objective.partition(":")
    if name in ("logitraw", "hinge") or objective == "binary:logistic":
        people = read(folder, "adult")[:ROWS]
        return Table(people.drop(columns="income"), label=people.income.cat.codes.to_numpy())
    if family == "multi":
        letters = read(folder, "letter")
        return Table(letters.drop(columns="lettr"), label=pd.factorize(letters.lettr)[0])
    if family == "rank":
        return flights_by_day_and_airport(read(folder, "nycflights13")[:ROWS], name == "map")
    if family == "survival":
        return patients(read(folder, "flchain"), name)
    if name in ("poisson", "tweedie"):
        policies = read(folder, "fremtpl2_freq")
        return Table(policies.drop(columns=["IDpol", "ClaimNb"]), label=policies.ClaimNb.to_numpy())
    if name == "logistic":
        events = read(folder, "higgs_atlas")[:ROWS]
        values = events.drop(columns=["EventId", "Label", "Weight"]).replace(-999, np.nan)
        weight = (events.Weight / events.Weight.groupby(events.Label).transform("mean")).to_numpy()
        return Table(values, label=(events.Label == "s").to_numpy(), weight=weight)
    diamonds = read(folder, "diamonds")[:ROWS]
    return Table(diamonds.drop(columns="price"), label=diamonds.price.to_numpy() / 4000)


def flights_by_day_and_airport(flights, is_binary):
    columns = ["sched_dep_time", "sched_arr_time", "distance", "carrier", "origin"]
    queries = flights.groupby(["month", "day", "origin"]).ngroup().to_numpy()
    grades = np.digitize(flights.arr_delay, [10] if is_binary else [0, 15, 60])
    return Table(flights[columns], label=grades, qid=queries).rows(np.argsort(queries, stable=True))


def patients(frame, name):
    values = frame.drop(columns=["futime", "death", "chapter"])
    years, died = (frame.futime.to_numpy() + 1) / 365, frame.death.to_numpy() == 1
    if name == "cox":
        return Table(values, label=np.where(died, years, -years))
    return Table(values, label_lower_bound=years, label_upper_bound=np.where(died, years, np.inf))


def standardised(frame):
    numbers = pd.get_dummies(frame, dtype=float)
    numbers = numbers.loc[:, numbers.std() > 0.1]
    return ((numbers - numbers.mean()) / numbers.std()).clip(-3, 3).to_numpy()


def thirds(table):
    rows = np.arange(len(table.values))
    is_training = rows < len(rows) // 3
    return table.rows(rows[is_training]), table.rows(rows[~is_training])


def held_out_loss(model, params, table):
    """By one judge for both libraries. Ranking metrics, where more is better, are negated."""
    judge, matrix = load(xgboost, model), table.matrix(xgboost)
    match params["objective"]:
        case "count:poisson" | "reg:tweedie" as objective:
            power = 1 if objective == "count:poisson" else 1.5
            return metrics.mean_tweedie_deviance(table.label, judge.predict(matrix), power=power)
        case "binary:logitraw":
            return metrics.log_loss(table.label, expit(judge.predict(matrix)))
    judge.set_param({name: value for name, value in params.items() if name.endswith("_alpha")})
    return score(judge, matrix) * (-1 if params["objective"].startswith("rank") else 1)


def check(table, params):
    is_linear = params.get("booster") == "gblinear"
    training, held_out = thirds(
        table.changed(values=standardised(table.values)) if is_linear else table
    )
    ours, theirs = (training.train(library, params, ROUNDS) for library in (hornbeam, xgboost))
    loss, reference = (held_out_loss(model, params, held_out) for model in (ours, theirs))
    assert loss <= reference + 0.02 * abs(reference)
    assert_interchangeable(held_out.rows(np.arange(60)), ours, theirs, {}, {"pred_contribs": True})


@pytest.mark.parametrize("booster", [name for name in BOOSTERS if name != "vector"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_under_each_booster(objective, booster, shared_data):
    params = params_for(objective) | BOOSTERS[booster]
    if booster == "dart" and objective in OWN_INTERCEPT:
        params["base_score"] = 1  # With every tree dropped, each round is fitted to the intercept.
    check(table_for(objective, shared_data), params)


@pytest.mark.parametrize(
    "objective", ["multi:softprob", "reg:quantileerror", "reg:expectileerror", "reg:squarederror"]
)
def test_vector_leaves(objective, shared_data):
    check(table_for(objective, shared_data), params_for(objective) | BOOSTERS["vector"])


@pytest.mark.parametrize("booster", BOOSTERS)
@pytest.mark.parametrize("objective", ["reg:squarederror", "reg:absoluteerror", "binary:logistic"])
def test_several_targets(objective, booster, shared_data):
    letters, targets = (
        read(shared_data, "letter").drop(columns="lettr"),
        ["width", "x.ege", "y.bar"],
    )
    labels = (
        letters[targets] > letters[targets].mean() if "binary" in objective else letters[targets]
    )
    table = Table(letters.drop(columns=targets), label=labels.to_numpy())
    check(table, {"objective": objective} | BOOSTERS[booster])


@pytest.mark.parametrize("objective", ["reg:logistic", "binary:logistic", "survival:aft"])
@pytest.mark.parametrize(
    "sampling",
    [
        {"num_parallel_tree": 3, "subsample": 0.7, "colsample_bynode": 0.7},
        {"sampling_method": "gradient_based", "subsample": 0.3},
        {"rate_drop": 0.1, "skip_drop": 0.5},
    ],
    ids=["forest", "gradient_based", "dart"],
)
def test_random_methods_over_several_seeds(objective, sampling, shared_data):
    training, held_out = thirds(table_for(objective, shared_data))
    params = TREES | sampling | {"objective": objective}

    def mean_loss(library):
        models = (training.train(library, params | {"seed": seed}, 25) for seed in range(3))
        return np.mean([held_out_loss(model, params, held_out) for model in models])

    assert mean_loss(hornbeam) <= 1.02 * mean_loss(xgboost)


def test_thousands_of_categories(shared_data):
    flights = read(shared_data, "nycflights13").sample(frac=1, random_state=0)
    columns = ["month", "sched_dep_time", "carrier", "tailnum", "dest"]
    table = Table(flights[columns], label=flights.arr_delay.to_numpy())
    check(table, TREES | {"objective": "reg:squarederror"})
