"""The development acting on a vector: a linear recurrence with matrix exponentials."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinema import _kinema
from kinema._arrays import as_array
from kinema.errors import InvalidInput


def broadcast_scan_arguments(
    namespace: ModuleType, zero: Any, elements: Any, inputs: Any, initial_state: Any
) -> tuple[Any, Any, Any]:
    """The arguments with one batch shape, and `zero` for None. `namespace` is their library."""
    shape = tuple(elements.shape)
    if len(shape) < 4 or shape[-1] != shape[-2]:
        raise InvalidInput(f"elements must be (..., time, channel, m, m), but have shape {shape}")
    if inputs is None and initial_state is None:
        raise InvalidInput("give inputs or initial_state: without either, every state is 0")
    arguments = {
        "elements": (elements, shape[-4:]),
        "inputs": (inputs, shape[-4:-1]),
        "initial_state": (initial_state, shape[-3:-1]),
    }
    batch_shape = shape[:-4]
    for name, (array, core) in arguments.items():
        if array is None:
            continue
        if tuple(array.shape[-len(core) :]) != core:
            raise InvalidInput(
                f"for elements of shape {shape}, the last dimensions of {name} must be {core}, "
                f"but it has shape {tuple(array.shape)}"
            )
        try:
            batch_shape = tuple(namespace.broadcast_shapes(batch_shape, array.shape[: -len(core)]))
        except (ValueError, RuntimeError):
            raise InvalidInput(
                f"{name} of shape {tuple(array.shape)} does not broadcast with the batch shape "
                f"{batch_shape}"
            ) from None
    elements, inputs, initial_state = (
        namespace.broadcast_to(zero if array is None else array, (*batch_shape, *core))
        for array, core in arguments.values()
    )
    return elements, inputs, initial_state


def scan_exponentials(
    elements: ArrayLike,
    inputs: ArrayLike | None = None,
    initial_state: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
) -> NDArray[Any]:
    """Solve hₜ = exp(Aₜ) hₜ₋₁ + bₜ for each channel. Batch dimensions broadcast.

    Args:
        elements: A, as real matrices (..., time, channel, m, m). A diagonal entry of -inf resets
            that coordinate of the state.
        inputs: b, as (..., time, channel, m). The default is 0.
        initial_state: The state before the first step, (..., channel, m). The default is 0.
        lengths: The steps in each padded sequence. The padding is never read.

    Returns:
        The state after each step, (..., time, channel, m). Past a sequence's end, its last state is
        repeated. It is in single precision if every argument is.

    Raises:
        Overflow: If a finite step's result leaves the range of floating point.
    """
    arguments = {"elements": elements, "inputs": inputs, "initial_state": initial_state}
    given = {name: x for name, x in arguments.items() if x is not None or name == "elements"}
    is_single = all(getattr(x, "dtype", None) in ("float16", "float32") for x in given.values())
    dtype = np.float32 if is_single else np.float64
    arrays = {name: as_array(x, dtype, name) for name, x in given.items()}  # type: ignore[arg-type]
    broadcast = broadcast_scan_arguments(np, dtype(0), *map(arrays.get, arguments))
    return _kinema.scan_exponentials(*broadcast, lengths)
