"""Steps of the preprocessing pipeline. Neither function changes a value."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema.trajectory import Motion, Motions, Times, Trajectory, unpack_motion, unpack_motions


class PreprocessingSteps(NamedTuple):
    """The steps that ran on a model's demonstrations. `model.rotations` has the detected rotations.

    Attributes:
        remove_glitches: Sensor spikes and sentinel values were treated as missing.
        cut_cycles: The recordings were cut into cycles.
        trim: The idle rows at both ends were removed. It is skipped with `cut_cycles`.
        align: The demonstrations were aligned by dynamic time warping.
        align_events: They were aligned on their events. False if there were none.
        motion_interval: If their idle times differed, the onset and the end onto which each motion
            was retimed, as fractions of the duration. Otherwise None.
    """

    remove_glitches: bool
    cut_cycles: bool
    trim: bool
    align: bool
    align_events: bool = False
    motion_interval: tuple[float, float] | None = None


def trim(recording: Motion, times: ArrayLike | None = None) -> Trajectory:
    """Remove the leading and trailing rows in which no column moves.

    The other rows keep their times. A column with a constant rate, such as a counter, does not
    count. A recording without motion is returned unchanged.
    """
    return Trajectory._adopt(_kinema.trim(unpack_motion(recording, times)))


def align(demos: Motions, times: Times = None, *, remove_glitches: bool = True) -> list[Trajectory]:
    """Retime the demonstrations onto the one nearest to their mean, by dynamic time warping.

    The warps are smooth and strictly increasing, and run from 0 to the mean duration. `demos` and
    `times` are those of `ProMP.fit`. With `remove_glitches`, glitches do not affect the warps, but
    remain in the result.
    """
    aligned = _kinema.align(unpack_motions(demos, times, "demos"), bool(remove_glitches))
    return [Trajectory._adopt(parts) for parts in aligned]
