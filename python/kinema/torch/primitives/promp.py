"""The ProMP head."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kinema import promp
from kinema._arrays import Floats
from kinema.errors import InvalidInput
from kinema.prodmp_basis import StateDerivative
from kinema.torch.primitives.arguments import (
    BatchShapes,
    Values,
    broadcast_batch_shapes,
    validate_count,
)
from kinema.torch.primitives.basis_table import DERIVATIVES, Constants, evaluate_table
from kinema.torch.primitives.head import Conditions, PrimitiveHead

# A phase this far outside [0, 1] is a rounding error, and the motion has not stopped there.
_PHASE_TOLERANCE = 1e-6


def _compute_state_gain(prior: Tensor, rows: Tensor) -> Tensor:
    """(..., 2, weight): the most probable changes of the weights for a unit error in each row."""
    position_row, slope_row = rows.unsqueeze(-2).unbind(-3)
    position_gain, slope_gain = (rows @ prior).unsqueeze(-2).unbind(-3)
    position_gain = position_gain / (position_gain @ position_row.mT)
    slope_gain = slope_gain - (slope_gain @ position_row.mT) * position_gain
    variance = slope_gain @ slope_row.mT
    # Where the phase is stationary, no weights change the velocity.
    slope_gain = slope_gain / torch.where(variance > 1e-9, variance, torch.inf)
    return torch.cat([position_gain - (position_gain @ slope_row.mT) * slope_gain, slope_gain], -2)


class ProMP(PrimitiveHead):
    """A probabilistic movement primitive: a weighted sum of the basis functions of `kinema.ProMP`.

    The weights are (..., dimension, n_basis), and each is about the position near one time, divided
    by `scale`. An initial state is optional, and is met by a smooth correction that decays over
    about half of the duration. Outside the duration, a motion that is not cyclic holds its end.

    Args:
        dimension: The number of values in each sample.
        n_basis: The number of basis functions, from 2 to 500.
        duration: Seconds that the motion or one cycle takes.
        scale: The displacement for a weight of 1: one number, or one for each dimension.
        cyclic: Use the periodic basis.
    """

    def __init__(
        self,
        dimension: int,
        n_basis: int,
        duration: float,
        *,
        scale: ArrayLike = 1.0,
        cyclic: bool = False,
    ) -> None:
        zeros = np.zeros((1, validate_count(n_basis, "n_basis")))
        template = promp.ProMP.from_weights(zeros, duration, cyclic=cyclic)
        self._initialize(template, dimension, scale, zeros)
        self._model: promp.ProMP | None = None

    def _initialize(
        self, model: promp.ProMP, dimension: int, scale: ArrayLike, offset: Floats
    ) -> None:
        """Takes the basis and the phase from `model`."""
        size = model.n_basis
        super().__init__(dimension, size, model.duration, size)
        self.cyclic = model.cyclic
        normalized = model.with_duration(1.0)

        def evaluate_basis(phases: Floats, derivative: StateDerivative) -> Floats:
            return normalized.compute_basis_matrix(phases, derivative, strict=False)

        template = promp.ProMP.from_weights(np.zeros((1, size)), 1.0, cyclic=self.cyclic)
        prior = template.weight_covariance
        rows = np.vstack([evaluate_basis(np.zeros(1), name) for name in DERIVATIVES[:2]])
        self._store_constants(
            evaluate_basis,
            scale,
            offset=np.broadcast_to(offset, self.weight_shape),
            translation=np.ones(size),
            prior=prior,
            initial_rows=rows,
            initial_gain=_compute_state_gain(*map(torch.from_numpy, (prior, rows))).numpy(),
        )

    @classmethod
    def from_model(
        cls, model: promp.ProMP, *, residual: bool = False, strict: bool = True
    ) -> "ProMP":
        """A head with the basis, phase and duration of a fitted model, which `to_model` updates.

        Args:
            model: Its `weight_mean`, as the head's weights, gives its mean.
            residual: Make zero weights give the mean instead, and scale each dimension's weights by
                the model's RMS standard deviation in it.
            strict: As for `compute_basis_matrix`. If it is false, the head gives the coordinates of
                quaternions, and its values in discrete columns have no meaning.
        """
        if not isinstance(model, promp.ProMP):
            raise InvalidInput(f"model must be a kinema.ProMP, got {type(model).__name__}")
        times = np.linspace(0, model.duration, 2 * model.n_basis)
        basis = model.compute_basis_matrix(times, strict=strict)
        mean = model.weight_mean
        scale = np.ones(len(mean))
        if residual:
            covariance = model.weight_covariance.reshape(2 * mean.shape)
            variances = np.einsum("didj,ij->d", covariance, basis.T @ basis) / len(times)
            scale = np.sqrt(variances + model.position_noise)
        head = cls.__new__(cls)
        head._initialize(model, len(mean), scale, mean if residual else np.zeros_like(mean))
        head._model = model
        return head

    def compute_prior(self) -> tuple[Tensor, Tensor]:
        """The `mean` and `scale_tril` of the weights that give the motions of `from_model`'s model.

        They are float64, on the CPU.
        """
        if self._model is None:
            raise InvalidInput("compute_prior needs a head that from_model made")
        constants = self._host_constants[torch.float64]
        scale, offset = constants["scale"].numpy(), constants["offset"].numpy()
        scales = np.repeat(scale, self.n_basis)
        covariance = self._model.weight_covariance
        # Via-points and rest make the covariance singular.
        noise = np.repeat(self._model.position_noise, self.n_basis)
        covariance += np.diag(1e-12 * covariance.diagonal() + 1e-6 * noise)
        root = np.linalg.cholesky(covariance) / scales[:, None]
        return torch.from_numpy((self._model.weight_mean - offset) / scale), torch.from_numpy(root)

    def _evaluate_basis(self, constants: Constants, phases: Tensor, order: int) -> Tensor:
        table = constants["table"][order]
        if self.cyclic:
            return evaluate_table(table, phases)
        if order == 0 and not phases.requires_grad:
            return evaluate_table(table, phases.clamp(0, 1))
        is_outside = (phases - 0.5).abs() > 0.5 + _PHASE_TOLERANCE
        values = evaluate_table(table, torch.where(is_outside, phases.clamp(0, 1), phases))
        return values if order == 0 else torch.where(is_outside.unsqueeze(-1), 0, values)

    def _compute_correction(
        self, constants: Constants, start: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The state's rows at the phase `start`, and their `_compute_state_gain`."""
        if start is None:
            return constants["initial_rows"], constants["initial_gain"]
        rows = self._evaluate_state_rows(constants, start)
        return rows, _compute_state_gain(constants["prior"], rows)

    def _evaluate_design(
        self, constants: Constants, phases: Tensor, start: Tensor | None, order: int
    ) -> tuple[Tensor, Tensor]:
        rows, gain = self._compute_correction(constants, start)
        basis = self._evaluate_basis(constants, phases, order)
        response = basis @ gain.mT
        return basis - response @ rows, response

    @torch.no_grad()
    def to_model(
        self,
        weights: Values,
        initial_position: Values | None = None,
        initial_velocity: Values | None = None,
        *,
        duration: float | None = None,
        initial_time: float = 0.0,
        names: Sequence[str] = (),
    ) -> promp.ProMP:
        """One motion as a `kinema.ProMP`, for `Player`, `within`, `retime` and `save`.

        Its mean equals `forward` at the same times. After `from_model` it has that model's names,
        covariance, rotations and events.

        Args:
            weights: (dimension, n_basis), with no batch axis.
            names: One for each dimension, for a head that has no model.
            Others: As for `forward`.
        """
        weights = self._convert_single_weights(weights)
        constants = self._get_constants(weights)
        shapes: BatchShapes = {}
        conditions = Conditions((), initial_position, initial_velocity, duration, initial_time)
        scale, start, state = self._convert_conditions(weights, conditions, shapes)
        if broadcast_batch_shapes(shapes):
            raise InvalidInput("the initial state and the duration must have no batch axis")
        seconds = scale.duration.item()
        weights = constants["offset"] + constants["scale"] * weights
        if state is not None:
            rows, gain = self._compute_correction(constants, start)
            weights += (state - weights @ rows.mT) @ gain
        if self._model is None:
            return promp.ProMP.from_weights(
                weights.numpy(), seconds, cyclic=self.cyclic, names=names
            )
        if len(names) > 0:
            raise InvalidInput("names cannot be given for a head that from_model made")
        return self._model.with_weights(weights.numpy()).with_duration(seconds)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, cyclic={self.cyclic}"
