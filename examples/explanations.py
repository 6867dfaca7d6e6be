"""Explain a model of diabetes progression: overall, and for one patient."""

import pandas as pd
from sklearn.datasets import load_diabetes

import hornbeam as xgb

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = xgb.XGBRegressor(n_estimators=50, max_depth=3, learning_rate=0.1).fit(X, y)

values, bias = xgb.interpret.shap_values(model, X)
shares = pd.DataFrame(values, columns=X.columns)
print("Mean size of each feature's effect:")
print(shares.abs().mean().nlargest(4).to_string(float_format="%.1f"))

print(f"\nThe first patient starts from {bias[0]:.1f}, and is moved most by:")
for name in shares.loc[0].abs().nlargest(3).index:
    print(f"  {name} = {X.loc[0, name]:g}: {shares.loc[0, name]:+.1f}")
gap = abs(values.sum(axis=1) + bias - model.predict(X)).max()
print(f"\nLargest gap between an explanation's sum and its prediction: {gap:.4f}")
