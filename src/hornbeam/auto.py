"""Estimators for raw tables that need no tuning."""

from hornbeam._extras import needing_extras

with needing_extras("An estimator"):
    from hornbeam._auto.estimators import AutoClassifier, AutoRegressor

__all__ = ["AutoClassifier", "AutoRegressor"]
