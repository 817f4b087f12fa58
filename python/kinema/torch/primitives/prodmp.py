"""The ProDMP head."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kinema import promp
from kinema._arrays import Floats
from kinema.errors import InvalidInput
from kinema.prodmp_basis import DEFAULT_ALPHA, ProDMPBasis, StateDerivative
from kinema.torch.primitives.arguments import Values, validate_count
from kinema.torch.primitives.basis_table import Constants, evaluate_table
from kinema.torch.primitives.head import PrimitiveHead

# The number of basis functions in the result of `to_model`.
_MIN_MODEL_SIZE, _MAX_MODEL_SIZE = 100, 500


class ProDMP(PrimitiveHead):
    """A probabilistic dynamic movement primitive: a spring to a goal, driven by the weights.

    The weights are (..., dimension, n_basis + 1), with the goal last. Each of the others displaces
    the spring's attractor for a part of the duration, by its value times `scale`. Every motion
    starts from `initial_position`, which is required, and converges to the goal after the duration.
    Times before `initial_time` are clamped to it. `kinema.ProDMPBasis` has the equation.

    Args:
        dimension: The number of values in each sample.
        n_basis: The number of forcing functions, from 1 to 200.
        duration: Seconds.
        scale: The displacement for a weight of 1: one number, or one for each dimension.
        relative_goal: Measure the goal from the initial position, and not from zero.
        alpha: The damping, from 10 to 200. A larger one converges to the goal faster.
    """

    def __init__(
        self,
        dimension: int,
        n_basis: int,
        duration: float,
        *,
        scale: ArrayLike = 1.0,
        relative_goal: bool = False,
        alpha: float = DEFAULT_ALPHA,
    ) -> None:
        n_basis = validate_count(n_basis, "n_basis")
        ProDMPBasis(1, duration)  # Validates the duration.
        basis = ProDMPBasis(n_basis, 1.0, alpha)
        super().__init__(dimension, n_basis, duration, n_basis + 1)
        self.relative_goal = bool(relative_goal)
        self.alpha = float(alpha)

        def evaluate_basis(points: Floats, derivative: StateDerivative) -> Floats:
            # The inverse of the map in `_evaluate_basis`.
            tail = 1 - np.log(np.maximum(2 - 2 * points, 1e-30))
            return basis.compute_basis_matrix(np.where(points < 0.5, 2 * points, tail), derivative)

        self._store_constants(
            evaluate_basis,
            scale,
            offset=np.zeros(self.weight_shape),
            translation=np.eye(n_basis + 1)[-1],
        )

    def _evaluate_basis(self, constants: Constants, phases: Tensor, order: int) -> Tensor:
        # The table's first half is the duration, and its second half all later times.
        points = torch.where(phases > 1, 2 - torch.exp(1 - phases), phases) / 2
        return evaluate_table(constants["table"][order], points)

    def _evaluate_design(
        self, constants: Constants, phases: Tensor, start: Tensor | None, order: int
    ) -> tuple[Tensor, Tensor]:
        phases = (
            phases.clamp(min=0) if start is None else torch.where(phases < start, start, phases)
        )
        frequency, elapsed = self.alpha / 2, phases if start is None else phases - start
        # The unforced solutions are e + k b and b, for e = exp(-k s) and b = s e.
        decay = torch.exp(-frequency * elapsed)
        impulse = elapsed * decay
        for _ in range(order):
            decay, impulse = -frequency * decay, decay - frequency * impulse
        response = torch.stack([decay.add(impulse, alpha=frequency), impulse]).movedim(0, -1)
        basis = self._evaluate_basis(constants, phases, order)
        if start is None:  # At 0, the basis and its derivative are zero.
            return basis, response
        return basis - response @ self._evaluate_state_rows(constants, start), response

    def _compute_offset(self, constants: Constants, position: Tensor | None) -> Tensor:
        if position is None:
            raise InvalidInput("a ProDMP needs initial_position, as (..., dimension)")
        return position * constants["translation"] if self.relative_goal else constants["offset"]

    @torch.no_grad()
    def to_model(
        self,
        weights: Values,
        initial_position: Values,
        initial_velocity: Values | None = None,
        *,
        duration: float | None = None,
        initial_time: float = 0.0,
        end_time: float | None = None,
        names: Sequence[str] = (),
    ) -> promp.ProMP:
        """One motion as a `kinema.ProMP`, for `Player`, `within`, `retime` and `save`.

        Its mean is a least-squares fit of `forward`, and its time 0 is `initial_time`.

        Args:
            weights: (dimension, n_basis + 1), with no batch axis.
            end_time: Where the model ends, in seconds. The default is the duration.
            names: One for each dimension, or none.
            Others: As for `forward`.
        """
        weights = self._convert_single_weights(weights)
        duration = self.duration if duration is None else float(duration)
        initial_time = float(initial_time)
        end_time = duration if end_time is None else float(end_time)
        span, resolution = end_time - initial_time, max(self.n_basis, self.alpha)
        max_span = duration * _MAX_MODEL_SIZE / resolution
        if not 0 < span <= max_span:
            raise InvalidInput(
                f"end_time - initial_time must be in (0, {max_span:g}] for duration={duration:g}, "
                f"got {span:g}"
            )
        size = int(np.clip(4 * resolution * span / duration, _MIN_MODEL_SIZE, _MAX_MODEL_SIZE))
        times = np.linspace(0, span, 4 * size)
        template = promp.ProMP.from_weights(np.zeros((1, size)), span)

        def build_equations(times: Floats, derivative: StateDerivative) -> Floats:
            values = self.forward(
                weights,
                initial_time + times,
                initial_position,
                initial_velocity,
                duration=duration,
                initial_time=initial_time,
                derivative=derivative,
            )
            if values.ndim != 2 or not values.isfinite().all():
                raise InvalidInput(
                    "weights and the initial state must be finite, with no batch axis"
                )
            return np.hstack([template.compute_basis_matrix(times, derivative), values.numpy()])

        # The initial state's equations are weighted so that they hold almost exactly.
        equations = np.vstack(
            [
                1e4 * build_equations(times[:1], "position"),
                1e4 * span / size * build_equations(times[:1], "velocity"),
                build_equations(times, "position"),
            ]
        )
        solution = np.linalg.lstsq(equations[:, :size], equations[:, size:], rcond=None)[0]
        return promp.ProMP.from_weights(solution.T, span, names=names)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, relative_goal={self.relative_goal}, alpha={self.alpha:g}"
