"""Tools for a collider analysis, around the classifier.

Weights may be negative, as event generators make them. A yield is always a sum of signed weights.
"""

from hornbeam._api.public import publish
from hornbeam.hep._kfold import KFoldClassifier
from hornbeam.hep._reweighter import Reweighter
from hornbeam.hep._score_bins import ScoreBins, score_bins
from hornbeam.hep._significance import asimov_significance

__all__ = ["KFoldClassifier", "Reweighter", "ScoreBins", "asimov_significance", "score_bins"]

publish(__name__, KFoldClassifier, Reweighter, ScoreBins)
