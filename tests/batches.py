"""Tables in batches."""

from itertools import pairwise

import hornbeam


class Batches(hornbeam.DataIter):
    def __init__(self, tables, **options):
        super().__init__(**options)
        self.tables, self.left = tables, iter(())

    def reset(self):
        self.left = iter(self.tables)

    def next(self, input_data):
        table = next(self.left, None)
        if table:
            input_data(data=table.values, **table.info)
        return table is not None


def cut(table, *ends):
    """The rows up to each of `ends`, and then the rest."""
    return [table.rows(slice(*run)) for run in pairwise([0, *ends, table.values.shape[0]])]


def own_categories(table):
    """With only the categories that its rows have, as a file read by itself would."""
    frame = table.values.copy()
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].astype(object).astype("category")
    return table.changed(values=frame)
