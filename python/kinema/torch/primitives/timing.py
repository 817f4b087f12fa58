"""Converts a head's times to phases, and refuses times that come from another clock."""

from typing import NamedTuple

import torch
from torch import Tensor

from kinema.torch.primitives import regression
from kinema.torch.primitives.arguments import (
    Values,
    convert_positive,
    convert_values,
    reject_elements,
)

# A motion is constant long before this, so such a time is a time stamp, or is in another unit.
_MAX_DURATION_COUNT = 100
# Here a float32 time resolves a thousandth of a cycle.
_MAX_FLOAT32_CYCLE_COUNT = 10_000


def convert_times(values: Values, name: str, reference: Tensor, cyclic: bool) -> Tensor:
    """As `convert_values`. A cyclic motion's times are unbounded, so they keep their precision."""
    if cyclic and regression.has_float64(reference.device):
        is_narrow = str(getattr(values, "dtype", "")).endswith(("float32", "float16"))
        reference = reference.new_empty(0, dtype=torch.float32 if is_narrow else torch.float64)
    return convert_values(values, name, reference)


class TimeScale(NamedTuple):
    """The duration in one call of a head."""

    duration: Tensor  # (..., 1), in the precision that the phases are computed in.
    max_time: Tensor | float  # Of a motion that is not cyclic.
    cyclic: bool

    @staticmethod
    def from_duration(
        seconds: Values | None, default: float, reference: Tensor, cyclic: bool
    ) -> "TimeScale":
        if cyclic and regression.has_float64(reference.device):
            reference = reference.new_empty(0, dtype=torch.float64)
        if seconds is None:
            return TimeScale(
                reference.new_full((1,), default), _MAX_DURATION_COUNT * default, cyclic
            )
        duration = convert_positive(seconds, "duration", reference).unsqueeze(-1)
        # A network may predict a very short duration, which does not make the times invalid.
        max_time = _MAX_DURATION_COUNT * duration.detach().clamp(min=default)
        return TimeScale(duration, max_time, cyclic)

    def compute_phases(self, times: Tensor, name: str) -> Tensor:
        """`times` in durations. A cyclic motion's are reduced to [0, 1]."""
        if not self.cyclic:
            requirement = (
                f"seconds from the start of the motion, within {_MAX_DURATION_COUNT} durations "
                "(subtract the start from a time stamp, or clamp it to hold the end)"
            )
            is_invalid = times.abs() > self.max_time
            return reject_elements(times, is_invalid, name, requirement) / self.duration
        if times.dtype == torch.float32:
            requirement = (
                f"float64 beyond {_MAX_FLOAT32_CYCLE_COUNT} cycles, where float32 loses the phase"
            )
            is_invalid = times.abs() > _MAX_FLOAT32_CYCLE_COUNT * self.duration
            times = reject_elements(times, is_invalid, name, requirement)
        phases = times / self.duration
        return phases - phases.detach().floor()
