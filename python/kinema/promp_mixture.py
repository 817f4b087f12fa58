"""Mixtures of probabilistic movement primitives, for demonstrations that take several routes."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kinema import _kinema
from kinema._arrays import Floats
from kinema.limits import Limits
from kinema.promp import ProMP, ViaPoint
from kinema.trajectory import Motions, Times


class ProMPMixture(ProMP):
    """A mixture with one ProMP for each route that the demonstrations take.

    It goes wherever a ProMP does, and its most probable component answers the queries. Only
    `sample` and `log_likelihood` use all components. Via-points and limits apply to every
    component, and update the weights in favour of the routes that are nearest to them.
    """

    __slots__ = ()
    _native: _kinema.ProMPMixture

    @classmethod
    def fit(
        cls,
        demos: Motions,
        times: Times = None,
        n_basis: int | None = None,
        *,
        n_components: int | None = None,
        **options: Any,
    ) -> "ProMPMixture":
        """Group the demonstrations by their paths, whatever their timing, and learn each group.

        Args:
            demos: As for `ProMP.fit`.
            times: Likewise.
            n_basis: Likewise.
            n_components: The number of routes. None finds those that are clearly separated.
            **options: The other arguments of `ProMP.fit`, except `context` and `frames`.
        """
        arguments = inspect.signature(ProMP.fit).bind(demos, times, n_basis, **options)
        arguments.apply_defaults()
        return cls._fit(
            _kinema.ProMPMixture.fit, arguments.arguments | {"n_components": n_components}
        )

    @property
    def components(self) -> list[ProMP]:
        """A model for each route, from the most demonstrated. The order never changes."""
        return [ProMP(native) for native in self._native.components()]

    @property
    def weights(self) -> Floats:
        """The probability of each component."""
        return self._native.weights()

    @property
    def assignments(self) -> list[int]:
        """The index of each demonstration's component."""
        return list(self._native.assignments())

    @property
    def most_probable_index(self) -> int:
        """The index of the component that answers the queries."""
        return self._native.most_probable_index()

    def adapt(self, via_points: Iterable[ViaPoint]) -> "ProMPMixture":
        """`ProMP.adapt` for each component. The warnings are those of the most probable one."""
        points = self._unpack_via_points(via_points)
        result = self._derive(lambda native: _kinema.adapt(native, points)[0], points)
        selected = self._native.components()[result.most_probable_index]
        for message in _kinema.adapt(selected, points)[1]:
            warnings.warn(message, stacklevel=2)
        return result

    def within(self, limits: Limits) -> "ProMPMixture":
        """`ProMP.within` for each component. Those that need the least correction gain weight."""
        return self._derive(lambda native: ProMP(native).within(limits)._native)

    def retime(self, limits: Limits, **options: bool) -> "ProMPMixture":
        """Likewise `ProMP.retime`. All components get the most probable one's duration."""
        return self._derive(lambda native: ProMP(native).retime(limits, **options)._native)

    def shortest_duration(self, limits: Limits, **options: bool) -> float:
        """The duration of `retime`'s result, in seconds."""
        return self.retime(limits, **options).duration

    def _derive(
        self,
        operation: Callable[[_kinema.ProMP], _kinema.ProMP],
        via_points: Sequence[tuple[Any, ...]] = (),
    ) -> "ProMPMixture":
        return ProMPMixture(self._native.apply(operation, via_points), self._summary)

    def __repr__(self) -> str:
        weights = ", ".join(f"{weight:.2g}" for weight in self.weights)
        return f"<ProMPMixture: weights {weights}; most probable {super().__repr__()}>"
