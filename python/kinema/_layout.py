"""Tells (time, dimension) arrays from the (channel, time) arrays of aeon and sktime."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinema._arrays import Floats, as_array
from kinema.errors import InvalidInput

_MAX_INSPECTED_ARRAYS = 32
_MIN_TRANSPOSED_WIDTH = 8


def _compute_mean_step(arrays: Sequence[Floats], axis: int) -> float:
    with np.errstate(all="ignore"):
        steps = np.concatenate([np.abs(np.diff(array, axis=axis)).ravel() for array in arrays])
        steps = steps[np.isfinite(steps)]
        return float(steps.mean()) if steps.size else np.nan


def _is_likely_channels_first(arrays: Sequence[Floats], dimension: int | None) -> bool:
    row_counts, widths = zip(*(array.shape for array in arrays), strict=True)
    if len(set(row_counts)) > 1 or 0 in row_counts + widths:
        return False
    if dimension is not None:
        return row_counts[0] == dimension and set(widths) != {dimension}
    if len(set(widths)) > 1:
        return bool(max(widths) > row_counts[0])
    if widths[0] < _MIN_TRANSPOSED_WIDTH or widths[0] <= row_counts[0]:
        return False
    # More dimensions than samples are plausible only if the values are clearly smoother in time.
    is_smooth_in_time = 2 * _compute_mean_step(arrays, 0) < _compute_mean_step(arrays, 1)
    return widths[0] >= 10 * row_counts[0] or not is_smooth_in_time


def check_layout(arrays: Sequence[Any], name: str, dimension: int | None) -> None:
    """Refuse arrays that look like (channel, time). `dimension` is the model's, if there is one."""
    stride = len(arrays) // _MAX_INSPECTED_ARRAYS + 1
    converted = [as_array(array, np.float64, f"each of {name}") for array in arrays[::stride]]
    matrices = [array for array in converted if array.ndim == 2]
    if matrices and _is_likely_channels_first(matrices, dimension):
        if dimension is None:
            alternative = ", or channels_first=False if they are (time, dimension)"
        else:
            alternative = f", since the model has {dimension} dimensions"
        error = InvalidInput(
            f"the arrays in {name}, such as one of shape {matrices[0].shape}, look like "
            f"(channel, time); pass channels_first=True to read them so{alternative}"
        )
        error.options = ("channels_first",)
        raise error
