"""Playing a policy's action chunks in a control loop."""

from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from kinema import _kinema
from kinema.errors import InvalidInput
from kinema.limits import Limits, unpack_limits
from kinema.model import Model, Target
from kinema.player import MotionState, _BasePlayer, _make_state


class _ActionColumns(Model):
    """The columns of the actions. Like a model, it resolves the keys of dicts."""

    __slots__ = ("_dimension", "_names")

    def __init__(self, dimension: int, names: Iterable[str]) -> None:
        self._dimension, self._names = dimension, list(names)

    @property
    def dimension(self) -> int:
        return self._dimension

    @property
    def names(self) -> list[str]:
        return self._names

    def find_discrete_index(self, column: object) -> int:
        """The index of a name, or of an index that may count from the end."""
        if isinstance(column, str) and column in self._names:
            return self._names.index(column)
        count = self._dimension
        if (
            isinstance(column, int | np.integer)
            and not isinstance(column, bool)
            and -count <= column < count
        ):
            return int(column) % count
        raise InvalidInput(
            f"discrete has {column!r}, expected an index or one of names: "
            f"the actions have {self._describe_dimensions()}"
        )


class ChunkPlayer(_BasePlayer):
    """Fuses overlapping chunks of position targets into commands with continuous acceleration.

    No sequence of chunks gives commands that exceed the limits. Any thread may call `add_chunk`
    while another calls `step`. All durations are in seconds.

    Args:
        limits: The robot's limits.
        initial_position: Where the robot is at rest at time 0.
        period: The time step.
        smoothing: The time constant of the smoothness prior. Motion above 1 / (2 pi smoothing) Hz
            is suppressed.
        memory: A chunk that starts this much earlier than another has 1/e of its weight.
        timeout: How long after the time of the last action the player may still move towards it.
        horizon: How far ahead of the clock a chunk may end.
        discrete: The indices or names of the columns that switch between the actions' values,
            without smoothing or derivative limits. By default, those that alone have no derivative
            limit, while they take at most two values.
        names: One for each column. They select the joints of `limits`, and the keys of dicts.
    """

    __slots__ = ("_columns",)
    _native: _kinema.ChunkPlayer

    def __init__(
        self,
        limits: Limits,
        initial_position: Target,
        period: float = 1e-3,
        *,
        smoothing: float = 0.04,
        memory: float = 0.5,
        timeout: float = 1.0,
        horizon: float = 60.0,
        discrete: int | str | Iterable[int | str] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        dimension = (
            len(initial_position)
            if isinstance(initial_position, dict)
            else np.asarray(initial_position).size
        )
        self._columns = _ActionColumns(dimension, () if names is None else names)
        if discrete is None:
            columns = []
        elif isinstance(discrete, str) or not isinstance(discrete, Iterable):
            columns = [discrete]
        else:
            columns = list(discrete)
        self._native = _kinema.ChunkPlayer(
            unpack_limits(limits, self._columns),
            self._columns._to_dense(initial_position),
            period,
            smoothing,
            memory,
            timeout,
            horizon,
            discrete is None,
            [self._columns.find_discrete_index(column) for column in columns],
            self._columns.names,
        )

    def add_chunk(self, times: ArrayLike, actions: ArrayLike) -> None:
        """Add position targets, of shape (time, dimension), at increasing `times`.

        The times are on the player's clock, and may begin in the past.

        Raises:
            Refused: The chunk has NaN, infinity or a wrong shape, or ends over `timeout` before or
                over `horizon` after `time`. The player is unchanged.
        """
        self._check_status(*self._native.add_chunk(times, actions), "the chunk")

    def step(self, elapsed: float | None = None) -> MotionState:
        """Advance by one period, or by `elapsed` seconds. After the last action, come to rest."""
        if elapsed is None:
            return _make_state(self._native.step())
        return _make_state(self._native.step(elapsed))

    def reset_state(self, position: Target, velocity: Target | None = None) -> None:
        """Continue from a measured state, which becomes the command. By default it is at rest.

        Pending actions stay valid, and discrete columns keep their levels.
        """
        dense = self._columns._to_dense
        self._check_status(*self._native.reset_state(dense(position), dense(velocity)), "the state")

    @property
    def discrete_columns(self) -> list[int]:
        """The indices of the columns that were discrete in the last step, stated or inferred."""
        return list(self._native.list_discrete_columns())

    def __reduce__(self) -> NoReturn:
        # Without this, `copy.copy` would return a second handle to the same clock and plan.
        raise TypeError(
            "a ChunkPlayer cannot be copied or pickled, since threads share its state: "
            "construct another from the limits and state.position"
        )

    def _check_status(self, status: _kinema.Replan, cause: str, request: str) -> None:
        if cause:
            self._raise_refusal(status, cause, request)
