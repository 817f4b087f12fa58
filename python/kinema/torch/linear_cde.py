"""The block-diagonal linear controlled differential equation as a recurrent layer."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import PackedSequence

from kinema.errors import InvalidInput
from kinema.torch import log_ode, plain
from kinema.torch._arguments import Lengths, as_lengths, require_tensor, restore_half_precision
from kinema.torch._batching import flatten_batch
from kinema.torch._layer import GeneratorLayer, check_nontrivial_algebra, unpack_sequence
from kinema.torch.scan import clear_padding, promote_real_tensors, solve_linear_cde
from kinema.torch.signatures import log_signature

_REAL_GROUPS = ("so", "sp", "se", "hyperbolic", "sl", "gl")
_SIZE_NAMES = ("input_size", "hidden_size", "block_size")
# log₁₀ of the fastest and the slowest channel's radians per step, for inputs of unit variance.
_LOG_RATE_RANGE = (0.0, -2.0)


class LinearCDE(GeneratorLayer):
    """A linear recurrent layer whose block-diagonal transition depends on the input.

    It maps inputs (..., time, input_size) to states (..., time, hidden_size) by

        hₜ = exp(Σⱼ xₜⱼ θⱼ) hₜ₋₁ + Σⱼ xₜⱼ vⱼ

    Args:
        input_size: The features in each step. A row is an increment of the driving path.
        hidden_size: A multiple of `block_size`.
        block_size: The size m of each diagonal block of θ.
        group: The blocks' group: "so", "sp", "se", "hyperbolic", "sl" or "gl". The default is "so",
            or "gl" with `block_size=1`, which is a diagonal model.
        bias: Whether x has one more coordinate, which is always 1.
        input_term: Whether the recurrence has its second term.
        window: With more than 1, the log-ODE method takes one step for so many rows, and the
            output has one state for each window.
        depth: The depth of each window's log-signature, which is the method's order.
        max_angle: A sequence takes exact steps if a window rotates by more radians than this, or
            if its estimated relative error exceeds `max_angle / 20`. So does a compiled call,
            unless it is infinite.

    Attributes:
        weight: θ / `weight_scale`, before its projection: (channels, input_size + bias, m, m).
        input_weight: v / `weight_scale`, (channels, input_size + bias, m), or None.
        weight_scale: 1 / √(input_size + bias), so that one learning rate suits layers of any width.
        initial_state: The learned state before the first step, (hidden_size,).
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        block_size: int = 4,
        group: str | None = None,
        *,
        bias: bool = True,
        input_term: bool = True,
        window: int = 1,
        depth: int = 2,
        max_angle: float = 1.0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.block_size = input_size, hidden_size, block_size
        if group is None:
            group = "gl" if block_size == 1 else "so"
        self.group, self.bias = str(group).lower(), bool(bias)
        self.window, self.depth, self.max_angle = window, depth, max_angle
        self._validate()
        shape = (hidden_size // block_size, input_size + self.bias, block_size)
        self.weight_scale = 1 / math.sqrt(input_size + self.bias)

        def make_parameter(*sizes: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.empty(sizes, device=device, dtype=dtype))

        self.weight = make_parameter(*shape, block_size)
        self.input_weight = make_parameter(*shape) if input_term else None
        self.initial_state = make_parameter(hidden_size)
        self.reset_parameters()

    def _validate(self) -> None:
        sizes = {name: getattr(self, name) for name in _SIZE_NAMES}
        log_ode.check_positive_integers(**sizes)
        log_ode.check_options(self.window, self.depth, self.max_angle)
        if self.hidden_size % self.block_size != 0:
            raise InvalidInput(
                f"hidden_size={self.hidden_size} must be a multiple of block_size={self.block_size}"
            )
        if self.group not in _REAL_GROUPS:
            raise InvalidInput(
                f"group must be one of {', '.join(_REAL_GROUPS)}, got {self.group!r}"
            )
        if self.group == "sp" and self.block_size % 2 != 0:
            raise InvalidInput(f"the group sp needs an even block_size, got {self.block_size}")
        check_nontrivial_algebra(self.group, self.block_size, "block_size")

    def reset_parameters(self) -> None:
        """Draw parameters with which the states' RMS stays near 1 at any length, so layers stack.

        The generators start as rotations, whose rates are log-spaced over the channels. In "gl"
        with a bias, each channel also decays at its rate, and the input term makes up for that.
        """
        channels, dimension, m, _ = self.weight.shape
        options: dict[str, Any] = {"device": self.weight.device, "dtype": torch.float32}
        rates = torch.logspace(*_LOG_RATE_RANGE, channels, **options)[:, None, None]
        draws = torch.randn(self.weight.shape, **options)
        # A skew matrix in the algebra generates the group's rotations.
        rotations = plain.project(
            draws - draws.mT, "hyperbolic" if self.group == "se" else self.group
        )
        weight = rotations * rates[..., None] / math.sqrt(2 * m)
        input_weight = torch.zeros(channels, dimension, m, **options)
        if self.group == "gl" and self.bias:
            weight[:, -1] -= rates / self.weight_scale * torch.eye(m, **options)
            input_weight = torch.randn_like(input_weight) * rates * math.sqrt(2)
        with torch.no_grad():
            self.weight.copy_(weight)
            self.initial_state.copy_(torch.randint(2, (self.hidden_size,), **options) * 2 - 1)
            if self.input_weight is not None:
                self.input_weight.copy_(input_weight)

    def forward(
        self,
        inputs: Tensor | PackedSequence,
        lengths: Lengths = None,
        initial_state: Tensor | None = None,
    ) -> Tensor:
        """The state after each step, or after each window.

        Args:
            inputs: (..., time, input_size). A `PackedSequence` brings its own lengths.
            lengths: The steps in each padded sequence. Past them, the last state is repeated.
            initial_state: (..., hidden_size), in place of the learned one. To continue a sequence,
                pass the last state of its previous part.
        """
        inputs, lengths = unpack_sequence(inputs, lengths)
        require_tensor(inputs, "inputs")
        if inputs.ndim < 2 or inputs.shape[-1] != self.input_size:
            raise InvalidInput(
                f"the layer's input_size is {self.input_size}, so inputs must have shape "
                f"(..., time, {self.input_size}), got {tuple(inputs.shape)}"
            )
        weight = self.weight
        generators, input_weights, inputs, state = promote_real_tensors(
            weight=weight,
            input_weight=self.input_weight,
            inputs=inputs,
            initial_state=self.initial_state if initial_state is None else initial_state,
        )
        if input_weights is None:
            input_weights = generators.new_zeros(generators.shape[:-1])
        generators, input_weights = (
            self.weight_scale * generators,
            self.weight_scale * input_weights,
        )
        state = self._expand_state(state, inputs.shape[:-2])
        batch_shape, (inputs, state, lengths) = flatten_batch(
            ("inputs", "initial_state", "lengths"), (2, 2, 0), (inputs, state, as_lengths(lengths))
        )
        solve = solve_linear_cde if self.window == 1 else self._solve_log_ode
        states = solve(inputs, state, generators, input_weights, lengths, self.group, self.bias)
        states = states.reshape(*batch_shape, states.shape[1], self.hidden_size)
        return restore_half_precision(states, weight)

    def step(self, inputs: Tensor, state: Tensor | None = None) -> Tensor:
        """The state (..., hidden_size) after one more row (..., input_size). None starts anew."""
        require_tensor(inputs, "inputs")
        if inputs.shape[-1:] != (self.input_size,):
            raise InvalidInput(
                f"inputs must have shape (..., {self.input_size}), got {tuple(inputs.shape)}"
            )
        if self.window != 1:
            raise InvalidInput(
                f"with window={self.window}, call the layer on whole windows with initial_state"
            )
        states: Tensor = self(inputs.unsqueeze(-2), initial_state=state)
        return states.squeeze(-2)

    def _expand_state(self, state: Tensor, batch_shape: torch.Size) -> Tensor:
        expected = (*batch_shape, self.hidden_size)
        if state.shape != expected:
            pairs = zip(reversed(state.shape[:-1]), reversed(batch_shape), strict=False)
            is_valid = state.shape[-1:] == expected[-1:] and state.ndim <= len(expected)
            if not is_valid or any(size not in (1, batch_size) for size, batch_size in pairs):
                raise InvalidInput(
                    f"initial_state must have shape {expected} or ({self.hidden_size},), "
                    f"got {tuple(state.shape)}"
                )
            state = state.expand(expected)
        return state.reshape(*batch_shape, self.hidden_size // self.block_size, self.block_size)

    def _solve_log_ode(
        self,
        inputs: Tensor,
        state: Tensor,
        generators: Tensor,
        input_weights: Tensor,
        lengths: Tensor | None,
        group: str,
        bias: bool,
    ) -> Tensor:
        """`solve_linear_cde` with one state for each window."""
        increments = clear_padding(pad(inputs, (0, 1), value=1) if bias else inputs, lengths)
        generators = plain.project(generators, group)

        def solve_exactly() -> Tensor:
            states = solve_linear_cde(
                inputs, state, generators, input_weights, lengths, group, bias
            )
            boundaries = log_ode.list_window_boundaries(inputs.shape[1], self.window, inputs.device)
            return states.index_select(1, boundaries[1:] - 1)

        return log_ode.solve_with_fallback(
            increments,
            generators,
            (self.window, self.depth, self.max_angle),
            lambda paths: self._approximate_states(paths, state, generators, input_weights, group),
            solve_exactly,
        )

    def _approximate_states(
        self,
        windows: Tensor,
        state: Tensor,
        generators: Tensor,
        input_weights: Tensor,
        group: str,
    ) -> Tensor:
        if self.input_weight is not None:
            # On (h, 1), a step is a rotation and then a translation: two segments of a path with
            # twice the coordinates.
            m = self.block_size
            translations = pad(input_weights[..., None], (m, 0, 0, 1))
            generators = torch.cat([pad(generators, (0, 1, 0, 1)), translations], 1)
            points = torch.stack([windows, windows], -2).flatten(-3, -2)
            windows = torch.cat([points[..., 1:, :], points[..., :-1, :]], -1)
            state, group = pad(state, (0, 1), value=1), "gl"
        # Later steps multiply from the left, which reverses each commutator.
        generators = log_ode.extend_generators(generators.mT, self.depth).mT
        summaries = log_signature(windows, self.depth)
        no_input = generators.new_zeros(generators.shape[:-1])
        states = solve_linear_cde(summaries, state, generators, no_input, None, group, False)
        return states[..., : self.block_size]

    def extra_repr(self) -> str:
        method = f", window={self.window}, depth={self.depth}, max_angle={self.max_angle:g}"
        return (
            f"{self.input_size}, {self.hidden_size}, block_size={self.block_size}, "
            f"group={self.group!r}, bias={self.bias}, input_term={self.input_weight is not None}"
            f"{method if self.window > 1 else ''}"
        )
