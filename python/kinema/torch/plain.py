"""The transforms in plain PyTorch operations.

They run on any device and have derivatives of every order, but are many times slower on a CPU.
Overflow raises on the CPU. On a device or under a tracer it gives a non-finite result.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kinema import _kinema, signatures
from kinema.development import develop as develop_arrays
from kinema.torch._arguments import (
    Lengths,
    as_lengths,
    as_real,
    check_lengths,
    check_overflow,
    check_paths,
    compute_increments,
    disable_autocast,
    promote_development_inputs,
    promote_factors,
    restore_half_precision,
    set_nan,
)
from kinema.torch._exponential import exponentiate as exponentiate


def project(generators: Tensor, group: str) -> Tensor:
    """The orthogonal projection of matrices (..., m, m) onto the group's algebra."""
    a, m, group = generators, generators.shape[-1], group.lower()
    identity = torch.eye(m, dtype=a.dtype, device=a.device)
    last = identity[-1]
    if group in ("so", "u", "su"):
        a = (a - a.mH) / 2
    if group in ("su", "sl"):
        a = a - a.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None] * identity
    if group == "sp":
        form = identity.roll(m // 2, 1).triu() - identity.roll(m // 2, 1).tril()
        a = (a + form @ a.mT @ form) / 2
    if group == "hyperbolic":
        signs = 1 - 2 * last
        a = (a - signs[:, None] * a.mT * signs) / 2
    if group == "se":
        a = (1 - last)[:, None] * (last * a + (1 - last) * (a - a.mT) / 2)
    return a


def _product(factors: Tensor) -> Tensor:
    """Along the first axis, as a tree."""
    while len(factors) > 1:
        pairs, remainder = factors.split([len(factors) // 2 * 2, len(factors) % 2])
        left, right = pairs.unflatten(0, (len(pairs) // 2, 2)).unbind(1)
        factors = torch.cat([left @ right, remainder])
    return factors[0]


def _running_products(factors: Tensor) -> Tensor:
    """Along the first axis, in twice the work of `_product`."""
    if len(factors) == 1:
        return factors
    odd = _running_products(factors[0:-1:2] @ factors[1::2])
    even = torch.cat([factors[:1], odd[: (len(factors) - 1) // 2] @ factors[2::2]])
    woven = torch.stack([even[: len(odd)], odd], dim=1).flatten(0, 1)
    return torch.cat([woven, even[len(odd) :]])


def develop(
    paths: Tensor,
    generators: Tensor,
    group: str = "gl",
    lengths: Lengths = None,
    sequence: bool = False,
    *,
    increments: bool = False,
) -> Tensor:
    """`kinema.torch.develop` by `exponentiate` and a tree of products."""
    promoted, matrices = promote_development_inputs(paths, generators, group, increments)
    if not torch.compiler.is_compiling():
        check_paths(paths, increments)
        # An empty batch lets the library check the shapes and the group.
        zeros = np.zeros(matrices.shape, complex if matrices.is_complex() else float)
        develop_arrays(np.empty((0, *paths.shape[-2:])), zeros, group, increments=increments)
    with disable_autocast(paths):
        # A first step of zero gives the sequence its identity.
        steps = _from_origin(compute_increments(promoted, lengths, increments)).movedim(-2, 0)
        is_finite = steps.isfinite().all(-1, keepdim=True)
        steps = torch.where(is_finite, steps, 0).to(matrices.dtype)
        factors = exponentiate(torch.einsum("...d,cdij->...cij", steps, project(matrices, group)))
        is_finite = is_finite[..., None, None]
        states = _running_products(factors) if sequence else _product(factors)
        is_finite = (~is_finite).cumsum(0) == 0 if sequence else is_finite.all(0)
        check_overflow(states, is_finite & matrices.isfinite().all(), f"{group} development")
        states = set_nan(states, is_finite)
    return restore_half_precision(states.movedim(0, -4) if sequence else states, generators)


def _outer(left: Tensor, right: Tensor) -> Tensor:
    return (left[..., :, None] * right[..., None, :]).flatten(-2)


def _levels(terms: Tensor, dimension: int, depth: int) -> list[Tensor]:
    return list(terms.split([dimension**level for level in range(1, depth + 1)], -1))


def _add_product(sums: list[Tensor], a: list[Tensor], b: list[Tensor]) -> list[Tensor]:
    """sums + a ⊗ b, for lists of levels from 1."""
    return [sum((_outer(a[i], b[k - i - 1]) for i in range(k)), x) for k, x in enumerate(sums)]


def chen_product(first: Tensor, second: Tensor, dimension: int, depth: int) -> Tensor:
    """`kinema.torch.chen_product`."""
    first, second = promote_factors(first, second)
    levels = (_levels(x, dimension, depth) for x in (first + second, first, second))
    return torch.cat(_add_product(*levels), -1)


def signature(paths: Tensor, depth: int, lengths: Lengths = None, sequence: bool = False) -> Tensor:
    """`kinema.torch.signature` by Horner's scheme, with running sums over time.

    It holds the levels below the top for every step.
    """
    paths = as_real(paths, "paths")
    check_paths(paths)
    if not torch.compiler.is_compiling():
        signatures.signature_size(paths.shape[-1], depth)
    with disable_autocast(paths):
        steps = compute_increments(paths, lengths)
        is_finite = steps.isfinite().all(-1, keepdim=True)
        steps = torch.where(is_finite, steps, 0)
        before: list[Tensor] = []  # Each level, at the start of each step.
        levels = []
        for level in range(1, depth + 1):
            partial = torch.ones_like(steps[..., :1])
            for done, terms in enumerate(before):
                partial = terms + _outer(partial, steps / (level - done))
            if sequence or level < depth:
                running = _from_origin(_outer(partial, steps).cumsum(-2))
                before.append(running[..., :-1, :])
            levels.append(running if sequence else (partial.mT @ steps).flatten(-2))
        result = torch.cat(levels, -1)
        is_finite = _from_origin((~is_finite).cumsum(-2)) == 0 if sequence else is_finite.all(-2)
        check_overflow(result, is_finite, "signature")
        return set_nan(result, is_finite)


@lru_cache(maxsize=16)
def _get_basis_matrix(list_entries: Any, dimension: int, depth: int) -> tuple[NDArray[Any], ...]:
    """A sparse matrix of the Lyndon basis: its entries' coordinates, terms and weights."""
    entries = np.array(list_entries(dimension, depth))
    return entries[:, 0].astype(int), entries[:, 1].astype(int), entries[:, 2]


def _apply_sparse(values: Tensor, row_count: int, *entries: NDArray[Any]) -> Tensor:
    """Multiplies the last axis by the matrix whose `entries` are rows, columns and weights."""
    rows, columns, weights = map(torch.as_tensor, entries)
    products = values[..., columns] * weights.to(values)
    zeros = values.new_zeros((*values.shape[:-1], row_count))
    return zeros.index_add(-1, rows.to(values.device), products)


def _sum_series(x: Tensor, dimension: int, coefficients: list[float]) -> Tensor:
    """c₁x + c₂x² + ... in the tensor algebra, by Horner's scheme, up to as many levels."""
    is_finite = x.isfinite().all(-1, keepdim=True)
    levels = _levels(torch.where(is_finite, x, 0), dimension, len(coefficients))
    series: list[Tensor] = []
    for coefficient in reversed(coefficients):
        terms = [coefficient * level for level in levels[: len(series) + 1]]
        series = _add_product(terms, levels, series)
    return set_nan(torch.cat(series, -1), is_finite)


def _widen(values: Tensor) -> Tensor:
    """The series and the change of basis cancel many digits."""
    return values if values.is_mps else values.double()


def log_signature(
    paths: Tensor, depth: int, lengths: Lengths = None, sequence: bool = False
) -> Tensor:
    """`kinema.torch.log_signature` by the series of log(1 + x)."""
    paths = as_real(paths, "paths")
    x, dimension = signature(_widen(paths), depth, lengths, sequence), paths.shape[-1]
    element = _sum_series(x, dimension, [(-1) ** k / (k + 1) for k in range(depth)])
    entries = _get_basis_matrix(_kinema.compute_lyndon_projection, dimension, depth)
    size = signatures.log_signature_size(dimension, depth)
    result = _apply_sparse(element, size, *entries).to(paths.dtype)
    check_overflow(result, x[..., :1].isfinite(), "log-signature")
    return result


def exponentiate_log_signature(log_signatures: Tensor, dimension: int, depth: int) -> Tensor:
    """`kinema.torch.exponentiate_log_signature` by the series of exp(x) - 1."""
    values = as_real(log_signatures, "log_signatures")
    if not torch.compiler.is_compiling():
        # An empty batch lets the library check the shape.
        signatures.exponentiate_log_signature(np.empty((0, *values.shape[-1:])), dimension, depth)
    coordinates, terms, weights = _get_basis_matrix(
        _kinema.compute_lyndon_expansion, dimension, depth
    )
    size = signatures.signature_size(dimension, depth)
    x = _apply_sparse(_widen(values), size, terms, coordinates, weights)
    coefficients = [1 / math.factorial(k + 1) for k in range(depth)]
    result = _sum_series(x, dimension, coefficients).to(values.dtype)
    check_overflow(result, values.isfinite().all(-1, keepdim=True), "signature")
    return result


def _from_origin(paths: Tensor) -> Tensor:
    return torch.nn.functional.pad(paths, (0, 0, 1, 0))


def augment(
    paths: Tensor,
    lengths: Lengths = None,
    *,
    running_sum: bool = False,
    lead_lag: bool = False,
    time: bool = False,
    base_point: bool = False,
) -> Tensor:
    """`kinema.torch.augment`."""
    paths, lengths = as_real(paths, "paths"), as_lengths(lengths)
    check_paths(paths)
    samples = paths.shape[-2]
    rows = torch.arange(samples, device=paths.device)[:, None].expand(*paths.shape[:-1], 1)
    if lengths is not None:
        check_lengths(paths, lengths)
        rows = rows.minimum(lengths.to(rows)[..., None, None] - 1)
        paths = paths.gather(-2, rows.expand_as(paths))
    times = rows.to(paths.dtype) / rows[..., -1:, :].clamp(min=1)
    if running_sum:
        areas = times.diff(dim=-2) * (paths[..., 1:, :] + paths[..., :-1, :]) / 2
        paths = _from_origin(areas.cumsum(-2))
    if lead_lag:
        halves = torch.arange(2 * samples - 1, device=paths.device)
        lead, lag = (halves + 1) // 2, halves // 2
        paths = torch.cat([paths[..., lead, :], paths[..., lag, :]], -1)
        times = (times[..., lead, :] + times[..., lag, :]) / 2
    if time:
        paths = torch.cat([times, paths], -1)
    return _from_origin(paths) if base_point else paths
