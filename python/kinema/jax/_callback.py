"""Calls a function on NumPy arrays from a JAX computation, with `vmap` as a batch."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, ShapeDtypeStruct
from jax.experimental.buffer_callback import buffer_callback
from numpy.typing import NDArray

from kinema import _kinema

Arrays = Sequence[NDArray[Any] | None]
HostFunction = Callable[..., Sequence[NDArray[Any]]]


def _write_results(outputs: Sequence[NDArray[Any]], compute: Callable[[], Any]) -> None:
    """The library writes straight to the outputs where its results have their shapes."""
    results = _kinema.call_with_outputs(list(outputs), compute)
    if all(map(operator.is_, outputs, results)):
        return
    # A result may lie in another's output, so all are copied before any is written.
    pairs = zip(outputs, results, strict=True)
    for output, result in [(output, np.array(x)) for output, x in pairs if x is not output]:
        output[...] = result


def _merge_map_dims(array: NDArray[Any], map_shape: tuple[int, ...]) -> NDArray[Any]:
    """From (*map_shape, n, ...), where any mapped size may be 1, to (mapped items * n, ...)."""
    size, *rest = array.shape[len(map_shape) :]
    if array.shape[: len(map_shape)] != map_shape:
        array = np.broadcast_to(array, (*map_shape, size, *rest))
    return array.reshape(math.prod(map_shape) * size, *rest)


def _run_mapped(
    function: HostFunction,
    is_shared: Sequence[bool],
    can_merge: bool,
    map_shape: tuple[int, ...],
    outputs: Sequence[NDArray[Any]],
    arguments: Arrays,
) -> None:
    """Every array has the mapped dimensions first, of size 1 where it is not mapped."""
    rank, item_count = len(map_shape), math.prod(map_shape)
    shared = [x for x, flag in zip(arguments, is_shared, strict=True) if flag and x is not None]
    if item_count > 0 and can_merge and all(x.shape[:rank] == (1,) * rank for x in shared):
        merged = [
            None if x is None else x[(0,) * rank] if flag else _merge_map_dims(x, map_shape)
            for x, flag in zip(arguments, is_shared, strict=True)
        ]
        targets = [_merge_map_dims(x, map_shape) for x in outputs]
        _write_results(targets, partial(function, item_count, *merged))
        return
    expanded = [
        None if x is None else np.broadcast_to(x, (*map_shape, *x.shape[rank:])) for x in arguments
    ]
    for index in np.ndindex(map_shape):
        items = [None if x is None else x[index] for x in expanded]
        _write_results([x[index] for x in outputs], partial(function, 1, *items))


def call_on_host(
    function: HostFunction,
    result_types: Sequence[ShapeDtypeStruct],
    arguments: Sequence[Array | None],
    is_shared: Sequence[bool],
    can_merge: bool = True,
) -> Sequence[Array]:
    """`function(item_count, *arguments)` on NumPy arrays.

    Under `vmap`, if `can_merge` is set and no shared argument is mapped, there is one call: the
    other arguments and the results are those of `item_count` items, concatenated. Otherwise there
    is a call for each item.
    """
    first_rank = result_types[0].ndim

    def fill_buffers(_context: Any, buffers: Any, *values: Any) -> None:
        outputs = [np.asarray(buffer) for buffer in buffers]
        arrays = [None if x is None else np.asarray(x) for x in values]
        if map_shape := outputs[0].shape[: outputs[0].ndim - first_rank]:
            _run_mapped(function, is_shared, can_merge, map_shape, outputs, arrays)
        else:
            _write_results(outputs, partial(function, 1, *arrays))

    ranks = [None if x is None else x.ndim for x in arguments]

    def compute_arrays(*values: Any) -> Any:
        pairs = zip(values, ranks, strict=True)
        map_shape = np.broadcast_shapes(*(x.shape[: x.ndim - n] for x, n in pairs if n is not None))
        outputs = [np.empty(map_shape + x.shape, x.dtype) for x in result_types]
        fill_buffers(None, outputs, *values)
        return outputs

    # On the CPU the kernels use XLA's own buffers. Another device's arrays go through the host.
    results: Sequence[Array] = jax.lax.platform_dependent(
        *arguments,
        cpu=buffer_callback(fill_buffers, list(result_types), vmap_method="expand_dims"),
        default=partial(
            jax.pure_callback, compute_arrays, list(result_types), vmap_method="expand_dims"
        ),
    )
    return results
