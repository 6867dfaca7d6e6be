"""Fuzzing the readers of models, configurations and saved matrices."""
