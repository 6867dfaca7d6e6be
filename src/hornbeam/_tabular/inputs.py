"""From a user's table to model input: read on its own, or as a model's schema says.

A frame or records can be read straight into a model's columns. A `DMatrix` was read before any
model was known, so `conform` takes its columns through the same steps afterwards.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam._engine import (
    KINDS_KEY,
    Dataset,
    Dense,
    Features,
    HornbeamError,
    Model,
    as_scipy,
    category_codes,
    is_matrix,
    on_host,
    read_columns,
    read_features,
    read_margins,
    warn,
)
from hornbeam._extras import needing_extras
from hornbeam._tabular import gpu_frames
from hornbeam._tabular.columns import TEMPORAL, Column, ColumnData
from hornbeam._tabular.named_arrays import as_pandas, is_named_arrays
from hornbeam._tabular.records import RecordTable, records_in
from hornbeam._tabular.schema import RECORD_KEY, Schema

if TYPE_CHECKING:
    from hornbeam._tabular.frames import Frame

_MOST_DAYS = 3_000_000  # From 1970 to past the year 9999.
_DIAGNOSED_ROWS = 2048  # Of a frame on a GPU.


def frame_of(data: Any, schema: Schema | None = None) -> "Frame | None":
    """`data` as a frame, if it is one or is arrays by name. Arrays need no Narwhals.

    With a `schema`, it has those of that model's columns that can be found, and may lack others.
    """
    if is_named_arrays(data):
        data = as_pandas(data, schema.needed if schema else ())
    if is_matrix(data) or isinstance(data, Mapping):
        return None
    with needing_extras("Reading a data frame"):
        from hornbeam._tabular import column_lookup, frames

    if not frames.is_frame(data):
        return None
    frame = frames.as_frame(data)
    return column_lookup.with_columns_of(schema, frame) if schema else frame


def read_input(data: Any, missing: float | None, *, copy: bool, diagnose: bool = True) -> Features:
    """Read any array or frame, with no model. The arguments are those of `read_features`."""
    is_numeric = gpu_frames.is_gpu_frame(data) and gpu_frames.holds_numbers(data)
    if is_numeric and not data.isna().all().any():  # An empty column is of no kind yet.
        head = read_input(
            data.head(_DIAGNOSED_ROWS).to_pandas(), missing, copy=False, diagnose=diagnose
        )
        return gpu_frames.read_numbers(data, missing)._replace(collapsing=head.collapsing)
    frame = frame_of(data)
    if frame is None:
        return read_features(data, missing, copy=copy, diagnose=diagnose)
    from hornbeam._tabular.frames import read_column, warn_of_misread_text

    def columns() -> Iterator[ColumnData]:
        for series in map(frame.get_column, frame.columns):
            column = read_column(series)
            if diagnose:
                warn_of_misread_text(series, column)
            yield column

    return _as_table(columns(), frame.shape, missing, diagnose)


def read_for_model(
    data: Any,
    model: Model,
    missing: float | None,
    base_margin: Any,
    by_name: bool,
    nthread: int,
    schema: Schema | None = None,
) -> Dataset:
    """Read rows to score. Of a frame or of records, only the model's columns and offsets are read.

    `schema` takes the place of the model's own.
    """
    if is_named_arrays(data):
        schema = schema or Schema.of(model)
        data = as_pandas(data, schema.needed if by_name else ())
    if gpu_frames.is_gpu_frame(data):
        schema = schema or Schema.of(model)
        if (numbers := _numbers_for(schema, data, by_name)) is not None:
            dataset = Dataset(gpu_frames.read_numbers(numbers, missing), nthread)
            _warn_of_marker(schema, dataset)
            return _with_margin(dataset, base_margin)
    if (records := records_in(data)) is not None:
        schema = schema or Schema.of(model)
        table = RecordTable(records, schema)
        has_offset = base_margin is None or any(map(table.has, schema.offset))
        features, offset = schema.names, schema.offset if has_offset else []
        names, rows, column = features, len(records), table.read
    elif (frame := frame_of(data)) is not None:
        from hornbeam._tabular.column_lookup import with_columns_of
        from hornbeam._tabular.frames import read_column

        schema = schema or Schema.of(model)
        if getattr(data, "ndim", None) == 1 and schema.has_names and len(schema.columns) > 1:
            raise HornbeamError(
                f"The model has {len(schema.columns):,} columns, but this is a series. For one "
                "row, pass a dict or a frame, such as row.to_dict() or X.iloc[[0]]."
            )
        own = with_columns_of(schema, frame) if by_name else frame

        def column(name: str) -> ColumnData:
            return read_column(own.get_column(name))

        features, offset = _select(schema, own.columns, by_name)
        names, rows = features or own.columns, len(own)
    else:
        matrix = read_features(data, missing, copy=False, diagnose=False)
        return _with_margin(Dataset(matrix, nthread), base_margin)
    columns = _converted(schema, map(column, names), missing) if features else map(column, names)
    dataset = Dataset(_as_table(columns, (rows, len(names)), missing, diagnose=False), nthread)
    base_margin = read_offset(schema, list(map(column, offset)), base_margin)
    if features:
        _warn_of_marker(schema, dataset)
    return _with_margin(dataset, base_margin)


def _numbers_for(schema: Schema, frame: Any, by_name: bool) -> Any:
    """The model's columns of a frame on a GPU, or None unless both have only plain numbers."""
    position = {name: index for index, name in enumerate(gpu_frames.names_of(frame))}
    features, _ = _select(schema, list(position), by_name)
    if schema.offset or any(column.kind != "number" for column in schema.columns):
        return None
    own = frame.iloc[:, [position[name] for name in features]]
    return own if gpu_frames.holds_numbers(own) else None


