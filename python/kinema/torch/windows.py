"""Differentiable developments, signatures and log-signatures of sliding and dyadic windows."""

from typing import Any

from torch import Tensor

from kinema import _kinema
from kinema.torch import plain
from kinema.torch._arguments import (
    Lengths,
    as_lengths,
    preserve_half_precision,
    promote_development_inputs,
    restore_half_precision,
)
from kinema.torch._native import register_operator
from kinema.torch._window_rules import (
    RULE_SCHEMA,
    Rule,
    bind_rule,
    count_windows,
    map_windows,
)
from kinema.torch.signatures import compute_log_signature_windows, compute_signature_windows


def _allocate_developments(paths: Tensor, generators: Tensor, *settings: Any) -> Tensor:
    window_count = count_windows(paths.shape[-2], *settings[-3:])
    return generators.new_empty(
        (*paths.shape[:-2], window_count, generators.shape[0], *generators.shape[2:])
    )


def _develop_plain_windows(
    paths: Tensor, generators: Tensor, lengths: Tensor | None, group: str, *rule: Any
) -> Tensor:
    return map_windows(lambda x: plain.develop(x, generators, group), paths, lengths, *rule)


_develop_operator = register_operator(
    "develop_windows",
    "Tensor paths, Tensor generators, Tensor? lengths",
    f"str group, {RULE_SCHEMA}",
    bind_rule(_kinema.develop_windows),
    lambda needs_gradient, _result, *arguments: bind_rule(_kinema.develop_windows_backward)(
        needs_gradient, *arguments
    ),
    _allocate_developments,
    core_dims=(2, None, 0),
    plain=_develop_plain_windows,
    channel_dim=-3,
)


def _develop_windows(
    paths: Tensor, generators: Tensor, group: str, lengths: Lengths, rule: Rule
) -> Tensor:
    paths, matrices = promote_development_inputs(paths, generators, group)
    compute = _develop_operator if paths.is_cpu or paths.is_meta else _develop_plain_windows
    developments = compute(paths, matrices, as_lengths(lengths), group, *rule)
    return restore_half_precision(developments, generators)


def develop_sliding(
    paths: Tensor,
    generators: Tensor,
    group: str = "gl",
    lengths: Lengths = None,
    *,
    width: int,
    stride: int = 1,
) -> Tensor:
    """`kinema.develop_sliding`, differentiable in the paths and the generators."""
    return _develop_windows(paths, generators, group, lengths, ("sliding", width, stride))


def develop_dyadic(
    paths: Tensor, generators: Tensor, group: str = "gl", lengths: Lengths = None, *, depth: int
) -> Tensor:
    """`kinema.develop_dyadic`, differentiable in the paths and the generators."""
    return _develop_windows(paths, generators, group, lengths, ("dyadic", depth, 1))


@preserve_half_precision
def signature_sliding(
    paths: Tensor, depth: int, lengths: Lengths = None, *, width: int, stride: int = 1
) -> Tensor:
    """`kinema.signature_sliding`, differentiable in the paths."""
    return compute_signature_windows(paths, depth, lengths, ("sliding", width, stride))


@preserve_half_precision
def signature_dyadic(
    paths: Tensor, depth: int, lengths: Lengths = None, *, window_depth: int
) -> Tensor:
    """`kinema.signature_dyadic`, differentiable in the paths."""
    return compute_signature_windows(paths, depth, lengths, ("dyadic", window_depth, 1))


@preserve_half_precision
def log_signature_sliding(
    paths: Tensor, depth: int, lengths: Lengths = None, *, width: int, stride: int = 1
) -> Tensor:
    """`kinema.log_signature_sliding`, differentiable in the paths."""
    return compute_log_signature_windows(paths, depth, lengths, ("sliding", width, stride))


@preserve_half_precision
def log_signature_dyadic(
    paths: Tensor, depth: int, lengths: Lengths = None, *, window_depth: int
) -> Tensor:
    """`kinema.log_signature_dyadic`, differentiable in the paths."""
    return compute_log_signature_windows(paths, depth, lengths, ("dyadic", window_depth, 1))
