"""The events that a command trains on, and those that it scores."""

from dataclasses import asdict, dataclass

import pandas as pd

from hornbeam._engine import warn
from hornbeam._tabular.formats import Dialect
from hornbeam.core import HornbeamError
from hornbeam.higgs import _layout as layout
from hornbeam.higgs._events import load, select
from hornbeam.higgs._layout import TEST_EVENTS, TOY, TRAINING_EVENTS, Floats
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._training import FOLDS, Callbacks, cross_validate, predict, train


@dataclass(frozen=True)
class Study:
    """The training events, and any test events.

    Labelled test events are scored if there are any, and otherwise the training events are,
    out of fold.
    """

    training: pd.DataFrame
    test: pd.DataFrame | None

    @classmethod
    def read(cls, data: str, test_file: str | None, dialect: Dialect) -> "Study":
        """Read the files. The CERN file has test events too, unless `test_file` replaces them."""
        training, test = load(data, **asdict(dialect)), None
        if "Label" not in training:
            raise HornbeamError(
                f"'{data}' has no column 'Weight', 'Label' to train on. Is it the test file?"
            )
        if "KaggleSet" in training:
            training, test = select(training, "training"), select(training, "test")
            if training.empty:
                raise HornbeamError(f"'{data}' holds no training events: KaggleSet is never t.")
        if test_file is not None:
            test = load(test_file, **asdict(dialect))
            if "KaggleSet" in test and (test := select(test, "test")).empty:
                raise HornbeamError(
                    f"'{test_file}' holds no test events: KaggleSet is never b or v."
                )
        study = cls(training, None if test is None or test.empty else test)
        study._check()
        return study

    def _check(self) -> None:
        layout.labels_and_weights(self.scored)
        if self.test is None:
            return
        identity = ["EventId", "PRI_tau_pt", "PRI_lep_pt"]
        if seen := len(self.training[identity].merge(self.test[identity])):
            warn(f"{seen:,} test event(s) are also training events, and will score too well.")

    @property
    def is_cross_validated(self) -> bool:
        return self.test is None or "Label" not in self.test

    @property
    def is_toy(self) -> bool:
        sets = (self.training, self.test)
        return any(events is not None and TOY in events and events[TOY].any() for events in sets)

    @property
    def scored(self) -> pd.DataFrame:
        return self.training if self.is_cross_validated else self.test

    @property
    def fits(self) -> int:
        """How many models `predictions` trains."""
        return FOLDS if self.is_cross_validated else 1

    def predictions(self, recipe: Recipe, callbacks: Callbacks) -> Floats:
        """A prediction for each of the `scored` events, by a model that never saw it."""
        if self.is_cross_validated:
            return cross_validate(self.training, recipe, callbacks=callbacks, renormalise=False)[1]
        return predict(train(self.training, recipe, callbacks=callbacks), self.test)

    def describe(self) -> str:
        training = f"{len(self.training):,} {'toy ' if self.is_toy else ''}events"
        if self.is_cross_validated:
            return f"Out-of-fold scores on {training}, in {FOLDS} folds."
        return f"Trained on {training}, and scored on {len(self.scored):,} test events."

    def caveat(self, renormalise: bool | None = None) -> str | None:
        """Why the AMS cannot be set beside the paper's, unless it can."""
        count = len(self.training)
        if self.is_toy:
            cause = "these are toy events"
        elif renormalise is False:
            cause = "the weights were not rescaled to the full sums"
        elif count < TRAINING_EVENTS:
            cause = f"these events are {100 * count / TRAINING_EVENTS:.3g}% of the training set"
        elif count > TRAINING_EVENTS:
            cause = f"the paper trained on {TRAINING_EVENTS:,} events"
        elif self.is_cross_validated or len(self.scored) != TEST_EVENTS:
            cause = f"the paper scored the {TEST_EVENTS:,} test events"
        else:
            return None
        return f"The AMS is not comparable with the paper's: {cause}."
