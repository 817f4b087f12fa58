"""Recognising a motion from its first part, and completing it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from kinema import _kinema
from kinema._arrays import Floats
from kinema._labels import format_label, format_labels
from kinema._sources import Columns
from kinema.fit_summary import Glitch, to_glitches, warn_of_event_mismatches
from kinema.model import Model
from kinema.promp import Periods, ProMP, make_fit_options
from kinema.trajectory import Motion, Motions, Times, Trajectory, unpack_motion, unpack_motions


@dataclass(frozen=True, eq=False)
class Recognition:
    """The result of recognising a prefix of a motion.

    Attributes:
        skill: The label of the most probable skill.
        known: False if the motion is an outlier to that skill.
        probabilities: Of each skill, in the order of `SkillLibrary.labels`, given that the motion
            is one of them.
        progress: The elapsed fraction of that skill's duration.
        strangeness: The distance from that skill. Over 1, the motion is not known.
    """

    skill: str
    known: bool
    probabilities: Floats
    progress: float
    strangeness: float

    @property
    def label(self) -> str | None:
        """The most probable skill, or None if the motion is an outlier."""
        return self.skill if self.known else None


@dataclass(frozen=True, eq=False)
class Completion(Recognition):
    """A recognition with the predicted continuation as `skill`, even if it is not `known`.

    Attributes:
        rest: Starts at the time and the values of the prefix's last sample.
        std: (time, dimension): the expected RMS error of `rest`, including the observation noise
            and the uncertainty of the progress and, unless one is requested, of the skill.
        model: The whole motion at the observed speed. `rest` starts at `progress` of its duration.
    """

    rest: Trajectory
    std: Floats
    model: ProMP


def _to_completion(labels: Sequence[str], parts: Any) -> Completion:
    (skill, known, probabilities, progress, strangeness), rest, std, model = parts
    rest, model = Trajectory._adopt(rest), ProMP(model)
    return Completion(labels[skill], known, probabilities, progress, strangeness, rest, std, model)


class SkillLibrary(Model):
    """One ProMP for each skill, and a recogniser. `library[label]` is a skill's ProMP.

    A prefix starts where the motion does, and may run at any speed. Its times matter only where
    its samples are uneven; an array without them lasts one second.
    """

    __slots__ = ()
    _native: _kinema.SkillLibrary
    _summary: tuple[Glitch, ...] | None

    @classmethod
    def fit(
        cls,
        demos: Motions,
        labels: Iterable[object] | None = None,
        times: Times = None,
        n_basis: int | None = None,
        *,
        remove_glitches: bool = True,
        trim: bool | None = None,
        align: bool = False,
        quaternions: Columns = (),
        degrees: Columns = (),
        radians: Columns = (),
        plain: Columns = (),
        rotation_vectors: Columns = (),
        periods: Periods = (),
        discrete: Columns | None = None,
        grippers: Columns | None = None,
        align_events: bool = True,
    ) -> "SkillLibrary":
        """Learn a skill for each label. The other arguments are those of `ProMP.fit`.

        Labels are as in `train_classifier`. Without them, `kinema.group` finds the skills, and
        they are called "0", "1", ...
        """
        options = make_fit_options(locals())
        parts = unpack_motions(demos, times, "demos")
        texts = None if labels is None else format_labels(labels)
        native, glitches = _kinema.SkillLibrary.fit(parts, texts, options)
        members: dict[str, list[int]] = {}
        for index, label in enumerate(texts or ()):
            members.setdefault(label, []).append(index)
        for label, indices in members.items():
            mismatches = native.skill(label).find_event_mismatches([parts[i] for i in indices])
            warn_of_event_mismatches(indices[position] for position in mismatches)
        return cls(native, to_glitches(glitches))

    @property
    def glitches(self) -> tuple[Glitch, ...] | None:
        """The values that the fit excluded; None if the library came from a file."""
        return self._summary

    @property
    def labels(self) -> list[str]:
        """The skills' labels: sorted, or in the order of their numbers if they were found."""
        return list(self._native.labels())

    def recognise(
        self,
        prefix: Motion,
        times: ArrayLike | None = None,
        *,
        evidence: Literal["both", "developments", "likelihood"] = "both",
    ) -> Recognition:
        """Estimate the skill and the progress. `evidence` selects the scores that rank skills."""
        fields = self._native.recognise(unpack_motion(prefix, times), evidence)
        return Recognition(self.labels[fields[0]], *fields[1:])

    def complete(
        self,
        prefix: Motion,
        times: ArrayLike | None = None,
        *,
        skill: object = None,
        samples: int | None = None,
    ) -> Completion:
        """Recognise the motion and predict its rest.

        Args:
            prefix: (time, dimension). NaN marks a missing value.
            times: One for each sample.
            skill: The label of the skill to continue, instead of the most probable.
            samples: The length of `rest`. The default follows the prefix's mean sample rate.
        """
        label = None if skill is None else format_label(skill)
        parts = self._native.complete(unpack_motion(prefix, times), label, samples)
        return _to_completion(self.labels, parts)

    def tracker(self) -> "SkillTracker":
        """A new tracker, to follow a motion sample by sample."""
        return SkillTracker(self)

    def __getitem__(self, label: object) -> ProMP:
        return ProMP(self._native.skill(format_label(label)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<SkillLibrary: {len(self)} skills, {self._describe_dimensions()}>"


class SkillTracker:
    """Online recognition in bounded time and memory, with the same results as the library."""

    __slots__ = ("_labels", "_native")

    def __init__(self, library: SkillLibrary) -> None:
        self._labels = library.labels
        self._native = _kinema.SkillTracker(library._native)

    def update(self, sample: ArrayLike, time: float | None = None) -> Recognition | None:
        """Append a sample. `time` defaults to the previous time plus 1.

        Returns None until every column has had a value.
        """
        fields = self._native.update(sample, time)
        return None if fields is None else Recognition(self._labels[fields[0]], *fields[1:])

    def complete(self, *, skill: object = None, samples: int | None = None) -> Completion:
        """As `SkillLibrary.complete`, for the samples so far."""
        label = None if skill is None else format_label(skill)
        return _to_completion(self._labels, self._native.complete(label, samples))

    def reset(self) -> None:
        """Discard all samples, to start a new motion."""
        self._native.reset()
