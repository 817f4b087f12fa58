"""HTML reports with a model's plots and diagnostics."""

import os
from collections.abc import Iterable

from kinema import _kinema
from kinema._labels import format_labels
from kinema._sources import FilePath
from kinema.classifier import Classifier
from kinema.dmp import DMP
from kinema.errors import InvalidInput
from kinema.limits import Limits, unpack_limits
from kinema.model import Model, set_options
from kinema.motion_plan import MotionPlan
from kinema.promp import ProMP
from kinema.skills import SkillLibrary
from kinema.trajectory import Motions, Times, unpack_motions


def report(
    model: Model | MotionPlan,
    demos: Motions | None = None,
    labels: Iterable[object] | None = None,
    times: Times = None,
    *,
    channels_first: bool | None = None,
    path: FilePath | None = None,
    overwrite: bool = False,
    title: str = "",
    limits: Limits | None = None,
    trim: bool | None = None,
    align: bool | None = None,
    remove_glitches: bool | None = None,
    timeline: bool | None = None,
    window: float | None = None,
    threshold: float | None = None,
) -> str:
    """One HTML page with SVG plots, which has no script and loads nothing.

    Args:
        model: A ProMP, MotionPlan, DMP, Classifier or SkillLibrary.
        demos: Demonstrations, or series to classify. The diagnostics are computed from them.
        labels: The true class of each series, for a Classifier or a SkillLibrary.
        times: Seconds: one array for all motions, or one for each.
        channels_first: As in `train_classifier`.
        path: Also write the page there. A failure leaves any old file as it was.
        overwrite: Replace a file at `path` even if it is not a report.
        title: By default, the kind of model.
        limits: The limits to compare the motion with. They are not enforced. The default is those
            that a ProMP was planned within.
        trim: Whether to trim the demonstrations. None follows `model.preprocessing`.
        align: Likewise, whether to align them.
        remove_glitches: Likewise, whether to treat their glitches as missing.
        timeline: Whether to `segment` each of a Classifier's series and draw its timeline. With
            None, it does so for unlabelled series three times as long as the training series.
        window: As for `segment`. It implies a timeline.
        threshold: Likewise.
    """
    if isinstance(model, MotionPlan):
        model = model.model
    if not isinstance(model, ProMP | DMP | Classifier | SkillLibrary):
        raise InvalidInput(
            f"a report needs a ProMP, DMP, Classifier or SkillLibrary, not {type(model).__name__}"
        )
    if isinstance(labels, str | os.PathLike):
        raise InvalidInput(
            f"the third argument is labels; to write the page, pass path={os.fspath(labels)!r}"
        )
    if labels is not None and isinstance(model, ProMP | DMP):
        raise InvalidInput("labels are for a Classifier or a SkillLibrary")
    if limits is not None and not isinstance(model, ProMP | DMP):
        raise InvalidInput("limits are for a ProMP or a DMP")
    if not isinstance(model, Classifier) and (timeline or (window, threshold) != (None, None)):
        raise InvalidInput("timeline, window and threshold are for a Classifier")
    if demos is None:
        parts = []
    elif isinstance(model, Classifier):
        parts = model._unpack_series(demos, times, channels_first)
    else:
        parts = unpack_motions(demos, times, "demos", channels_first=bool(channels_first))
    flags = (trim, align, remove_glitches, timeline)
    trim, align, remove_glitches, timeline = (
        None if flag is None else bool(flag) for flag in flags
    )
    segmentation = set_options(_kinema.SegmentationOptions(), locals())
    texts = [] if labels is None else format_labels(labels)
    bounds = None if limits is None else unpack_limits(limits, model)
    page = _kinema.report(
        model._native,
        parts,
        texts,
        title,
        segmentation,
        trim,
        align,
        remove_glitches,
        timeline,
        bounds,
    )
    if path is not None:
        _kinema.write_page(os.fspath(path), page, bool(overwrite))
    return page.decode(errors="replace")
