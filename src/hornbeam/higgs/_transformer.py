"""The physics features as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from hornbeam.higgs import _layout as layout
from hornbeam.higgs._layout import FEATURES
from hornbeam.higgs._physics import physics_features, physics_names


class PhysicsFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that adds `physics_features` to the challenge's 30.

    It puts NaN in place of -999. Other columns are dropped, so `Weight` and `Label` never reach
    the model.

    Args:
        families: `all`, or any of `subsets` (the paper's 138), `components`, `pairs`, `triples`.
        keep_original: Whether the output starts with the challenge's 30 features.

    Examples:
        >>> from hornbeam import higgs
        >>> higgs.PhysicsFeatures().fit_transform(higgs.simulate(100)).shape
        (100, 168)
    """

    def __init__(
        self, families: str | Sequence[str] = "subsets", *, keep_original: bool = True
    ) -> None:
        self.families = families
        self.keep_original = keep_original

    def fit(self, X: Any, y: Any = None) -> "PhysicsFeatures":
        """Check the parameters and the columns. There is nothing to learn.

        Args:
            X: A frame of events, or an array of the 30 features.
            y: Not used.

        Returns:
            The transformer itself.
        """
        self.transform(layout.as_frame(X).iloc[:1])
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Compute the features of each event. It needs no `fit` first.

        Args:
            X: A frame of events, or an array of the 30 features.

        Returns:
            A frame with the index of `X`, and the columns that `get_feature_names_out` names.
        """
        events = layout.as_frame(X)
        added = physics_features(events, self.families)
        if not self.keep_original:
            return added
        original = pd.DataFrame(layout.numbers(events, FEATURES), index=events.index)
        return pd.concat([original, added], axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Get the names of the output's columns.

        Args:
            input_features: Not used, since the output's names do not depend on the input's.

        Returns:
            An array of the names, in order.
        """
        original = FEATURES if self.keep_original else ()
        return np.array([*original, *physics_names(self.families)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = True
        return tags
