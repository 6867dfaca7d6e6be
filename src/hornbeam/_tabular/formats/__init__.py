"""Reading CSV, TSV, Parquet, ROOT and libsvm files as spreadsheets and databases save them.

DuckDB splits a file into cells, or uproot reads its branches. `column_types` then decides what each
column holds. Importing this package loads neither of those, nor pandas.
"""

from hornbeam._tabular.formats.chunks import map_chunks
from hornbeam._tabular.formats.column_types import ColumnType, TypedColumn
from hornbeam._tabular.formats.dialect import Dialect
from hornbeam._tabular.formats.folders import files_in, partition_keys, paths_in
from hornbeam._tabular.formats.libsvm import SparseTable
from hornbeam._tabular.formats.opening import open_table
from hornbeam._tabular.formats.table import NoRowsError, Table
from hornbeam._tabular.formats.writing import table_writer, tree_writer

__all__ = [
    "ColumnType",
    "Dialect",
    "NoRowsError",
    "SparseTable",
    "Table",
    "TypedColumn",
    "files_in",
    "map_chunks",
    "open_table",
    "partition_keys",
    "paths_in",
    "table_writer",
    "tree_writer",
]
