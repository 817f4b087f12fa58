"""The development as a function and as a layer."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import PackedSequence

from kinema import _kinema
from kinema.development import random_generators
from kinema.errors import InvalidInput
from kinema.torch import cuda, log_ode, plain
from kinema.torch._arguments import (
    Lengths,
    as_lengths,
    check_paths,
    compute_increments,
    disable_autocast,
    is_known_finite,
    promote_development_inputs,
    require_tensor,
    restore_half_precision,
    set_nan,
)
from kinema.torch._layer import GeneratorLayer, check_nontrivial_algebra, unpack_sequence
from kinema.torch._native import register_operator
from kinema.torch.signatures import log_signature


def _allocate_result(
    paths: Tensor,
    generators: Tensor,
    lengths: Tensor | None,
    group: str,
    sequence: bool,
    increments: bool,
) -> Tensor:
    time = (paths.shape[-2] + int(increments),) if sequence else ()
    shape = (*paths.shape[:-2], *time, generators.shape[0], *generators.shape[2:])
    return generators.new_empty(shape)


def _compute_tangent(
    run: Callable[..., Tensor],
    tangents: Sequence[Tensor | None],
    paths: Tensor,
    generators: Tensor,
    lengths: Tensor | None,
    group: str,
    *settings: bool,
) -> Tensor:
    """exp([[A, B], [0, A]]) has the derivative of exp at A in the direction B as its top right.

    Products keep that form, so one development of twice the size gives the tangent.
    """
    path_tangent, generator_tangent = tangents
    m, matrices = generators.shape[-1], plain.project(generators, group)
    blocks = pad(matrices, (0, m, 0, m)) + pad(matrices, (m, 0, m, 0))
    if generator_tangent is not None:
        blocks = blocks + pad(plain.project(generator_tangent, group), (m, 0, 0, m))
    if path_tangent is not None:
        paths = torch.cat([paths, path_tangent], -1)
        blocks = torch.cat([blocks, pad(matrices, (m, 0, 0, m))], 1)
    return run(paths, blocks, lengths, "gl", *settings)[..., :m, m:]


_develop_backward: Callable[..., Any] = _kinema.develop_backward
_develop = register_operator(
    "develop",
    "Tensor paths, Tensor generators, Tensor? lengths",
    "str group, bool sequence, bool increments",
    _kinema.develop,
    lambda *arguments: _develop_backward(*arguments, 1),
    _allocate_result,
    keeps_result=True,
    on_gpu=(
        lambda *arguments: cuda.develop_forward(_allocate_result(*arguments), *arguments),
        cuda.develop_backward,
    ),
    core_dims=(2, None, 0),
    plain=lambda paths, generators, lengths, group, sequence, increments: plain.develop(
        paths, generators, group, lengths, sequence, increments=increments
    ),
    channel_dim=-3,
    grouped_backward=_develop_backward,
    compute_tangent=_compute_tangent,
)


def _develop_on_device(
    paths: Tensor,
    generators: Tensor,
    lengths: Tensor | None,
    group: str,
    sequence: bool,
    increments: bool,
) -> Tensor:
    """Selects the kernels or the plain operations."""
    if paths.is_cpu or paths.is_meta or cuda.supports_matrices(generators):
        return _develop(paths, generators, lengths, group, sequence, increments)
    return plain.develop(paths, generators, group, lengths, sequence, increments=increments)


def develop(
    paths: Tensor,
    generators: Tensor,
    group: str = "gl",
    lengths: Lengths = None,
    sequence: bool = False,
    start: Tensor | None = None,
    *,
    increments: bool = False,
    window: int = 1,
    depth: int = 2,
    max_angle: float = 1.0,
) -> Tensor:
    """`kinema.develop`, differentiable in the paths, the generators and the start.

    It works in float64 if either input is, and otherwise in float32, under autocast too. Outside
    autocast, a real result is rounded to the type of float16 or bfloat16 generators.

    Args:
        paths: (..., time, d).
        generators: (channels, d, m, m).
        group: "so", "u", "su", "sp", "se", "hyperbolic", "sl" or "gl".
        lengths: The rows in each padded path, shaped as the batch.
        sequence: Whether to return every state, and not only the last.
        start: z₀ instead of the identity: (..., channels, m, m), or (channels, m, m) for all.
            To continue from an earlier chunk, pass its last state, and begin with its last sample.
        increments: Whether the rows of `paths` are xₙ₊₁ - xₙ. A sequence then has time + 1 states.
        window: With more than 1, the log-ODE method takes one step for so many increments, and a
            sequence has the identity and then one state for each window.
        depth: The depth of each window's log-signature, which is the method's order.
        max_angle: A sequence takes exact steps if a window rotates by more radians than this, or
            if its estimated relative error exceeds `max_angle / 20`. So does a compiled call,
            unless it is infinite.

    Returns:
        (..., channels, m, m), or (..., time, channels, m, m).
    """
    paths, matrices = promote_development_inputs(paths, generators, group, increments)
    lengths, sequence, increments = as_lengths(lengths), bool(sequence), bool(increments)
    if (window, depth, max_angle) != (1, 2, 1):
        log_ode.check_options(window, depth, max_angle)
    if window == 1:
        states = _develop_on_device(paths, matrices, lengths, group, sequence, increments)
    else:
        check_paths(paths, increments)
        if matrices.ndim != 4 or matrices.shape[1:3] != (paths.shape[-1], matrices.shape[3]):
            raise InvalidInput(
                f"for paths of shape {tuple(paths.shape)}, generators must be "
                f"(channels, {paths.shape[-1]}, m, m), got {tuple(matrices.shape)}"
            )
        steps = compute_increments(paths, lengths, increments)
        options = window, depth, max_angle
        states = _develop_log_ode(steps, plain.project(matrices, group), group, sequence, options)
    if start is not None:
        states = _apply_start(start, states, sequence)
    return restore_half_precision(states, generators)


def _develop_log_ode(
    steps: Tensor, matrices: Tensor, group: str, sequence: bool, options: tuple[int, int, float]
) -> Tensor:
    window, depth, _ = options

    def approximate(windows: Tensor) -> Tensor:
        summaries = log_signature(windows, depth)
        commutators = log_ode.extend_generators(matrices, depth)
        return _develop_on_device(summaries, commutators, None, group, sequence, True)

    def solve_exactly() -> Tensor:
        states = _develop_on_device(steps, matrices, None, group, sequence, True)
        boundaries = log_ode.list_window_boundaries(steps.shape[-2], window, steps.device)
        return states.index_select(-4, boundaries) if sequence else states

    return log_ode.solve_with_fallback(steps, matrices, options, approximate, solve_exactly)


def _apply_start(start: Tensor, states: Tensor, sequence: bool) -> Tensor:
    require_tensor(start, "start")
    expected = (states.select(-4, 0) if sequence else states).shape
    if start.shape not in (expected, expected[-3:]):
        raise InvalidInput(f"start must have shape {tuple(expected)}, not {tuple(start.shape)}")
    dtype = torch.promote_types(start.dtype, states.dtype)
    start, states = (start.unsqueeze(-4) if sequence else start).to(dtype), states.to(dtype)
    with disable_autocast(states):
        if is_known_finite(start) and is_known_finite(states):
            return start @ states
        left, right = (x.isfinite().all((-2, -1), keepdim=True) for x in (start, states))
        return set_nan(torch.where(left, start, 0) @ torch.where(right, states, 0), left & right)


class Development(GeneratorLayer):
    """A development with trainable generators.

    It maps paths (..., time, input_size) to (..., channels, matrix_size, matrix_size), with a time
    axis after the batch if `sequence` is set. The output is complex for "u" and "su". With
    `increments`, the input's rows are the path's increments.

    Attributes:
        weight: (channels, input_size, matrix_size, matrix_size). It is real for every group, so
            that `.double()` and optimisers treat it as any other. For "u" and "su", its skew part
            is the generators' real part and its symmetric part their imaginary part.
    """

    increments = False  # For layers that were pickled without the attribute.

    def __init__(
        self,
        input_size: int,
        matrix_size: int,
        group: str = "so",
        channels: int = 1,
        sequence: bool = False,
        *,
        increments: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.matrix_size = matrix_size
        self.group = group.lower()
        self.channels = channels
        self.sequence = sequence
        self.increments = increments
        check_nontrivial_algebra(self.group, matrix_size, "matrix_size")
        weight = self._draw_weight()
        storage = torch.empty(weight.shape, device=device, dtype=dtype)
        self.weight = torch.nn.Parameter(storage.copy_(weight))

    def reset_parameters(self) -> None:
        """Draw new generators from PyTorch's random state.

        A step of unit size in every coordinate rotates a vector by about one radian. In the groups
        whose developments grow exponentially it is a tenth of that.
        """
        with torch.no_grad():
            self.weight.copy_(self._draw_weight())

    def _draw_weight(self) -> Tensor:
        gain = 1.0 if self.group in ("so", "u", "su", "se") else 0.1
        scale = gain / math.sqrt(max(self.input_size, 1))
        seed = int(torch.randint(2**62, (), device="cpu"))
        generators = random_generators(
            self.input_size, self.matrix_size, self.group, self.channels, scale, seed
        )
        return torch.from_numpy(generators.real + generators.imag)

    def forward(
        self,
        paths: Tensor | PackedSequence,
        lengths: Lengths = None,
        start: Tensor | None = None,
    ) -> Tensor:
        """See `kinema.torch.develop`. A `PackedSequence` brings its own lengths."""
        paths, lengths = unpack_sequence(paths, lengths)
        if isinstance(paths, Tensor) and paths.shape[-1:] != (self.input_size,):
            raise InvalidInput(
                f"the layer's input_size is {self.input_size}, so the paths must have shape "
                f"(batch, time, {self.input_size}), not {tuple(paths.shape)}"
            )
        generators = self._get_unprojected_generators()
        return develop(
            paths, generators, self.group, lengths, self.sequence, start, increments=self.increments
        )

    def extra_repr(self) -> str:
        return (
            f"{self.input_size}, {self.matrix_size}, group={self.group!r}, "
            f"channels={self.channels}, sequence={self.sequence}, increments={self.increments}"
        )
