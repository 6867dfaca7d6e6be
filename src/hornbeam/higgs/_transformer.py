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
    """Adds `physics_features` to the challenge's 30, with NaN in place of -999.

    Other columns are dropped, so `Weight` and `Label` never reach the model.

    Args:
        families: As for `physics_features`.
        keep_original: Whether the output starts with the challenge's 30 features.
    """

    def __init__(
        self, families: str | Sequence[str] = "subsets", *, keep_original: bool = True
    ) -> None:
        self.families = families
        self.keep_original = keep_original

    def fit(self, X: Any, y: Any = None) -> "PhysicsFeatures":
        """Check the parameters and the columns. There is nothing to learn."""
        self.transform(layout.as_frame(X).iloc[:1])
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        events = layout.as_frame(X)
        added = physics_features(events, self.families)
        if not self.keep_original:
            return added
        original = pd.DataFrame(layout.numbers(events, FEATURES), index=events.index)
        return pd.concat([original, added], axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The output's names, which do not depend on the input's."""
        original = FEATURES if self.keep_original else ()
        return np.array([*original, *physics_names(self.families)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = True
        return tags
