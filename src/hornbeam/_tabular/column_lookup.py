"""Finding a model's columns in a frame that spells their names otherwise, or has them in lists."""

from typing import Any

import narwhals.stable.v2 as nw

from hornbeam._tabular.cell_readers import is_null
from hornbeam._tabular.frames import Frame
from hornbeam._tabular.named_arrays import is_array
from hornbeam._tabular.schema import Schema


def with_columns_of(schema: Schema, frame: Frame) -> Frame:
    """The frame with the model's own names, and its elements such as `Jet_pt[1]` for lists."""
    if renamings := schema.renamings(frame.columns):
        frame = frame.rename(renamings)
    present, lists = set(frame.columns), set()
    for name in schema.needed:
        if name not in present and (cells := _cells(frame, name)) is not None:
            frame = frame.with_columns(nw.new_series(name, cells, backend=frame.implementation))
            lists.add(name.partition("[")[0])
    return frame.drop(lists & present) if lists else frame


def _cells(frame: Frame, name: str) -> list[Any] | None:
    """The cells of that column, or that element of each list in one, or else None."""
    from hornbeam._tabular.formats.table import ELEMENT

    if name in frame.columns:
        return frame.get_column(name).to_list()
    if not (element := ELEMENT.fullmatch(name)):
        return None
    lists, position = _cells(frame, element[1]), int(element[2])
    if lists is None or not all(is_array(each) or is_null(each) for each in lists):
        return None
    return [each[position] if is_array(each) and len(each) > position else None for each in lists]