def _with_margin(dataset: Dataset, base_margin: Any) -> Dataset:
    if base_margin is not None:
        dataset.set_field("base_margin", base_margin)
    return dataset


def conform(
    dataset: Dataset, model: Model, by_name: bool = True, training: bool = False
) -> Dataset:
    """The dataset with the model's columns, in its order and of its kinds.

    Columns that do not fit are left for the engine's validation to name. In `training`, that goes
    for extra ones and another order too: a new column there is meant to be learned from.
    """
    if model.num_features is None or not (dataset.names or dataset.types):
        return dataset

    def compute() -> tuple[Dataset | None, object]:
        schema = Schema.of(model)
        conformed = conform_to(dataset, schema, by_name, training)
        if conformed.names == schema.names:
            _warn_of_marker(schema, conformed)
        # The dataset must not hold itself. The categories are held so that their id stays theirs.
        return None if conformed is dataset else conformed, model.categories

    notes = model.notes.get(KINDS_KEY), model.notes.get(RECORD_KEY)
    key: Any = by_name, model.feature_names, model.feature_types, id(model.categories), notes
    return dataset.derived(f"conformed, {training=}", compute, key)[0] or dataset


def conform_to(dataset: Dataset, schema: Schema, by_name: bool, training: bool) -> Dataset:
    """`conform` for any schema, with nothing cached."""
    names = dataset.names or [f"f{feature}" for feature in range(dataset.width)]
    features, offset = _select(schema, names, by_name and dataset.names is not None)
    if not features or (training and features != [name for name in names if name not in offset]):
        return dataset
    position = {name: feature for feature, name in enumerate(names)}
    kept = [position[name] for name in features]
    own, types = Schema.of_dataset(dataset).columns, dataset.types or ["q"] * dataset.width
    fits = all(
        types[feature] == "q" or column.accepts(own[feature])
        for feature, column in zip(kept, schema.columns, strict=True)
    )
    if fits and features == names:
        return dataset
    matrix = dataset.require_values("Matching these columns to the model's")

    def column(feature: int) -> ColumnData:
        if isinstance(matrix, Dense):
            values = matrix.values[:, feature]
        else:
            values = as_scipy(matrix)[:, [feature]].toarray().ravel()
        given = own[feature]
        return ColumnData(
            given.name, given.kind, types[feature], values, given.categories, given.ordered
        )

    if isinstance(matrix, Dense):
        columns = _converted(schema, map(column, kept), None)
        table = _as_table(columns, (dataset.rows, len(kept)), None, diagnose=False)
    else:  # It has neither text nor dates.
        table = read_features(as_scipy(matrix)[:, kept], None, copy=False, diagnose=False)
        table = table._replace(types=[types[feature] for feature in kept])
    conformed = Dataset(table, dataset.nthread)
    conformed.names = features if dataset.names else None
    conformed.types = conformed.types if dataset.types else None
    conformed.fields = dict(dataset.fields)
    if "feature_weights" in dataset.fields:
        conformed.fields["feature_weights"] = dataset.fields["feature_weights"][kept]
    if offset:
        offsets = [column(position[name]) for name in offset]
        conformed.set_field("base_margin", read_offset(schema, offsets, dataset.base_margin))
    return conformed


