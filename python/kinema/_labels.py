"""Converts class labels of any type to the text that the library compares."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kinema.errors import InvalidInput


def format_label(label: Any) -> str:
    """The label as text, which is empty for None, NaN, NaT, `pandas.NA` and a masked entry."""
    if isinstance(label, str):
        return label
    if label is np.ma.masked:
        return ""
    if hasattr(label, "as_py"):  # An Arrow scalar.
        label = label.as_py()
    elif hasattr(label, "item") and not isinstance(label, np.generic):  # A tensor or an array.
        try:
            label = label.item()
        except (RuntimeError, TypeError, ValueError):
            raise InvalidInput(
                f"a label must be one value, got an array of shape {tuple(label.shape)}"
            ) from None
    if isinstance(label, bytes):
        return label.decode(errors="surrogateescape")
    try:
        is_missing = label is None or bool(label != label)
    except TypeError:  # A comparison with pandas.NA has no truth value.
        is_missing = True
    return "" if is_missing else str(label)


def format_labels(labels: Iterable[object]) -> list[str]:
    """`format_label` of each."""
    if not isinstance(labels, Iterable):
        raise InvalidInput(f"labels must have one entry for each series, got {labels!r}")
    if getattr(labels, "ndim", 1) == 2:  # Iterating over a data frame gives its column names.
        labels = np.asanyarray(labels)
    return [format_label(label) for label in labels]
