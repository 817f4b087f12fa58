"""`kinema.jax` under `jit`, in float32: forward, with gradients and with per-sample gradients."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from plain.paths import pysiglib

# isort: split
import jax
import jax.numpy as jnp
import jax_development
from pysiglib import jax_api

import kinema.jax
from cases import Case, Draw
from cases.paths import agree, development_inputs, draw_scan_inputs, signature_inputs

Function = Callable[..., Any]


def compile_call(function: Function, arrays: Sequence[Any]) -> Callable[[], Any]:
    compiled, inputs = jax.jit(function), [jnp.asarray(array, "float32") for array in arrays]
    return lambda: jax.block_until_ready(compiled(*inputs))


def differentiate(function: Function) -> Function:
    """The gradients of a loss with respect to all the arguments, as a tuple."""
    return lambda *arrays: jax.grad(lambda inputs: jnp.sin(function(*inputs)).sum())(arrays)


def make_passes(
    name: str, shape: str, arrays: Sequence[Any], functions: Sequence[Function], peer: str
) -> Iterator[Case]:
    ours, theirs = (compile_call(function, arrays) for function in functions)
    yield Case(name, shape, ours, theirs, peer, "JAX", agree)
    ours, theirs = (compile_call(differentiate(function), arrays) for function in functions)
    case = partial(Case, check=lambda first, second: agree(first[0], second[0]))
    yield case(f"{name}, with gradient", shape, ours, theirs, peer, "JAX")


def develop_in_scan(paths: Any, generators: Any) -> Any:
    develop = jax_development.variants(sequence=False)[0]
    return jax.vmap(develop, (None, 0, None), 1)(paths, generators, jnp.ones(()))


def scan_polynomials(elements: Any, inputs: Any) -> Any:
    def step(state: Any, terms: Any) -> tuple[Any, Any]:
        state = (terms[0] * state[..., None, :]).sum(-1) + terms[1]
        return state, state

    terms = jax_development.taylor8(elements).swapaxes(0, 1), inputs.swapaxes(0, 1)
    return jax.lax.scan(step, jnp.zeros_like(inputs[:, 0]), terms)[1].swapaxes(0, 1)


def cases(draw: Draw) -> Iterator[Case]:
    paths, generators, _, shape = development_inputs(draw, "so")
    shape, arrays = shape.replace("float64", "float32"), [paths, generators]
    functions: list[Function] = [partial(kinema.jax.develop, group="so"), develop_in_scan]
    yield from make_passes("develop", shape, arrays, functions, "JAX `scan`")
    ours, theirs = (
        compile_call(jax.vmap(differentiate(function), (0, None)), [paths[:, None], generators])
        for function in functions
    )
    case = partial(Case, check=lambda first, second: agree(first[0], second[0]))
    yield case("develop, per-sample gradients", shape, ours, theirs, "JAX `scan`", "JAX")

    *arrays, shape = draw_scan_inputs(draw)
    functions = [kinema.jax.scan_exponentials, scan_polynomials]
    yield from make_passes("scan_exponentials", shape, arrays, functions, "JAX `scan`")

    paths, depth, shape = signature_inputs(draw)
    shape = shape.replace("float64", "float32")
    pysiglib.prepare_log_sig(paths.shape[-1], depth, method=2, device="cpu")
    for name, peer in (
        ("signature", partial(jax_api.sig, degree=depth)),
        ("log_signature", partial(jax_api.log_sig, degree=depth, method=2)),
    ):
        functions = [partial(getattr(kinema.jax, name), depth=depth), peer]
        yield from make_passes(name, shape, [paths], functions, "pysiglib")
