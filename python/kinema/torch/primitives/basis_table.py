"""Piecewise-polynomial tables of the C++ bases, which any device can evaluate and differentiate."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kinema import _kinema
from kinema._arrays import Floats
from kinema.prodmp_basis import StateDerivative
from kinema.torch._native import call_with_arrays, is_eager, is_forward_mode
from kinema.torch.primitives import regression

# Maps points in [0, 1] and a derivative to (point, basis function).
BasisFunction = Callable[[Floats, StateDerivative], Floats]
Constants = dict[str, Tensor]

DERIVATIVES: tuple[StateDerivative, ...] = ("position", "velocity", "acceleration")

# The polynomials' degree, and their error relative to the largest value.
_ACCURACY = {torch.float32: (3, 1e-7), torch.float64: (7, 1e-12)}
_INTERVAL_COUNTS = (32, 64, 128, 256, 512, 1024, 2048)


def build_table(evaluate_basis: BasisFunction, dtype: torch.dtype) -> Floats:
    """(derivative, power, interval, basis function): coefficients in each interval's fraction."""
    degree, tolerance = _ACCURACY[dtype]
    # Chebyshev-Lobatto nodes include both ends, so the pieces join. The midpoint tests the result.
    nodes = (1 - np.cos(np.linspace(0, np.pi, degree + 1))) / 2
    fractions, powers = np.append(nodes, 0.5), np.arange(degree + 1)

    def interpolate(derivative: StateDerivative, interval_count: int) -> tuple[Floats, bool]:
        points = np.add.outer(fractions, np.arange(interval_count)) / interval_count
        values = evaluate_basis(points.ravel(), derivative).reshape(len(fractions), -1)
        coefficients = np.linalg.solve(np.power.outer(nodes, powers), values[:-1])
        error = np.abs(0.5**powers @ coefficients - values[-1]).max()
        is_accurate = bool(error <= tolerance * np.abs(values).max())
        return coefficients.reshape(degree + 1, interval_count, -1), is_accurate

    # The acceleration is the least smooth, so it sets the resolution.
    for interval_count in _INTERVAL_COUNTS:
        accelerations, is_accurate = interpolate("acceleration", interval_count)
        if is_accurate:
            break
    lower_orders = [interpolate(derivative, interval_count)[0] for derivative in DERIVATIVES[:2]]
    return np.stack([*lower_orders, accelerations])


def evaluate_table(table: Tensor, points: Tensor) -> Tensor:
    """(..., basis function), from one derivative's table at `points` in [0, 1]. NaN propagates."""
    if points.is_cpu and not points.requires_grad and is_eager(points) and not is_forward_mode():
        return torch.from_numpy(
            call_with_arrays(_kinema.evaluate_polynomial_table, (table, points))
        )
    interval_count = table.shape[1]
    scaled = points * interval_count
    intervals = scaled.detach().nan_to_num(0.0).clamp(0, interval_count - 1).long()
    *coefficients, leading = table.unbind()
    values = torch.embedding(leading, intervals)
    # Broadcasting along the short last axis would prevent vectorisation.
    fractions = (scaled - intervals).unsqueeze(-1).expand_as(values).contiguous()
    for coefficient in reversed(coefficients):
        values = torch.addcmul(torch.embedding(coefficient, intervals), values, fractions)
    return values


class TabulatedModule(torch.nn.Module):
    """A module with constant tensors in float32 and float64, which casts leave unchanged."""

    def _tabulate(self, evaluate_basis: BasisFunction, arrays: dict[str, Floats]) -> None:
        """Stores `arrays`, and the basis as `table`."""
        self._host_constants = {
            dtype: {
                name: torch.tensor(array, dtype=dtype, device="cpu")
                for name, array in {**arrays, "table": build_table(evaluate_basis, dtype)}.items()
            }
            for dtype in (torch.float32, torch.float64)
        }
        self._move_constants(torch.empty(0).device)

    def _move_constants(self, device: torch.device) -> None:
        self._device_constants = {
            dtype: {name: tensor.to(device) for name, tensor in constants.items()}
            for dtype, constants in self._host_constants.items()
            if dtype == torch.float32 or regression.has_float64(device)
        }

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        # Buffers would be rounded by `half` and erased by `to_empty`. These follow only the device.
        self._move_constants(fn(self._device_constants[torch.float32]["scale"].clone()).device)
        return super()._apply(fn, recurse)

    def _get_constants(self, reference: Tensor) -> Constants:
        if self._device_constants[torch.float32]["scale"].device == reference.device:
            return self._device_constants[reference.dtype]
        constants = self._host_constants[reference.dtype]
        return {name: tensor.to(reference.device) for name, tensor in constants.items()}
