"""The scikit-learn estimators, which `hornbeam.sklearn` makes public."""
