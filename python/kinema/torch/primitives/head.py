"""What the heads share: a motion that is affine in the weights and in the initial state."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kinema._arrays import Floats
from kinema.errors import InvalidInput
from kinema.prodmp_basis import StateDerivative
from kinema.torch._arguments import disable_autocast, restore_half_precision
from kinema.torch.primitives import regression
from kinema.torch.primitives.affine_map import AffineMap
from kinema.torch.primitives.arguments import (
    BatchShapes,
    Values,
    broadcast_batch_shapes,
    convert_positive,
    convert_values,
    get_batch_shape,
    promote_tensor,
    validate_count,
)
from kinema.torch.primitives.basis_table import (
    DERIVATIVES,
    BasisFunction,
    Constants,
    TabulatedModule,
)
from kinema.torch.primitives.timing import TimeScale, convert_times


class Conditions(NamedTuple):
    """The arguments of `forward` that are not weights."""

    times: Values
    initial_position: Values | None
    initial_velocity: Values | None
    duration: Values | None
    initial_time: Values


class PrimitiveHead(TabulatedModule):
    """The base class of `ProMP` and `ProDMP`. It has no parameters and an empty `state_dict`.

    The batch axes of all arguments broadcast. Arithmetic is in float64 if the first argument is,
    and otherwise in float32. Outside autocast, half-precision input gives results of its type,
    except for `log_likelihood`, which could overflow it.
    """

    cyclic = False

    def __init__(self, dimension: int, n_basis: int, duration: float, weight_count: int) -> None:
        super().__init__()
        self.dimension = validate_count(dimension, "dimension")
        self.n_basis = n_basis
        self.duration = float(duration)
        self.weight_shape = (self.dimension, weight_count)

    def _store_constants(
        self, evaluate_basis: BasisFunction, scale: ArrayLike, **arrays: Floats
    ) -> None:
        """`arrays` has `offset`, and the weights of a constant motion as `translation`."""
        scales = np.asarray(scale, dtype=float)
        if scales.shape not in ((), (self.dimension,)) or not np.all(
            (scales > 0) & (scales < np.inf)
        ):
            raise InvalidInput(
                f"scale must be 1 or {self.dimension} positive numbers, got {scales}"
            )
        arrays["scale"] = np.broadcast_to(scales, self.dimension)[:, None]
        self._tabulate(evaluate_basis, arrays)

    def _evaluate_basis(self, constants: Constants, phases: Tensor, order: int) -> Tensor:
        """(..., weight): the `order`th derivative of the basis in normalised time."""
        raise NotImplementedError

    def _evaluate_design(
        self, constants: Constants, phases: Tensor, start: Tensor | None, order: int
    ) -> tuple[Tensor, Tensor]:
        """`AffineMap`'s design and response, for a state at the phase `start`. None means 0."""
        raise NotImplementedError

    def _compute_offset(self, constants: Constants, position: Tensor | None) -> Tensor:
        return constants["offset"]

    def _evaluate_state_rows(self, constants: Constants, start: Tensor) -> Tensor:
        """(..., 2, weight): the basis and its first derivative at the phase `start`, (..., 1)."""
        return torch.cat([self._evaluate_basis(constants, start, order) for order in (0, 1)], -2)

    def _convert_conditions(
        self, reference: Tensor, conditions: Conditions, shapes: BatchShapes
    ) -> tuple[TimeScale, Tensor | None, Tensor | None]:
        """The duration, the initial phase unless it is 0, and the state. Extends `shapes`."""
        _, position, velocity, seconds, initial_time = conditions
        scale = TimeScale.from_duration(seconds, self.duration, reference, self.cyclic)
        shapes["duration"], start = scale.duration.shape[:-1], None
        if not (isinstance(initial_time, (int, float)) and initial_time == 0):
            start = convert_times(initial_time, "initial_time", reference, self.cyclic)
            start = convert_positive(initial_time, "initial_time", start, allow_zero=True)
            shapes["initial_time"] = start.shape
        if position is None and velocity is not None:
            raise InvalidInput("initial_velocity needs initial_position")
        state = []
        for name, values in (("initial_position", position), ("initial_velocity", velocity)):
            if values is not None:
                state.append(convert_values(values, name, reference))
                shapes[name] = get_batch_shape(state[-1], name, (self.dimension,))
        broadcast_batch_shapes(shapes)
        if start is not None:
            start = scale.compute_phases(start.unsqueeze(-1), "initial_time").to(reference.dtype)
        if not state:
            return scale, start, None
        duration = scale.duration.to(reference.dtype)
        slope = state[1] * duration if velocity is not None else torch.zeros_like(state[0])
        return scale, start, torch.stack(torch.broadcast_tensors(state[0], slope), -1)

    def _build_map(
        self, reference: Tensor, conditions: Conditions, derivative: str, shapes: BatchShapes
    ) -> AffineMap:
        if derivative not in DERIVATIVES:
            raise InvalidInput(f"derivative must be one of {DERIVATIVES}, got {derivative!r}")
        order = DERIVATIVES.index(derivative)
        constants = self._get_constants(reference)
        times = convert_times(conditions.times, "times", reference, self.cyclic)
        shapes["times"] = times.shape[:-1]
        scale, start, state = self._convert_conditions(reference, conditions, shapes)
        offset = self._compute_offset(constants, None if state is None else state[..., :1])
        phases = scale.compute_phases(times, "times").to(reference.dtype)
        if state is None:
            design, response = self._evaluate_basis(constants, phases, order), None
        else:
            design, response = self._evaluate_design(constants, phases, start, order)
        if order > 0:
            rate = scale.duration.to(reference.dtype).unsqueeze(-1) ** -order
            design, response = design * rate, None if response is None else response * rate
        batch_shape = broadcast_batch_shapes(shapes)
        return AffineMap(
            design, response, state, constants["scale"], offset, batch_shape, times.ndim > 0
        )

    def _convert_weights(self, weights: Tensor, name: str) -> tuple[Tensor, BatchShapes]:
        weights = promote_tensor(weights, name)
        return weights, {name: get_batch_shape(weights, name, self.weight_shape)}

    def _convert_single_weights(self, weights: Values) -> Tensor:
        """One motion's weights, in float64 on the CPU."""
        reference = torch.empty(0, dtype=torch.float64, device="cpu")
        weights = convert_values(weights, "weights", reference)
        if weights.shape != self.weight_shape:
            raise InvalidInput(
                f"weights must have shape {self.weight_shape}, got {tuple(weights.shape)}"
            )
        return weights

    def _convert_root(
        self, mean: Tensor, std: Values | None, scale_tril: Values | None, shapes: BatchShapes
    ) -> Tensor:
        """The covariance's root, as `regression.compute_loadings` takes it. Extends `shapes`."""
        if std is not None and scale_tril is None:
            root = convert_positive(std, "std", mean, allow_zero=True)
            root = root.expand(self.weight_shape) if root.ndim == 0 else root
            shapes["std"] = get_batch_shape(root, "std", self.weight_shape)
            return root
        if scale_tril is not None and std is None:
            root = convert_values(scale_tril, "scale_tril", mean)
            size = math.prod(self.weight_shape)
            shapes["scale_tril"] = get_batch_shape(root, "scale_tril", (size, size))
            return torch.unflatten(root, -2, self.weight_shape)
        raise InvalidInput("exactly one of std and scale_tril must be given")

    def _build_residuals(
        self,
        trajectories: Tensor,
        weights: Tensor,
        conditions: Conditions,
        mask: Values | None,
        shapes: BatchShapes,
    ) -> tuple[AffineMap, Tensor, Tensor | int]:
        """The map, the residuals as (..., dimension, time), and the number of unmasked samples."""
        times = convert_times(conditions.times, "times", weights, self.cyclic)
        if times.ndim == 0 or times.shape[-1] == 0:
            raise InvalidInput(f"times must have shape (..., time), got {tuple(times.shape)}")
        length = times.shape[-1]
        shapes["trajectories"] = get_batch_shape(
            trajectories, "trajectories", (length, self.dimension)
        )
        if mask is None:
            affine = self._build_map(weights, conditions._replace(times=times), "position", shapes)
            return affine, trajectories.mT - affine.apply(weights), length
        is_valid = convert_values(mask, "mask", weights) != 0
        shapes["mask"] = get_batch_shape(is_valid, "mask", (length,))
        if times.shape == is_valid.shape:  # The padding may hold any time.
            times = torch.where(is_valid, times, 0)
        affine = self._build_map(weights, conditions._replace(times=times), "position", shapes)
        residuals = torch.where(is_valid.unsqueeze(-2), trajectories.mT - affine.apply(weights), 0)
        design = torch.where(is_valid.unsqueeze(-1), affine.design, 0)
        return affine._replace(design=design), residuals, is_valid.sum(-1)

    def forward(
        self,
        weights: Tensor,
        times: Values,
        initial_position: Values | None = None,
        initial_velocity: Values | None = None,
        *,
        duration: Values | None = None,
        initial_time: Values = 0.0,
        derivative: StateDerivative = "position",
    ) -> Tensor:
        """The motion as (..., time, dimension). It is differentiable in every tensor argument.

        Args:
            weights: (..., *weight_shape).
            times: Seconds from the start of the motion: (time,), (..., time), or one number for a
                result with no time axis. Unless the head is cyclic, the limit is 100 durations.
            initial_position: (..., dimension), which the motion has at `initial_time`.
            initial_velocity: Likewise. The default is zero.
            duration: Seconds, a number or (...), in place of the head's own.
            initial_time: Seconds >= 0, a number or (...).
            derivative: "position", "velocity" or "acceleration".
        """
        promoted, shapes = self._convert_weights(weights, "weights")
        conditions = Conditions(times, initial_position, initial_velocity, duration, initial_time)
        with disable_autocast(weights):
            affine = self._build_map(promoted, conditions, derivative, shapes)
            motion = affine.format_result(affine.apply(promoted))
        return restore_half_precision(motion, weights)

    def fit(
        self,
        trajectories: Tensor,
        times: Values,
        initial_position: Values | None = None,
        initial_velocity: Values | None = None,
        *,
        duration: Values | None = None,
        initial_time: Values = 0.0,
        mask: Values | None = None,
        regularization: float = 1e-9,
    ) -> Tensor:
        """(..., *weight_shape): the weights that `forward` maps nearest to `trajectories`.

        Args:
            trajectories: Positions as (..., time, dimension).
            mask: (..., time), false for the samples to ignore, such as padding or NaN.
            regularization: The ridge penalty on the weights, relative to the sum of squared errors.
                A translation of the motion is not penalised.
            Others: As for `forward`.
        """
        source, trajectories = trajectories, promote_tensor(trajectories, "trajectories")
        conditions = Conditions(times, initial_position, initial_velocity, duration, initial_time)
        with disable_autocast(trajectories):
            ridge = convert_positive(regularization, "regularization", trajectories, True)
            zeros = trajectories.new_zeros(self.weight_shape)
            affine, residuals, _ = self._build_residuals(trajectories, zeros, conditions, mask, {})
            translation = self._get_constants(trajectories)["translation"]
            projector = torch.outer(translation, translation) / translation.square().sum()
            penalty = ridge * (torch.diag(torch.ones_like(translation)) - projector)
            weights = regression.solve_ridge(affine.design, residuals, penalty) / affine.scale
        return restore_half_precision(weights, source)

    def sample(
        self,
        mean: Tensor,
        times: Values,
        initial_position: Values | None = None,
        initial_velocity: Values | None = None,
        *,
        std: Values | None = None,
        scale_tril: Values | None = None,
        count: int | None = None,
        generator: torch.Generator | None = None,
        duration: Values | None = None,
        initial_time: Values = 0.0,
        derivative: StateDerivative = "position",
    ) -> Tensor:
        """Motions with Gaussian weights. They are reparameterised, so gradients pass through them.

        Args:
            mean: (..., *weight_shape).
            std: For a diagonal covariance: one number, or (..., *weight_shape).
            scale_tril: For a full covariance L Lᵀ of `mean.flatten(-2)`: L, as (..., size, size).
            count: The size of a new first axis. With None there is no such axis.
            generator: The source of random numbers, on the device of `mean`.
            Others: As for `forward`.
        """
        source = mean
        mean, shapes = self._convert_weights(mean, "mean")
        root = self._convert_root(mean, std, scale_tril, shapes)
        conditions = Conditions(times, initial_position, initial_velocity, duration, initial_time)
        with disable_autocast(mean):
            affine = self._build_map(mean, conditions, derivative, shapes)
            leading_shape = [] if count is None else [validate_count(count, "count")]
            shape = [*leading_shape, *affine.batch_shape, *self.weight_shape]
            noise = mean.new_empty(shape).normal_(generator=generator)
            if std is None:
                deviations = torch.einsum("...dwl,...l->...dw", root, noise.flatten(-2))
            else:
                deviations = root * noise
            motions = affine.format_result(affine.apply(mean + deviations))
        return restore_half_precision(motions, source)

    def compute_std(
        self,
        mean: Tensor,
        times: Values,
        initial_position: Values | None = None,
        initial_velocity: Values | None = None,
        *,
        std: Values | None = None,
        scale_tril: Values | None = None,
        duration: Values | None = None,
        initial_time: Values = 0.0,
        derivative: StateDerivative = "position",
    ) -> Tensor:
        """(..., time, dimension): the standard deviation of `sample` with the same arguments."""
        source = mean
        mean, shapes = self._convert_weights(mean, "mean")
        root = self._convert_root(mean, std, scale_tril, shapes)
        conditions = Conditions(times, initial_position, initial_velocity, duration, initial_time)
        with disable_autocast(mean):
            affine = self._build_map(mean, conditions, derivative, shapes)
            loadings = regression.compute_loadings(affine.design, root, std is not None)
            result = affine.scale * torch.linalg.vector_norm(loadings, dim=-1)
            result = affine.format_result(result.expand(*affine.batch_shape, -1, -1))
        return restore_half_precision(result, source)

    def log_likelihood(
        self,
        trajectories: Values,
        mean: Tensor,
        times: Values,
        initial_position: Values | None = None,
        initial_velocity: Values | None = None,
        *,
        std: Values | None = None,
        scale_tril: Values | None = None,
        noise_std: Values = 0.01,
        duration: Values | None = None,
        initial_time: Values = 0.0,
        mask: Values | None = None,
    ) -> Tensor:
        """(...): the exact joint log density of all samples of each trajectory.

        Args:
            trajectories: Positions as (..., time, dimension).
            noise_std: Of independent observation noise, in the unit of the positions: one number,
                or (..., dimension). It must cover what the basis cannot represent.
            mask: As for `fit`.
            Others: As for `sample`.
        """
        mean, shapes = self._convert_weights(mean, "mean")
        root = self._convert_root(mean, std, scale_tril, shapes)
        noise = convert_positive(noise_std, "noise_std", mean)
        noise = noise.expand(self.dimension) if noise.ndim == 0 else noise
        shapes["noise_std"] = get_batch_shape(noise, "noise_std", (self.dimension,))
        noise = noise.unsqueeze(-1)
        observed = convert_values(trajectories, "trajectories", mean)
        conditions = Conditions(times, initial_position, initial_velocity, duration, initial_time)
        with disable_autocast(mean):
            affine, residuals, count = self._build_residuals(
                observed, mean, conditions, mask, shapes
            )
            energy = regression.compute_energy(
                affine.design, residuals / noise, root, std is not None, affine.scale / noise
            )
            return regression.compute_log_normalizer(noise, count) - energy.to(mean.dtype) / 2

    def extra_repr(self) -> str:
        return f"dimension={self.dimension}, n_basis={self.n_basis}, duration={self.duration:g}"
