"""The analysis of Chen and He, "Higgs Boson Discovery with Boosted Trees" (2015).

Events are a pandas frame with the columns of the Higgs Boson Machine Learning Challenge.
"""

from hornbeam._api.public import publish
from hornbeam.higgs._events import load
from hornbeam.higgs._fetch import fetch
from hornbeam.higgs._layout import FEATURES
from hornbeam.higgs._physics import physics_features
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._scores import Score, ams, ams_curve, score, submission
from hornbeam.higgs._simulate import simulate
from hornbeam.higgs._training import cross_validate, predict, train
from hornbeam.higgs._transformer import PhysicsFeatures

__all__ = [
    "FEATURES",
    "PhysicsFeatures",
    "Recipe",
    "Score",
    "ams",
    "ams_curve",
    "cross_validate",
    "fetch",
    "load",
    "physics_features",
    "predict",
    "score",
    "simulate",
    "submission",
    "train",
]

publish(__name__, PhysicsFeatures, Recipe, Score)
