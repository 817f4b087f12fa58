"""The development acting on a vector."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from kinema import _kinema
from kinema.jax._arguments import as_lengths, as_real, choose_dtype, restore_half_precision
from kinema.jax._native import register_operator
from kinema.scan import broadcast_scan_arguments

_scan = register_operator(
    {"elements": 4, "inputs": 3, "initial_state": 2, "lengths": 0},
    _kinema.scan_exponentials,
    _kinema.scan_exponentials_backward,
    gradient_count=3,
    keeps_result=True,
)


def scan_exponentials(
    elements: ArrayLike,
    inputs: ArrayLike | None = None,
    initial_state: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
) -> Array:
    """`kinema.scan_exponentials`, differentiable in the elements, the inputs and the initial state.

    It works in float64 if any argument is, and otherwise in float32.
    """
    elements = as_real(elements, "elements")
    inputs = None if inputs is None else as_real(inputs, "inputs")
    state = None if initial_state is None else as_real(initial_state, "initial_state")
    dtype = choose_dtype(*(x for x in (elements, inputs, state) if x is not None))
    arrays = broadcast_scan_arguments(jnp, 0, elements, inputs, state)
    states = _scan(*(x.astype(dtype) for x in arrays), as_lengths(lengths))
    return restore_half_precision(states, elements)
