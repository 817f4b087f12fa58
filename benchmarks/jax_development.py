"""The fastest development that a user could write: JAX `jit` + `scan`, with a fixed polynomial."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def taylor8(a: Array) -> Array:
    """The degree-8 Taylor polynomial in three products (Bader, Blanes and Casas 2019)."""
    root, x3 = 177**0.5, 2 / 3
    identity = jnp.eye(a.shape[-1], dtype=a.dtype)
    a2 = a @ a
    a4 = a2 @ (x3 * (1 + root) / 88 * a + x3 * (1 + root) / 352 * a2)
    a8 = (x3 * a2 + a4) @ (
        (29 * root - 271) / (315 * x3) * identity
        + 11 * (root - 1) / (1260 * x3) * a
        + 11 * (root - 9) / (5040 * x3) * a2
        + (89 - root) / (5040 * x3 * x3) * a4
    )
    result: Array = identity + a + (857 - 58 * root) / 630 * a2 + a8
    return result


def exponential(steps: Array, generators: Array) -> Array:
    return taylor8(jnp.einsum("...d,dij->...ij", steps, generators))


def increments(paths: Array, mask: Array) -> Array:
    return (jnp.diff(paths, axis=1) * mask).swapaxes(0, 1)


def associative(paths: Array, generators: Array, mask: Array) -> Array:
    """The last state by a parallel scan, which suits a GPU."""
    factors = exponential(increments(paths, mask), generators)
    states: Array = jax.lax.associative_scan(jnp.matmul, factors)
    return states[-1]


def variants(sequence: bool) -> list[Callable[[Array, Array, Array], Array]]:
    """Functions of (paths, generators (d, m, m), mask of steps) that are each the faster somewhere.

    One takes all the exponentials before the scan, and the other each within it.
    """

    def scan(factor: Callable[[Array], Array], inputs: Array, generators: Array) -> Array:
        def step(z: Array, item: Array) -> tuple[Array, Any]:
            z = z @ factor(item)
            return z, z if sequence else None

        identity = jnp.eye(generators.shape[-1], dtype=generators.dtype)
        start = jnp.broadcast_to(identity, (inputs.shape[1], *identity.shape))
        last, states = jax.lax.scan(step, start, inputs)
        return jnp.concatenate([start[None], states]).swapaxes(0, 1) if sequence else last

    def before(paths: Array, generators: Array, mask: Array) -> Array:
        return scan(lambda e: e, exponential(increments(paths, mask), generators), generators)

    def within(paths: Array, generators: Array, mask: Array) -> Array:
        return scan(lambda dx: exponential(dx, generators), increments(paths, mask), generators)

    return [before, within]
