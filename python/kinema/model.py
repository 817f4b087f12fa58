"""The base classes of the models."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._sources import FilePath
from kinema.errors import InvalidInput
from kinema.preparation import PreprocessingSteps
from kinema.trajectory import Motions, MotionTuple, Times, describe_dimensions, unpack_motions

# A value for each dimension, where NaN or None leaves it free; or values by name or index.
Target = ArrayLike | Sequence[float | None] | dict[str, float] | dict[int, float]

_NativePrimitive = _kinema.ProMP | _kinema.DMP
_NativeSeriesModel = _kinema.Classifier | _kinema.Regressor | _kinema.Encoder
_NativeModel = _NativePrimitive | _NativeSeriesModel | _kinema.SkillLibrary
_Options = TypeVar("_Options")


class Event(NamedTuple):
    """A switch of a discrete column, or an opening or closing of an analogue gripper.

    Attributes:
        column: The column's index.
        time: Seconds from the motion's start.
        value: The column's level after the event.
    """

    column: int
    time: float
    value: float


class Model:
    """A learned model. It never changes: operations return new models, and arrays are copies.

    Models are made by fitting or by `load`. They pickle exactly, and threads may share one.
    """

    __slots__ = ("_native", "_summary")

    def __init__(self, native: _NativeModel, summary: object = None) -> None:
        self._native = native
        self._summary = summary

    @property
    def dimension(self) -> int:
        """The number of values in each sample of a motion."""
        return self._native.dimension()

    @property
    def names(self) -> list[str]:
        """One for each dimension, or none."""
        return list(self._native.names())

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write a file for `load` and the command line. A failure leaves any old one as it was.

        Without `overwrite`, it replaces only a model of the same kind, or one that `save` wrote.
        """
        _kinema.save(self._native, os.fspath(path), bool(overwrite))

    def _describe_dimensions(self) -> str:
        return describe_dimensions(self.dimension, self.names)

    def _to_dense(self, values: Target | None) -> ArrayLike | Sequence[float | None] | None:
        """A target with a value for each dimension."""
        if not isinstance(values, dict):
            return values
        dense = [math.nan] * self.dimension
        names = self.names
        for key, value in values.items():
            if key not in names and key not in range(len(dense)):
                dimensions = self._describe_dimensions()
                raise InvalidInput(f"the model has {dimensions}, and none of them is {key!r}")
            dense[names.index(key) if isinstance(key, str) else key] = value
        return dense

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), _kinema.pack(self._native), self._summary)

    def __deepcopy__(self, memo: object) -> "Model":
        return type(self)(self._native, self._summary)


class Primitive(Model):
    """A model that generates motion."""

    __slots__ = ()
    _native: _NativePrimitive

    @property
    def duration(self) -> float:
        """Seconds that the motion or one cycle takes."""
        return self._native.duration()

    @property
    def is_timed(self) -> bool:
        """False while `duration` is a placeholder, because the demonstrations had no times."""
        return _kinema.is_timed(self._native)

    @property
    def cyclic(self) -> bool:
        """Whether the motion repeats. Its duration is then one cycle, and every time is valid."""
        return self._native.is_cyclic()

    @property
    def n_basis(self) -> int:
        """Basis functions in each dimension."""
        return self._native.n_basis()

    @property
    def rotations(self) -> list[str]:
        """A line for each quaternion and each angle that wraps, as stated or recognised."""
        return list(self._native.rotations())

    @property
    def events(self) -> list[Event]:
        """The switches of discrete columns and the swings of analogue grippers, in time order."""
        return [Event(*fields) for fields in self._native.events()]

    @property
    def discrete_columns(self) -> list[int]:
        """The indices of the columns that change only at events."""
        return list(self._native.discrete_columns())

    @property
    def preprocessing(self) -> PreprocessingSteps | None:
        """The steps that ran on the demonstrations, which `kinema.report` repeats.

        None for a version 1 file, and for a blend or chain of models whose steps differ.
        """
        steps = self._native.preprocessing()
        return None if steps is None else PreprocessingSteps(*steps)


class SeriesModel(Model):
    """A model that takes series."""

    __slots__ = ()
    _native: _NativeSeriesModel

    def _unpack_series(
        self, series: Motions, times: Times, channels_first: bool | None = None
    ) -> list[MotionTuple]:
        return unpack_motions(
            series, times, "series", channels_first=channels_first, dimension=self.dimension
        )


def _unpickle(model_type: type[Model], packed: bytes, summary: object) -> Model:
    return model_type(_kinema.unpack(packed), summary)


def set_options(options: _Options, arguments: Mapping[str, object]) -> _Options:
    """Set the fields of an options struct that `arguments` names. None keeps the default."""
    for name, value in arguments.items():
        try:
            if value is not None and hasattr(type(options), name):
                setattr(options, name, value)
        except TypeError:
            default = getattr(options, name)
            raise InvalidInput(f"{name} cannot be {value!r}; its default is {default!r}") from None
    return options
