"""Predict the lifetimes of simulated machines, when many outlive the study."""

import numpy as np

import hornbeam as xgb

rng = np.random.default_rng(0)
load, heat = rng.uniform(size=(2, 3000))
typical = np.exp(3 - 1.5 * load - heat)
lifetime = typical * rng.lognormal(sigma=0.3, size=3000)
watched = rng.uniform(2, 15, size=3000)

# A machine that still ran when last seen has a lower bound on its life, and no upper one.
censored = lifetime > watched
data = xgb.DMatrix(
    np.column_stack([load, heat]),
    label_lower_bound=np.minimum(lifetime, watched),
    label_upper_bound=np.where(censored, np.inf, lifetime),
    feature_names=["load", "heat"],
)
train, test = data.slice(range(2000)), data.slice(range(2000, 3000))

params = {"objective": "survival:aft", "aft_loss_distribution_scale": 0.3, "max_depth": 2}
rounds = len(xgb.cv(params, train, 200, early_stopping_rounds=5))
model = xgb.train(params, train, rounds)

error = np.median(np.abs(model.predict(test) / typical[2000:] - 1))
print(
    f"{censored.mean():.0%} of the lifetimes are censored. Cross-validation chose {rounds} rounds."
)
print(f"Median relative error of the typical lifetime: {error:.3f}")
