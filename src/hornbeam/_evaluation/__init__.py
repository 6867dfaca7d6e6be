"""Scoring a fitted model on labelled rows, for `evaluate` and the report. It draws nothing."""
