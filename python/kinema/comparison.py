"""Two-sample and goodness-of-fit tests for motions."""

from dataclasses import dataclass

from kinema import _kinema
from kinema.errors import InvalidInput
from kinema.model import Model, set_options
from kinema.promp import ProMP
from kinema.trajectory import Motions, unpack_motions

_DEFAULTS = _kinema.ComparisonOptions()


@dataclass(frozen=True)
class Comparison:
    """The outcome of `two_sample_test`.

    Attributes:
        p_value: The minimum of the aspects' p-values.
        different: Whether `p_value` is at most the significance level.
        aspects: The p-value of each tested property, adjusted for multiple testing.
        distance: The characteristic-function distance of the standardised sets. None for a model.
    """

    p_value: float
    different: bool
    aspects: dict[str, float]
    distance: float | None


def two_sample_test(
    a: Motions | ProMP,
    b: Motions | ProMP,
    seed: int = _DEFAULTS.seed,
    *,
    channels_first: bool | None = None,
    level: float = _DEFAULTS.level,
    permutations: int = _DEFAULTS.permutations,
) -> Comparison:
    """Test whether two sets of motions come from one distribution, by a permutation test.

    With a ProMP on one side, test whether it reproduces the demonstrations on the other, which may
    be those it was fitted on. A mixture tests each against its most probable component.

    Args:
        a: Trajectory objects or arrays of any lengths, or one array (series, time, dimension). NaN
            marks a missing value, and the sets may differ in sample rate and gaps. Either all
            series have times, or none has.
        b: The other side, in the same form.
        seed: Seeds the generators and the permutations.
        channels_first: Whether arrays are (channel, time), as in aeon and sktime. With None, they
            are (time, dimension), and those that look transposed are refused.
        level: Significance level (type I error rate). Sets too small to attain it are rejected.
        permutations: Random permutations, or samples of the model.
    """
    options = set_options(_kinema.ComparisonOptions(), locals())
    if not isinstance(a, Model) and not isinstance(b, Model):
        first, second = (
            unpack_motions(side, None, name, channels_first=channels_first)
            for side, name in ((a, "a"), (b, "b"))
        )
        return Comparison(*_kinema.compare_sets(first, second, options))
    model, motions = (a, b) if isinstance(a, Model) else (b, a)
    if not isinstance(model, ProMP) or isinstance(motions, Model):
        raise InvalidInput("one side may be a ProMP, and the other must hold motions")
    demonstrations = unpack_motions(
        motions,
        None,
        "the demonstrations",
        channels_first=channels_first,
        dimension=model.dimension,
    )
    return Comparison(*_kinema.check_model(model._native, demonstrations, options))