def read_offset(schema: Schema, columns: Sequence[ColumnData], base_margin: Any) -> Any:
    """The base margins: those of a table's offset columns, if it has any, or else those given."""
    if not columns:
        return base_margin
    if base_margin is not None:
        raise HornbeamError(
            f"Give the {schema.offset_role} as a column of X or as base_margin, not as both."
        )
    offsets = []
    for column in columns:
        what = f"The {schema.offset_role} column {column.name!r}"
        try:
            values = Column(column.name).convert(column).values
        except HornbeamError:
            raise HornbeamError(f"{what} must hold numbers.") from None
        offsets.append(read_margins(values, what, len(values)))
    return schema.base_margins(np.hstack(offsets))


def _select(schema: Schema, names: list[str], by_name: bool) -> tuple[list[str], list[str]]:
    """Which of a table's columns are the model's features, and which its offsets.

    There are no features where the table does not hold them all.
    """
    present = set(names)
    offset = schema.offset if present.issuperset(schema.offset) else []
    if by_name and schema.has_names:
        features = schema.names if present.issuperset(schema.names) else []
    else:
        features = [name for name in names if name not in offset]
    return features if len(features) == len(schema.columns) else [], offset


def _converted(
    schema: Schema, columns: Iterable[ColumnData], missing: float | None
) -> Iterator[ColumnData]:
    """Each of a table's columns as the schema's column in its place."""
    for column, data in zip(schema.columns, columns, strict=True):
        if data.feature_type == "q":  # It came from no frame, and so holds the model's own numbers.
            yield data
            continue
        if data.kind == "number" and not column.accepts(data):
            if column.categories is None or missing not in category_codes(column.categories):
                data = data.without(missing)
            # XGBoost takes a model's dates only as days, and so did release 0.1.
            if column.kind in TEMPORAL and not (np.abs(data.values) > _MOST_DAYS).any():
                origin = " from 1970-01-01" if column.kind == "date" else ""
                warn(
                    f"Column {data.name!r} holds {column.kind}s in the model, but numbers here, "
                    f"which are taken as days{origin}."
                )
                data = data._replace(kind=column.kind)
        yield schema.convert(column, data)


def _as_table(
    columns: Iterable[ColumnData], shape: tuple[int, int], missing: float | None, diagnose: bool
) -> Features:
    """The columns side by side in float32. They come one at a time, to bound the memory."""
    names, types, categories, kinds = [], [], {}, {}

    def values() -> Iterator[tuple[str, Any, bool]]:
        for feature, column in enumerate(columns):
            names.append(column.name)
            types.append(column.feature_type)
            if column.categories is not None:
                categories[feature] = column.categories
            if column.kind not in ("number", "category"):
                kinds[feature] = str(column.kind)
            elif column.ordered:
                kinds[feature] = "ordered"
            # The marker is a number, and so is no code of a category and no day.
            yield column.name, column.values, column.kind == "number"

    table = read_columns(values(), shape, missing, diagnose)
    return table._replace(names=names, types=types, categories=categories, kinds=kinds)


def _warn_of_marker(schema: Schema, dataset: Dataset) -> None:
    """Warn if the data holds training's `missing` value, which a `Booster` does not apply."""
    if schema.missing is None or not isinstance(dataset.features, Dense):
        return
    is_marked = (on_host(dataset.features.values) == np.float32(schema.missing)).any(axis=0)
    for feature in np.flatnonzero(is_marked):
        if schema.columns[feature].kind == "number":
            warn(
                f"Column {dataset.label_of(feature)} holds {schema.missing:g}, which meant a "
                f"missing value in training, but is a number here. Pass missing={schema.missing:g}."
            )
            return
