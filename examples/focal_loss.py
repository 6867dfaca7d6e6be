"""Train with focal loss (Lin and others, 2017), written in plain Python and compiled."""

import math

from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

import hornbeam as xgb
from hornbeam.objective import CompiledLoss


def focal(margin, label, gamma):
    """The derivatives of -(1 - p)**gamma * log(p), where p is the chance of the true class."""
    sign = 1 if label == 1 else -1
    p = 1 / (1 + math.exp(-sign * margin))
    q, log_p = 1 - p, math.log(p)
    grad = sign * q**gamma * (gamma * p * log_p - q)
    hess = p * q**gamma * (q * (2 * gamma + 1) + gamma * log_p * (q - gamma * p))
    return grad, abs(hess)  # It is negative for rows that are badly wrong.


X, y = make_classification(8000, n_informative=8, weights=[0.95], random_state=0)
model = xgb.XGBClassifier(
    objective=CompiledLoss(focal, gamma=2),
    eval_metric="aucpr",
    validation_fraction=0.2,
    early_stopping_rounds=20,
)
model.fit(X[:6000], y[:6000])

print(f"Best round: {model.best_iteration}")
print(f"Held-out AUC: {roc_auc_score(y[6000:], model.predict_proba(X[6000:])[:, 1]):.3f}")
