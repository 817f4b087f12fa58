"""The recurrence hₜ = exp(Aₜ) hₜ₋₁ + bₜ, with given or input-driven coefficients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kinema import _kinema
from kinema.errors import InvalidInput
from kinema.scan import broadcast_scan_arguments
from kinema.torch import cuda, plain
from kinema.torch._arguments import (
    Lengths,
    as_lengths,
    check_overflow,
    choose_dtype,
    compute_increments,
    disable_autocast,
    require_tensor,
    restore_half_precision,
    set_nan,
)
from kinema.torch._batching import flatten_batch
from kinema.torch._native import register_operator


def promote_real_tensors(**tensors: Tensor | None) -> list[Any]:
    """The tensors in the type that they are computed in. They must be real, and on one device."""
    first_name, first = next(iter(tensors.items()))
    given = []
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        require_tensor(tensor, name)
        if tensor.is_complex():
            raise InvalidInput(f"{name} must be real, and is complex")
        if first is not None and tensor.device != first.device:
            raise InvalidInput(f"{name} is on {tensor.device}, but {first_name} on {first.device}")
        given.append(tensor)
    dtype = choose_dtype(*given)
    return [x if x is None or x.dtype == dtype else x.to(dtype) for x in tensors.values()]


def clear_padding(values: Tensor, lengths: Tensor | None) -> Tensor:
    """`values`, (batch, time, ...), with zeros from each length on."""
    return compute_increments(values.flatten(2), lengths, increments=True).reshape(values.shape)


def _scan_affine_maps(matrices: Tensor, offsets: Tensor) -> Tensor:
    """The states of h ↦ Mₜh + bₜ from h = 0, along axis 1, in logarithmic depth."""
    if offsets.shape[1] <= 1:
        return offsets
    first, second = slice(0, -1, 2), slice(1, None, 2)
    odd = _scan_affine_maps(
        matrices[:, second] @ matrices[:, first],
        matrices[:, second] @ offsets[:, first] + offsets[:, second],
    )
    later = matrices[:, 2::2] @ odd[:, : (offsets.shape[1] - 1) // 2] + offsets[:, 2::2]
    even, pair_count = torch.cat([offsets[:, :1], later], 1), odd.shape[1]
    interleaved = torch.stack([even[:, :pair_count], odd], 2).flatten(1, 2)
    return torch.cat([interleaved, even[:, pair_count:]], 1)


def _scan_plain(
    elements: Tensor, inputs: Tensor, initial_state: Tensor, lengths: Tensor | None
) -> Tensor:
    with disable_autocast(elements):
        elements, inputs = clear_padding(elements, lengths), clear_padding(inputs, lengths)
        # As in the kernels, a diagonal entry this low, or -inf, clears its row and column.
        is_kept = ~(elements.diagonal(0, -2, -1) < -64 / torch.finfo(elements.dtype).eps)
        is_kept = is_kept[..., None] & is_kept[..., None, :]
        is_finite = (elements.isfinite() | (elements.isneginf() & ~is_kept)).all(-1)
        is_finite = (is_finite & inputs.isfinite()).all(-1, keepdim=True)
        matrices = plain.exponentiate(torch.where(is_finite[..., None] & is_kept, elements, 0))
        matrices = matrices * is_kept
        offsets = torch.where(is_finite, inputs, 0)[..., None]
        first = offsets[:, :1] + matrices[:, :1] @ initial_state[:, None, ..., None]
        states = _scan_affine_maps(matrices, torch.cat([first, offsets[:, 1:]], 1))[..., 0]
        is_finite = (~is_finite).cumsum(1) == 0
        is_finite_start = initial_state.isfinite().all(-1, keepdim=True)[:, None]
        check_overflow(states, is_finite & is_finite_start, "state")
        return set_nan(states, is_finite)


_scan = register_operator(
    "scan_exponentials",
    "Tensor elements, Tensor inputs, Tensor initial_state, Tensor? lengths",
    "",
    _kinema.scan_exponentials,
    _kinema.scan_exponentials_backward,
    lambda elements, inputs, *_: inputs.new_empty(inputs.shape),
    keeps_result=True,
    on_gpu=(cuda.scan_forward, cuda.scan_backward),
    core_dims=(4, 3, 2, 0),
    plain=_scan_plain,
)


def _scan_on_device(elements: Tensor, *arguments: Any) -> Tensor:
    """Selects the kernels or the plain operations. The tensors have one batch dimension."""
    has_kernels = elements.is_cpu or elements.is_meta or cuda.supports_matrices(elements)
    return (_scan if has_kernels else _scan_plain)(elements, *arguments)


def scan_exponentials(
    elements: Tensor,
    inputs: Tensor | None = None,
    initial_state: Tensor | None = None,
    lengths: Lengths = None,
) -> Tensor:
    """`kinema.scan_exponentials`, differentiable in the elements, the inputs and the initial state.

    It works in float64 if any argument is, and otherwise in float32, under autocast too.

    Args:
        elements: A, as real matrices (..., time, channel, m, m). A diagonal entry of -inf resets
            that coordinate of the state.
        inputs: b, as (..., time, channel, m). The default is 0.
        initial_state: The state before the first step, (..., channel, m). The default is 0.
        lengths: The steps in each padded sequence.

    Returns:
        hₜ = exp(Aₜ) hₜ₋₁ + bₜ for each step, (..., time, channel, m).
    """
    require_tensor(elements, "elements")
    promoted = promote_real_tensors(elements=elements, inputs=inputs, initial_state=initial_state)
    zero = elements.new_zeros((), dtype=promoted[0].dtype)
    arguments = (*broadcast_scan_arguments(torch, zero, *promoted), as_lengths(lengths))
    names = ("elements", "inputs", "initial_state", "lengths")
    batch_shape, flattened = flatten_batch(names, (4, 3, 2, 0), arguments)
    states = _scan_on_device(*flattened)
    source = elements if states.dtype == torch.float32 else states
    return restore_half_precision(states.reshape((*batch_shape, *states.shape[1:])), source)


def _solve_by_scan(
    scan: Callable[..., Tensor],
    inputs: Tensor,
    initial_state: Tensor,
    generators: Tensor,
    input_weights: Tensor,
    lengths: Tensor | None,
    group: str,
    bias: bool,
) -> Tensor:
    """Forms every step's coefficients with PyTorch's matrix product, and passes them to `scan`."""
    inputs = clear_padding(inputs, lengths)
    is_finite = inputs.isfinite().all(-1, keepdim=True)
    inputs = torch.nn.functional.pad(torch.where(is_finite, inputs, 0), (0, int(bias)), value=1)
    with disable_autocast(inputs):
        elements = torch.tensordot(inputs, plain.project(generators, group), ([2], [1]))
        offsets = torch.tensordot(inputs, input_weights, ([2], [1]))
    states = scan(elements, offsets, initial_state, lengths)
    return set_nan(states, (~is_finite[..., None]).cumsum(1) == 0)


_solve = register_operator(
    "solve_linear_cde",
    "Tensor inputs, Tensor initial_state, Tensor generators, Tensor input_weights, Tensor? lengths",
    "str group, bool bias",
    _kinema.solve_linear_cde,
    _kinema.solve_linear_cde_backward,
    lambda inputs, state, *_: inputs.new_empty((*inputs.shape[:2], *state.shape[1:])),
    keeps_result=True,
    core_dims=(2, 2, None, None, 0),
    plain=partial(_solve_by_scan, _scan_plain),
)


def solve_linear_cde(inputs: Tensor, *arguments: Any) -> Tensor:
    """The states (batch, time, channel, m), from the arguments of the operator of that name."""
    if inputs.is_cpu or inputs.is_meta:
        return _solve(inputs, *arguments)
    return _solve_by_scan(_scan_on_device, inputs, *arguments)
