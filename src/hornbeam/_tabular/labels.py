"""Class labels of any type, and their numbers in the model."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._engine import HornbeamError, listed, normalised, to_host
from hornbeam._tabular.spellings import category_aliases, whole_number_in

Labels = NDArray[Any]


def read_labels(y: Any, what: str) -> Labels:
    """One label a row, or for a multi-label target a row of 0s and 1s."""
    import pandas as pd

    if np.ma.isMaskedArray(y) and np.ma.is_masked(y):
        raise HornbeamError(f"{what} has masked labels. Leave those rows out.")
    # NumPy would turn the NaN or the 1 in a list of text into text.
    labels = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(to_host(y, what))
    if labels.ndim not in (1, 2):
        raise HornbeamError(f"{what} must have a label for each row, not the shape {labels.shape}.")
    missing = pd.isna(labels)
    if missing.any():
        row = np.argwhere(missing)[0, 0]
        raise HornbeamError(f"{what} has a missing label (NaN or None) in row {row:,}.")
    if labels.shape[1:] > (1,) and not ((labels == 0) | (labels == 1)).all():
        raise HornbeamError(
            f"{what} has {labels.shape[1]} columns, so it is a multi-label target and must hold "
            "only 0 and 1. Fit a classifier for each column that has other classes."
        )
    labels = labels.astype(labels.dtype.newbyteorder("="), copy=False)
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


def distinct_labels(labels: Labels) -> Labels:
    """Enough of some rows' labels to tell their classes: of a multi-label target, the first row."""
    import pandas as pd

    return labels[:1] if labels.ndim == 2 else np.asarray(pd.unique(labels))


def join_labels(parts: list[Labels]) -> Labels:
    """The labels of several runs of rows. An empty run may have any type."""
    return np.concatenate([labels for labels in parts if len(labels)] or parts)


def classes_of(labels: Labels) -> Labels:
    """The distinct labels in order, at least two. Any that equal 0, 1, 2... become integers."""
    import pandas as pd

    if labels.ndim == 2:
        return np.arange(2)
    classes: Labels = pd.unique(labels)
    if classes.dtype == object and all(isinstance(each, Real | np.bool_) for each in classes):
        classes = np.array(classes.tolist())
    try:
        classes = np.sort(classes)
    except TypeError:
        kinds = sorted({type(each).__name__ for each in classes})
        raise HornbeamError(
            f"The class labels cannot be put in order. Their types are {kinds}: make them all "
            "text, or all numbers."
        ) from None
    if classes.dtype.kind in "fc":
        odd = classes[~np.isfinite(classes) | (classes != classes.real.round())]
        if odd.size:
            raise HornbeamError(
                f"Class labels cannot be continuous or infinite, but y holds {odd[0]}. "
                "Use a regressor to predict a number."
            )
    if are_numbered(classes, max(len(classes), 2)):
        return np.arange(max(len(classes), 2))
    if len(classes) == 1:
        raise HornbeamError(f"y has only one class, '{classes[0]}', but a classifier needs two.")
    return classes


def are_numbered(classes: Labels, count: int) -> bool:
    """Whether these are among the numbers that a model of `count` classes uses itself."""
    is_numeric = classes.dtype.kind in "biuf" or not classes.size
    return is_numeric and bool(np.isin(classes, np.arange(count)).all())


def encode(labels: Labels, classes: Labels, what: str) -> Labels:
    """Each label's position in `classes`. A multi-label target stays as it is.

    A label that is no class is taken for the one that it spells, as `"1"` does 1.
    """
    import pandas as pd

    if labels.ndim == 2:
        return labels
    rows, distinct = pd.factorize(labels)
    numbers = {label: number for number, label in enumerate(classes)}
    names = class_names(classes)
    aliases = category_aliases(names, None)
    for label, name in zip(distinct, class_names(np.asarray(distinct)), strict=True):
        if label not in numbers:
            text = normalised(name)
            if classes.dtype.kind in "biuf":
                text = whole_number_in(text) or text
            alias = aliases.get(name) or aliases.get(text)
            if alias is None:
                raise HornbeamError(
                    f"{what} has the label {name!r}, which is not among the classes of training: "
                    f"{listed(names)}."
                )
            numbers[label] = names.index(alias)
    encoded: Labels = np.array([numbers[label] for label in distinct], np.float32)[rows]
    return encoded


def class_names(classes: Labels) -> list[str]:
    """Labels of any type that an estimator takes, as a file would spell them."""
    if classes.dtype.kind == "f":
        return [str(each + 0.0).removesuffix(".0") for each in classes.tolist()]  # -0.0 is "0".
    return [
        each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in classes
    ]
