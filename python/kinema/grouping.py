"""Clustering unlabelled motions into skills."""

import numpy as np
from numpy.typing import NDArray

from kinema import _kinema
from kinema._sources import Columns
from kinema.promp import Periods, make_fit_options
from kinema.trajectory import Motions, Times, unpack_motions


def group(
    demos: Motions,
    times: Times = None,
    *,
    channels_first: bool | None = None,
    quaternions: Columns = (),
    degrees: Columns = (),
    radians: Columns = (),
    plain: Columns = (),
    rotation_vectors: Columns = (),
    periods: Periods = (),
) -> NDArray[np.int64]:
    """The group of each motion, numbered from 0 by first occurrence. There may be only one.

    The result depends on position and direction, and is invariant to speed, units, quaternion signs
    and input order. The arguments are those of `ProMP.fit`, with up to 5000 motions, and
    `channels_first` is as in `train_classifier`.
    """
    rotations = make_fit_options(locals()).rotations
    motions = unpack_motions(demos, times, "demos", channels_first=channels_first)
    return _kinema.group(motions, rotations)
