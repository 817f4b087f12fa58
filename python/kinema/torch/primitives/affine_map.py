"""A head's motion at given times, as an affine function of its weights."""

from typing import NamedTuple

import torch
from torch import Tensor

from kinema.torch.primitives.arguments import broadcast_batch_shapes


class AffineMap(NamedTuple):
    """motion = design @ (scale * weights + offset).mT + response @ state.mT"""

    design: Tensor  # (..., time, weight)
    response: Tensor | None  # (..., time, 2), if there is an initial state.
    state: Tensor | None  # (..., dimension, 2): the position and its derivative in normalised time.
    scale: Tensor  # (dimension, 1)
    offset: Tensor  # (..., dimension, weight)
    batch_shape: list[int]
    has_time_axis: bool

    def apply(self, weights: Tensor) -> Tensor:
        """(..., dimension, time), from (..., dimension, weight)."""
        coefficients = torch.addcmul(self.offset, self.scale, weights)
        if self.state is None or self.response is None:
            return coefficients @ self.design.mT
        if self.design.ndim > 2:  # A second product costs less than copying a batch of designs.
            return coefficients @ self.design.mT + self.state @ self.response.mT
        return _concatenate(coefficients, self.state) @ _concatenate(self.design, self.response).mT

    def format_result(self, motion: Tensor) -> Tensor:
        """From (..., dimension, time) to the layout of the public results."""
        return (motion.mT if self.has_time_axis else motion.squeeze(-1)).contiguous()


def _concatenate(left: Tensor, right: Tensor) -> Tensor:
    """Along the last axis, with the others broadcast."""
    shape = broadcast_batch_shapes({"left": left.shape[:-1], "right": right.shape[:-1]})
    return torch.cat([left.expand(*shape, -1), right.expand(*shape, -1)], -1)
