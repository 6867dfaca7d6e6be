"""Reading CSV, TSV, Parquet and libsvm files as spreadsheets and databases save them.

DuckDB splits a file into cells. `column_types` then decides what each column holds. Importing this
package loads neither DuckDB nor pandas.
"""

from hornbeam._tabular.formats.chunks import files_in, map_chunks
from hornbeam._tabular.formats.column_types import ColumnType, TypedColumn
from hornbeam._tabular.formats.dialect import Dialect
from hornbeam._tabular.formats.libsvm import SparseTable
from hornbeam._tabular.formats.opening import open_table
from hornbeam._tabular.formats.table import Table
from hornbeam._tabular.formats.writing import table_writer

__all__ = [
    "ColumnType",
    "Dialect",
    "SparseTable",
    "Table",
    "TypedColumn",
    "files_in",
    "map_chunks",
    "open_table",
    "table_writer",
]
