"""Estimators for raw tables that need no tuning."""

from hornbeam._auto.estimators import AutoClassifier, AutoRegressor

__all__ = ["AutoClassifier", "AutoRegressor"]

# Pickles name a class by its module, and only public modules are promised to stay.
AutoClassifier.__module__ = AutoRegressor.__module__ = __name__
