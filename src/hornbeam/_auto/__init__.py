"""The estimators that need no tuning. `recipe.py` runs the whole fit, step by step."""
