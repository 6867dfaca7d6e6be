"""Give each prediction an 80% interval, on simulated data whose noise grows with x."""

import numpy as np

import hornbeam as xgb

rng = np.random.default_rng(0)
X = rng.uniform(0, 10, size=(4000, 1))
y = 3 * np.sin(X[:, 0]) + rng.normal(scale=0.2 + 0.2 * X[:, 0])

model = xgb.XGBRegressor(
    objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9], n_estimators=60, max_depth=3
)
model.fit(X[:3000], y[:3000])

for x, (low, median, high) in zip([1, 5, 9], model.predict([[1], [5], [9]]), strict=True):
    print(f"At x={x}: {median:5.2f}, from {low:5.2f} to {high:5.2f}")
low, _, high = model.predict(X[3000:]).T
print(f"Held-out share inside the interval: {np.mean((low <= y[3000:]) & (y[3000:] <= high)):.3f}")
