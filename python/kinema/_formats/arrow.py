"""Converts Arrow tables, and so Parquet files and polars frames, to columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from kinema._formats.panels import convert_index
from kinema._formats.protocol import MAX_FIELD_WIDTH, TICKS_PER_SECOND, Block, name_components
from kinema.errors import InvalidInput

_MISSING_DATE = np.iinfo(np.int64).min
# By Arrow's type id.
_NUMPY_TYPES = {
    pa.from_numpy_dtype(dtype).id: dtype
    for dtype in map(np.dtype, ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"))
}
_ROW_NUMBER_INDEX = re.compile(rb'\{"index_columns": \[(\]|\{"kind": "range")')


def _is_list(type: Any) -> bool:
    return bool(types.is_list(type) or types.is_large_list(type) or types.is_fixed_size_list(type))


def _is_number(type: Any) -> bool:
    while _is_list(type):
        type = type.value_type
    return type.id in _NUMPY_TYPES or bool(types.is_boolean(type))


def is_number_list(type: Any) -> bool:
    return _is_list(type) and _is_number(type)


def _to_numpy(array: Any) -> Any:
    """Return numbers, with NaN for null. Unlike `array.to_numpy`, this does not import pandas."""
    if (dtype := _NUMPY_TYPES.get(array.type.id)) is None:  # Booleans are bits.
        return _to_numpy(array.cast(pa.int8()))
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    cells = np.frombuffer(data or b"", dtype, rows.stop)[rows]
    if array.null_count == 0:
        return cells
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
    return np.where(is_valid, cells, np.nan)


def _stack_lists(array: Any, description: str) -> Any:
    """Return the numbers as (row, component). A null or empty list is a row of NaN."""
    if not _is_list(array.type):
        return _to_numpy(array)[:, None]
    if array.null_count > 0:
        lengths = np.nan_to_num(_to_numpy(array.value_lengths())).astype(int)
        values = array.flatten()
    elif types.is_fixed_size_list(array.type):
        size = array.type.list_size
        values = array.values[array.offset * size :][: len(array) * size]
        lengths = np.broadcast_to(size, len(array))
    else:
        offsets = _to_numpy(array.offsets)
        lengths, values = np.diff(offsets), array.values[offsets[0] : offsets[-1]]
    items = _stack_lists(values, description)
    length = int(lengths.max(initial=0))
    width = length * items.shape[1]
    if len(items) == length * len(array):
        return items.reshape(len(array), width)
    if (is_short := (lengths > 0) & (lengths < length)).any():
        row = is_short.argmax()
        raise InvalidInput(f"{description} has lists of {lengths[row]} and of {length} numbers")
    cells = np.full((len(array), width), np.nan)
    cells[lengths > 0] = items.reshape(-1, width)
    return cells


def _convert_times(name: str, array: Any) -> Block:
    if types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    ticks = array.view(pa.int64() if array.type.byte_width == 8 else pa.int32()).cast(pa.int64())
    cells = _to_numpy(ticks.fill_null(_MISSING_DATE) if ticks.null_count else ticks)
    return Block([name], cells, TICKS_PER_SECOND[array.type.unit])


def _convert_strings(name: str, array: Any) -> Block:
    encoded = array if types.is_dictionary(array.type) else array.dictionary_encode()
    codes = np.nan_to_num(_to_numpy(encoded.indices), nan=-1)
    return Block([name], codes, "strings", list(map(str, encoded.dictionary.to_pylist())))


def _convert_column(
    name: str, array: Any, source_name: str, components: Sequence[str] = ()
) -> Iterator[Block]:
    array = getattr(array, "storage", array)  # An extension type, such as a tensor.
    type = array.type
    if type.id in _NUMPY_TYPES or types.is_boolean(type):
        yield Block.from_numbers([name], _to_numpy(array))
    elif types.is_struct(type):
        for field, child in zip(type, array.flatten(), strict=True):
            yield from _convert_column(f"{name}.{field.name}", child, source_name)
    elif types.is_decimal(type):
        yield Block([name], _to_numpy(array.cast(pa.float64())))
    elif types.is_temporal(type):
        yield _convert_times(name, array)
    elif types.is_dictionary(type) or str(type) in ("string", "large_string", "string_view"):
        yield _convert_strings(name, array)
    elif (
        is_number_list(type)
        and (cells := _stack_lists(array, f"{source_name}: column {name}")).shape[1]
        <= MAX_FIELD_WIDTH
    ):
        width = cells.shape[1]
        names = name_components(name, components if len(components) == width else width)
        yield Block.from_numbers([name] if width == 1 and len(components) != 1 else names, cells)
    else:  # The reader reports it as text that is left out.
        yield Block([name], np.zeros(len(array), np.int64), "strings", [str(type)])


def _check_joint_order(name: str, array: Any, source_name: str) -> None:
    """In a log of JointState messages, the order of the lists may change between rows."""
    is_joint_list = name in ("name", "names", "joint_names") and _is_list(array.type)
    if is_joint_list and len({tuple(names) for names in array.to_pylist() if names}) > 1:
        raise InvalidInput(
            f"{source_name}: column {name} lists different joints in different rows, so the "
            "other lists have no fixed order; give each joint its own column"
        )


def _find_index_names(schema: Any) -> list[Any]:
    """Return the columns of a pandas index. Most tables have none, and the metadata is long."""
    metadata = (schema.metadata or {}).get(b"pandas")
    if metadata is None or _ROW_NUMBER_INDEX.match(metadata):
        return []
    return list(schema.pandas_metadata.get("index_columns", []))


def convert_arrow_table(
    table: Any, source_name: str, components: Mapping[str, Sequence[str]] | None = None
) -> list[Block]:
    """Convert each column. Lists become a column for each item, named by `components` if given."""
    column_names, index_names = table.column_names, _find_index_names(table.schema)
    blocks: list[Block] = []
    levels: list[Block] = []
    for name, column in zip(column_names, table.columns, strict=True):
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        _check_joint_order(name, array, source_name)
        label = "" if name.startswith("__index_level_") else name
        converted = _convert_column(label, array, source_name, (components or {}).get(name, ()))
        (levels if name in index_names or not label else blocks).extend(converted)
    return blocks + convert_index(levels, column_names)
