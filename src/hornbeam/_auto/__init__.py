"""The estimators that need no tuning. `recipe.py` tells the method from start to end."""
