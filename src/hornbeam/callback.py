"""Objects that `train` and `cv` call around each round."""

from hornbeam._api.callbacks.base import TrainingCallback
from hornbeam._api.callbacks.checkpoint import TrainingCheckPoint
from hornbeam._api.callbacks.container import CallbackContainer
from hornbeam._api.callbacks.early_stopping import EarlyStopping
from hornbeam._api.callbacks.learning_rate import LearningRateScheduler
from hornbeam._api.callbacks.monitors import EvaluationMonitor, ProgressBar
from hornbeam._api.public import publish

__all__ = [
    "CallbackContainer",
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "ProgressBar",
    "TrainingCallback",
    "TrainingCheckPoint",
]

publish(__name__, *(globals()[name] for name in __all__))
