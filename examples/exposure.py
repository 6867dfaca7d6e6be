"""Cross-validate a model of claim counts, on simulated policies that ran for different times."""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

import hornbeam as xgb

rng = np.random.default_rng(0)
age, years = rng.integers(18, 80, 20_000), rng.uniform(0.1, 3, 20_000)
town = rng.choice(["Bath", "Ely", "Hull", "York"], 20_000)
claims = rng.poisson(years * np.where(age < 25, 0.5, 0.2) * np.where(town == "Hull", 2, 1))
policies = pd.DataFrame({"age": age, "town": town, "log_years": np.log(years)})

model = xgb.XGBRegressor(
    objective="count:poisson",
    offset="log_years",
    max_depth=3,
    min_samples_leaf=100,
    validation_fraction=0.2,
    early_stopping_rounds=10,
)
expected = cross_val_predict(model, policies, claims, cv=3)

print(
    policies.assign(claims=claims, expected=expected).groupby("town")[["claims", "expected"]].sum()
)
print(f"Expected claims over actual: {expected.sum() / claims.sum():.3f}")
