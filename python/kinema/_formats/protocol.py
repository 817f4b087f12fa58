"""The requests and replies of `kinema::Decoder`, which include/kinema/io/decoder.hpp specifies."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinema.errors import InvalidInput

Message = list[Any]
"""Objects with contiguous buffers."""

TICKS_PER_SECOND = {"s": "1", "ms": "1e3", "us": "1e6", "ns": "1e9"}
MAX_DECODED_BYTES = 8 * 10**9
MAX_FIELD_WIDTH = 1000
"""A field with more numbers in each row is an image or an embedding, and is not read."""

_NUMBER_TYPE = np.dtype(np.float64)
_INTEGER_TYPE = np.dtype(np.int64)
_ID_NAME = re.compile(r"(demo|episode|traj|trajectory|trial)(_id|_idx|_index)?")
_TIME_NAME = re.compile(r"(.*[/.])?(t|tout|ts|times?|(time_?)?stamps?)(_[mun]?s)?", re.IGNORECASE)


def is_time_name(name: str) -> bool:
    """Whether to decode a field as a candidate for time. The C++ reader makes the choice."""
    return _TIME_NAME.fullmatch(name) is not None


def check_decoded_size(byte_count: int, source_name: str) -> None:
    if byte_count > MAX_DECODED_BYTES:
        raise InvalidInput(f"{source_name} expands to more than the limit of 8 GB")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _encode_terminated(texts: Sequence[str]) -> bytes:
    text = "\0".join([*texts, ""])
    if text.count("\0") > len(texts):
        return _encode_terminated([text.replace("\0", " ") for text in texts])
    return text.encode("utf-8", "surrogateescape")


def format_names(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if names[12:] else "")


def name_components(field: str, components: Sequence[object] | int) -> list[str]:
    """Return `field.x`, `field.y`, or `field.0`, `field.1` for a count."""
    suffixes = range(components) if isinstance(components, int) else components
    return [f"{field}.{suffix}" for suffix in suffixes]


class Block(NamedTuple):
    """Columns of one type, with cells of shape (row,) or (row, column)."""

    names: Sequence[str]
    cells: Any
    type: str = "numbers"  # Or "integers", "strings", or a value of TICKS_PER_SECOND.
    dictionary: Sequence[str] = ()  # For strings, whose cells are indices, or -1 if missing.
    unit: str = ""
    is_index: bool = False

    @classmethod
    def from_numbers(cls, names: Sequence[str], cells: Any) -> "Block":
        """Keep integers exact where they fit in 64 bits, since they may be timestamps."""
        kind = cells.dtype.kind
        is_exact = kind in "bi" or (kind == "u" and cells.max(initial=0) < 2**63)
        return cls(names, cells, "integers" if is_exact else "numbers")


class Table(NamedTuple):
    """The C++ `Frame`."""

    source_name: str
    format: str
    blocks: Sequence[Block]
    rate: float | None = None

    def to_message(self) -> Message:
        rate = repr(float(self.rate)) if self.rate else ""
        message: Message = [b"frame", encode(self.source_name), encode(self.format), encode(rate)]
        for names, cells, cell_type, dictionary, unit, is_index in self.blocks:
            dtype = _NUMBER_TYPE if cell_type == "numbers" else _INTEGER_TYPE
            if cell_type == "numbers" and cells.flags.c_contiguous:
                cell_type = "rows"
            cells = np.ascontiguousarray(cells if cell_type == "rows" else cells.T, dtype)
            message += (
                cell_type.encode(),
                _encode_terminated(names),
                encode(unit) if unit else b"",
                b"index" if is_index else b"",
                cells if cells.flags.aligned else cells.copy(),
                _encode_terminated(dictionary) if dictionary else b"",
            )
        return message


class Content(NamedTuple):
    """The bytes of a file that the C++ library reads. An empty `format` keeps its description."""

    source_name: str
    format: str
    data: Any

    def to_message(self) -> Message:
        return [b"content", *map(encode, self[:2]), self.data]


class Note(NamedTuple):
    """What a decoder inferred or left out."""

    text: str
    is_warning: bool = False

    def to_message(self) -> Message:
        return [b"warning" if self.is_warning else b"note", encode(self.text)]


Reply = Table | Content | Note


@dataclass(frozen=True)
class Request:
    """A file to decode, and the options that decide which of its fields are needed."""

    source_name: str
    path: Path
    format: str
    topics: list[str]
    value_columns: list[str]
    key_columns: list[str]
    option_template: str

    @classmethod
    def parse(cls, fields: Sequence[str], option_template: str) -> "Request":
        path, format, *lists = fields
        topics, value_columns, key_columns = (
            [item.strip() for item in text.split(",") if item.strip()] for text in lists
        )
        return cls(path, Path(path), format, topics, value_columns, key_columns, option_template)

    def spell(self, option: str) -> str:
        """Return `--topic` for the command line, and `topic=` for Python."""
        return self.option_template.format(option)

    def select_fields(self, fields: Sequence[str], defaults: Collection[str]) -> list[str]:
        """Return a superset of the fields that the options select, with `defaults` first.

        A pattern that starts like no field, such as an index, needs them all.
        """
        matches = [_match_prefix(pattern, fields) for pattern in self.value_columns]
        selected = set(defaults if not matches else fields if not all(matches) else ())
        selected.update(*matches, *(_match_prefix(key, fields) for key in self.key_columns))
        selected.update(filter(is_time_name, fields), filter(_ID_NAME.fullmatch, fields))
        return sorted(filter(selected.__contains__, fields), key=lambda name: name not in defaults)

    def note_unread_fields(self, fields: Sequence[str], read: Collection[str]) -> Iterator[Note]:
        if not self.value_columns and (unread := [name for name in fields if name not in read]):
            yield Note(f"Fields left out (see {self.spell('columns')}): {format_names(unread)}")


def _match_prefix(pattern: str, fields: Sequence[str]) -> list[str]:
    prefix = re.split(r"[*?\[]", pattern.lower())[0]
    return [
        name
        for name in fields
        if name.lower().startswith(prefix) or prefix.startswith(name.lower())
    ]
