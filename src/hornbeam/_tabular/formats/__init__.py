"""Reading CSV, TSV, Parquet and libsvm files as people really save them."""

from hornbeam._tabular.formats.cells import missing_number
from hornbeam._tabular.formats.chunks import files_in, map_pieces
from hornbeam._tabular.formats.delimited import Dialect
from hornbeam._tabular.formats.header import listed
from hornbeam._tabular.formats.libsvm import SparseTable
from hornbeam._tabular.formats.opening import open_table
from hornbeam._tabular.formats.table import Table
from hornbeam._tabular.formats.writing import table_writer

__all__ = [
    "Dialect",
    "SparseTable",
    "Table",
    "files_in",
    "listed",
    "map_pieces",
    "missing_number",
    "open_table",
    "table_writer",
]
