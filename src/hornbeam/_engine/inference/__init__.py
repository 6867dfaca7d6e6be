"""Prediction, contributions and input validation, from a model alone."""
