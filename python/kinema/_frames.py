"""Converts data frames and Arrow tables to the tables that the library's reader takes."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from kinema._formats import describe_missing_library
from kinema._formats.panels import convert_index
from kinema._formats.protocol import TICKS_PER_SECOND, Block, Table, name_components

# Converting each column takes longer than copying a frame of fewer rows.
_SHORT_FRAME_ROWS = 5000


def _is_pandas_frame(source: object) -> bool:
    return isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _is_arrow_table(source: object) -> bool:
    """Whether this exports a table through Arrow's PyCapsule interface, as polars frames do."""
    source_type = type(source)
    return hasattr(source_type, "__arrow_c_stream__") and hasattr(source_type, "schema")


def is_frame(source: object) -> bool:
    """Whether this is a pandas or polars frame, or an Arrow table. It imports none of them."""
    return _is_pandas_frame(source) or _is_arrow_table(source)


def _is_informative(index: Any) -> bool:
    """Whether the index is more than a row number."""
    return bool(index.nlevels > 1 or index.name is not None or index.dtype.kind in "mMf")


def is_table(source: Any) -> bool:
    """Whether this is a frame with column names, non-numeric columns or an informative index."""
    if isinstance(source, np.ndarray):  # The most common argument.
        return False
    if not _is_pandas_frame(source):
        return _is_arrow_table(source)
    return (
        any(isinstance(label, str | tuple) for label in source.columns)
        or any(dtype.kind not in "biuf" for dtype in source.dtypes)
        or _is_informative(source.index)
    )


def _format_name(label: object) -> str:
    if isinstance(label, tuple):
        return ".".join(str(part) for part in label if part != "")
    return str(label).strip()


def _convert_objects(name: str, column: Any) -> Block:
    cells = column.values
    # `pandas.read_parquet` gives an array for each cell of a list column.
    has_arrays = (
        len(cells) > 0 and isinstance(cells[0], np.ndarray) and cells[0].dtype.kind in "biuf"
    )
    if has_arrays and len({np.shape(cell) for cell in cells}) == 1:
        values = np.stack(cells).reshape(len(cells), -1)
        return Block(name_components(name, values.shape[1]), values)
    try:
        codes, dictionary = column.factorize()
    except TypeError:  # The cells are not hashable.
        codes, dictionary = column.map(str).factorize()
    return Block([name], codes, "strings", list(map(str, dictionary.tolist())))


def _convert_column(name: str, column: Any) -> Block:
    """Convert a series or an index."""
    kind = column.dtype.kind
    if kind in "mM":
        dtype = f"{kind}8[{getattr(column.dtype, 'unit', 'ns')}]"
        timestamps = column.to_numpy(None if isinstance(column.dtype, np.dtype) else dtype)
        unit = np.datetime_data(timestamps.dtype)[0]
        return Block([name], timestamps.view(np.int64), TICKS_PER_SECOND[unit])
    if kind not in "biuf":
        return _convert_objects(name, column)
    cells = column.values
    if not isinstance(cells, np.ndarray):  # A nullable type.
        is_float = kind == "f" or column.hasnans
        cells = column.to_numpy(float, na_value=np.nan) if is_float else np.asarray(cells)
    return Block.from_numbers([name], cells)


def _convert_pandas_frame(frame: Any) -> Iterator[Block]:
    """Convert the columns and then the index, which is last so that their indices are unchanged."""
    names = [_format_name(label) for label in frame.columns.tolist()]
    if len(frame) < _SHORT_FRAME_ROWS and all(dtype == np.float64 for dtype in frame.dtypes.values):
        yield Block(names, frame.to_numpy())
    else:
        yield from map(_convert_column, names, (column for _, column in frame.items()))
    if _is_informative(index := frame.index):
        levels = [
            _convert_column("" if level.name is None else _format_name(level.name), level)
            for level in map(index.get_level_values, range(index.nlevels))
        ]
        yield from convert_index(levels, names)


def _convert_polars_floats(frame: Any) -> Block | None:
    """Return a polars frame as one block, if it is short and has only floats."""
    polars: Any = sys.modules.get("polars")
    if (
        polars is None
        or not isinstance(frame, polars.DataFrame)
        or frame.height >= _SHORT_FRAME_ROWS
    ):
        return None
    is_float = set(map(type, frame.dtypes)) == {polars.Float64}
    has_index = any(name.startswith("__index_level_") or not name for name in frame.columns)
    return Block(frame.columns, frame.to_numpy()) if is_float and not has_index else None


def convert_frame(frame: Any, source_name: str) -> Table:
    if _is_pandas_frame(frame):
        return Table(source_name, "data frame", list(_convert_pandas_frame(frame)))
    if block := _convert_polars_floats(frame):
        return Table(source_name, "data frame", [block])
    try:
        import pyarrow

        from kinema._formats.arrow import convert_arrow_table
    except ModuleNotFoundError as error:
        raise describe_missing_library(error, source_name) from error
    if not isinstance(frame, pyarrow.Table):
        frame = pyarrow.RecordBatchReader.from_stream(frame).read_all()
    return Table(source_name, "data frame", convert_arrow_table(frame, source_name))
