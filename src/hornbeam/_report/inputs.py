"""From the arguments of `report` to a matrix."""

from typing import Any

from hornbeam._api.estimators.inputs import Rows, in_memory, split_qid, with_offset
from hornbeam._engine import HornbeamError, listed
from hornbeam._report.rows import why_unlabelled
from hornbeam._report.subject import Subject, Task
from hornbeam._tabular.labels import encode, read_labels
from hornbeam.core import DMatrix


def matrix_of(subject: Subject, X: Any, y: Any, weights: Any) -> DMatrix | None:
    X = None if X is None else subject.read(X)
    if X is None or isinstance(X, DMatrix):
        if y is not None or weights is not None:
            remedy = "pass X too" if X is None else "a DMatrix brings its own, so set them on it"
            raise HornbeamError(f"y and sample_weight go with the features in X: {remedy}.")
        if X is not None and subject.record.offset and not X.get_base_margin().size:
            raise HornbeamError(
                f"The model has the offset {listed(subject.record.offset)}. Give it to the DMatrix "
                "as base_margin, or pass a frame."
            )
        return X
    queries = None
    if subject.task is Task.RANKING and "qid" not in subject.features.names:
        X, queries = split_qid(X)
    labels = in_memory(y)
    classes = getattr(subject.given, "classes_", subject.record.classes)
    if y is not None and classes is not None:
        labels = encode(read_labels(labels, "y"), classes, "y")
    rows = with_offset(Rows(X), subject.record.offset)
    matrix = DMatrix(
        rows.data,
        labels,
        weight=weights,
        qid=queries,
        base_margin=rows.base_margin,
        missing=getattr(subject.given, "missing", subject.record.missing),
        nthread=subject.learner.params.nthread,
    )
    if y is not None and (reason := why_unlabelled(subject, matrix._dataset)):
        raise HornbeamError(f"y is not enough: {reason}")
    return matrix
