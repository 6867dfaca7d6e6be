"""Reading CSV, TSV, Parquet and libsvm files as people really save them."""

from hornbeam._tables.cells import missing_number
from hornbeam._tables.delimited import Dialect
from hornbeam._tables.header import listed
from hornbeam._tables.libsvm import SparseTable
from hornbeam._tables.opening import open_table
from hornbeam._tables.pieces import files_in, map_pieces
from hornbeam._tables.table import Table
from hornbeam._tables.writing import table_writer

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
