"""Differentiable signatures and augmentations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from kinema import _kinema, signatures
from kinema.torch import plain
from kinema.torch._arguments import (
    Lengths,
    as_lengths,
    as_real,
    preserve_half_precision,
    promote_factors,
)
from kinema.torch._native import register_operator
from kinema.torch._window_rules import (
    PREFIXES,
    RULE_SCHEMA,
    Rule,
    bind_rule,
    count_windows,
    map_windows,
)


def _register_path_operator(
    name: str,
    settings: str,
    forward: Callable[..., NDArray[Any]],
    backward: Callable[..., NDArray[Any]],
    get_shape: Callable[..., tuple[int, ...]],
    compute_plain: Callable[..., Tensor],
) -> Callable[..., Tensor]:
    """`get_shape` maps a path's length and dimension, and the settings, to its result's shape."""

    def allocate_result(paths: Tensor, _lengths: object, *values: Any) -> Tensor:
        return paths.new_empty((*paths.shape[:-2], *get_shape(*paths.shape[-2:], *values)))

    return register_operator(
        name,
        "Tensor paths, Tensor? lengths",
        settings,
        forward,
        lambda _needs_gradient, _result, *arguments: [backward(*arguments)],
        allocate_result,
        core_dims=(2, 0),
        plain=compute_plain,
    )


def _register_window_operator(
    name: str, get_size: Callable[[int, int], int], compute_plain: Callable[..., Tensor]
) -> Callable[[Tensor, int, Lengths, Rule], Tensor]:
    """Returns the transform `name` of the windows that a rule selects, on any device."""

    def map_plain(paths: Tensor, lengths: Tensor | None, depth: int, *rule: Any) -> Tensor:
        if rule == PREFIXES:
            return compute_plain(paths, depth, lengths, sequence=True)
        return map_windows(lambda windows: compute_plain(windows, depth), paths, lengths, *rule)

    operator = _register_path_operator(
        f"{name}_windows",
        f"int depth, {RULE_SCHEMA}",
        bind_rule(getattr(_kinema, f"{name}_windows")),
        bind_rule(getattr(_kinema, f"{name}_windows_backward")),
        lambda length, d, depth, *rule: (count_windows(length, *rule), get_size(int(d), depth)),
        map_plain,
    )

    def compute_windows(paths: Tensor, depth: int, lengths: Lengths, rule: Rule) -> Tensor:
        paths = as_real(paths, "paths")
        compute = operator if paths.is_cpu or paths.is_meta else map_plain
        return compute(paths, as_lengths(lengths), depth, *rule)

    return compute_windows


def _get_augmented_shape(length: int, dimension: int, *steps: bool) -> tuple[int, int]:
    _, lead_lag, time, base_point = steps
    length, dimension = (2 * length - 1, 2 * dimension) if lead_lag else (length, dimension)
    return length + int(base_point), dimension + int(time)


def _chen_backward(
    needs_gradient: list[bool], _result: object, *arguments: Any
) -> list[NDArray[Any]]:
    pairs = zip(needs_gradient, _kinema.chen_product_backward(*arguments), strict=True)
    return [gradient if needed else np.empty(0, gradient.dtype) for needed, gradient in pairs]


_signature = _register_path_operator(
    "signature",
    "int depth",
    _kinema.signature,
    _kinema.signature_backward,
    lambda _, d, depth: (signatures.signature_size(int(d), depth),),
    lambda paths, lengths, depth: plain.signature(paths, depth, lengths),
)
_log_signature = _register_path_operator(
    "log_signature",
    "int depth",
    _kinema.log_signature,
    _kinema.log_signature_backward,
    lambda _, d, depth: (signatures.log_signature_size(int(d), depth),),
    lambda paths, lengths, depth: plain.log_signature(paths, depth, lengths),
)
compute_signature_windows = _register_window_operator(
    "signature", signatures.signature_size, plain.signature
)
compute_log_signature_windows = _register_window_operator(
    "log_signature", signatures.log_signature_size, plain.log_signature
)
_exponentiate = register_operator(
    "exponentiate_log_signature",
    "Tensor log_signatures",
    "int dimension, int depth",
    _kinema.exponentiate_log_signature,
    lambda _needs_gradient, _result, *arguments: [
        _kinema.exponentiate_log_signature_backward(*arguments)
    ],
    lambda x, *sizes: x.new_empty((*x.shape[:-1], signatures.signature_size(*sizes))),
    core_dims=(1,),
    plain=plain.exponentiate_log_signature,
)
_augment = _register_path_operator(
    "augment",
    "bool running_sum, bool lead_lag, bool time, bool base_point",
    _kinema.augment,
    _kinema.augment_backward,
    _get_augmented_shape,
    lambda paths, lengths, running_sum, lead_lag, time, base_point: plain.augment(
        paths, lengths, running_sum=running_sum, lead_lag=lead_lag, time=time, base_point=base_point
    ),
)
_chen_product = register_operator(
    "chen_product",
    "Tensor first, Tensor second",
    "int dimension, int depth",
    _kinema.chen_product,
    _chen_backward,
    lambda first, *_: first.new_empty(first.shape),
    core_dims=(1, 1),
    plain=plain.chen_product,
)


@preserve_half_precision
def signature(paths: Tensor, depth: int, lengths: Lengths = None, sequence: bool = False) -> Tensor:
    """`kinema.signature` of paths (..., time, d), differentiable in the paths.

    It works in float64 if the paths are, and otherwise in float32, under autocast too.
    """
    if sequence:
        return compute_signature_windows(paths, depth, lengths, PREFIXES)
    paths = as_real(paths, "paths")
    if paths.is_cpu or paths.is_meta:
        return _signature(paths, as_lengths(lengths), depth)
    return plain.signature(paths, depth, lengths)


@preserve_half_precision
def log_signature(
    paths: Tensor, depth: int, lengths: Lengths = None, sequence: bool = False
) -> Tensor:
    """`kinema.log_signature`, as `signature` is."""
    if sequence:
        return compute_log_signature_windows(paths, depth, lengths, PREFIXES)
    paths = as_real(paths, "paths")
    if paths.is_cpu or paths.is_meta:
        return _log_signature(paths, as_lengths(lengths), depth)
    return plain.log_signature(paths, depth, lengths)


@preserve_half_precision
def exponentiate_log_signature(log_signatures: Tensor, dimension: int, depth: int) -> Tensor:
    """`kinema.exponentiate_log_signature`, differentiable in the log-signatures."""
    values = as_real(log_signatures, "log_signatures")
    compute = _exponentiate if values.is_cpu or values.is_meta else plain.exponentiate_log_signature
    return compute(values, dimension, depth)


@preserve_half_precision
def chen_product(first: Tensor, second: Tensor, dimension: int, depth: int) -> Tensor:
    """`kinema.chen_product`, differentiable in both factors."""
    first, second = promote_factors(first, second)
    product = _chen_product if first.is_cpu or first.is_meta else plain.chen_product
    return product(first, second, dimension, depth)


@preserve_half_precision
def augment(
    paths: Tensor,
    lengths: Lengths = None,
    *,
    running_sum: bool = False,
    lead_lag: bool = False,
    time: bool = False,
    base_point: bool = False,
) -> Tensor:
    """`kinema.augment`, as `signature` is."""
    paths = as_real(paths, "paths")
    if paths.is_cpu or paths.is_meta:
        steps = bool(running_sum), bool(lead_lag), bool(time), bool(base_point)
        return _augment(paths, as_lengths(lengths), *steps)
    return plain.augment(
        paths, lengths, running_sum=running_sum, lead_lag=lead_lag, time=time, base_point=base_point
    )
