"""Classifying, regressing, grouping, comparing, skill libraries and reports."""

import io
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from plain import recognition as plain

# isort: split
import numpy as np
import torch
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from aeon.transformations.collection.convolution_based import MiniRocket
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import adjusted_rand_score, confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinema
from cases import Case, Draw
from kinema.sklearn import DevelopmentClassifier, DevelopmentRegressor, DevelopmentTransformer


def labelled(draw: Draw, kinds: int, each: int, length: int, dimension: int) -> tuple[Any, Any]:
    series = np.concatenate([draw.motions(each, length, dimension) for _ in range(kinds)])
    return series, np.repeat(np.arange(kinds), each)


def shape_of(series: Any) -> str:
    return " × ".join(map(str, series.shape))


def on_fitted(fit: Callable[[], Any], use: Callable[[Any], Any]) -> Callable[[], Any]:
    """A use of a model that the first call fits, which is not timed."""
    fitted = cache(fit)
    return lambda: use(fitted())


def mostly_equal(ours: Any, theirs: Any) -> None:
    assert np.mean(np.asarray(ours, int) == theirs) > 0.9


def correlated(ours: Any, theirs: Any) -> None:
    assert np.corrcoef(ours, theirs)[0, 1] > 0.9


def series_cases(draw: Draw) -> Iterator[Case]:
    series, labels = labelled(
        draw,
        draw.size((2, 4), (5, 10)),
        draw.size((5, 12), (25, 50)),
        draw.size((20, 60), (100, 250)),
        draw.size((1, 3), (3, 9)),
    )
    targets, turned = series[:, -1, 0], np.ascontiguousarray(series.mT)
    case = partial(Case, shape=shape_of(series), peer="MiniRocket")
    estimator = partial(case, interface="scikit-learn")

    def train() -> Any:
        return kinema.train_classifier(series, labels)

    def their_train() -> Any:
        return MiniRocketClassifier(random_state=0).fit(turned, labels)

    their_labels = on_fitted(their_train, lambda model: model.predict(turned))
    yield case("train_classifier", ours=train, theirs=their_train)
    classify = on_fitted(train, lambda model: model.classify(series).labels)
    yield case("Classifier.classify", ours=classify, theirs=their_labels, check=mostly_equal)
    fit: Callable[[], Any] = partial(DevelopmentClassifier(random_state=0).fit, series, labels)
    yield estimator("DevelopmentClassifier.fit", ours=fit, theirs=their_train)
    predict = on_fitted(fit, lambda model: model.predict(series))
    yield estimator(
        "DevelopmentClassifier.predict", ours=predict, theirs=their_labels, check=mostly_equal
    )

    # A weight changes the peer's time by one multiplication, so its unweighted fit stands in.
    sample_weight = draw.random.uniform(0.5, 2, len(series))
    weighted = partial(kinema.train_classifier, series, labels, sample_weight=sample_weight)
    yield case("train_classifier, sample_weight", ours=weighted, theirs=their_train)
    scores = on_fitted(fit, lambda model: model.decision_function(series))
    yield estimator("DevelopmentClassifier.decision_function", ours=scores, theirs=their_labels)

    their_fit = partial(MiniRocketRegressor(random_state=0).fit, turned, targets)
    their_numbers = on_fitted(their_fit, lambda model: model.predict(turned))
    for make, name, model in (
        (case, "Regressor", kinema.Regressor),
        (estimator, "DevelopmentRegressor", DevelopmentRegressor(random_state=0)),
    ):
        fit = partial(model.fit, series, targets)
        yield make(f"{name}.fit", ours=fit, theirs=their_fit)
        predict = on_fitted(fit, lambda model: model.predict(series))
        yield make(f"{name}.predict", ours=predict, theirs=their_numbers, check=correlated)

    their_fit = partial(MiniRocket(random_state=0).fit, turned)
    their_rows = on_fitted(their_fit, lambda model: model.transform(turned))
    fit = partial(kinema.Encoder.fit, series)
    yield case("Encoder.fit", ours=fit, theirs=their_fit)
    encode = on_fitted(fit, lambda model: model.encode(series))
    yield case("Encoder.encode", ours=encode, theirs=their_rows)
    fit = partial(DevelopmentTransformer(random_state=0).fit, series)
    yield estimator("DevelopmentTransformer.fit", ours=fit, theirs=their_fit)
    transform = on_fitted(fit, lambda model: model.transform(series))
    yield estimator("DevelopmentTransformer.transform", ours=transform, theirs=their_rows)


def make_segmentation_cases(draw: Draw) -> Iterator[Case]:
    length, dimension = draw.size((32, 60), (100, 200)), draw.size((2, 3), (3, 6))
    series, labels = labelled(draw, draw.size((2, 3), (4, 6)), 10, length, dimension)
    selected = draw.random.permutation(len(series))[: draw.size((3, 6), (20, 30))]
    recording, clips = np.concatenate(series[selected]), series[selected]
    train = cache(partial(kinema.train_classifier, series, labels))
    their_train = cache(partial(MiniRocketClassifier(random_state=0).fit, series.mT.copy(), labels))
    case = partial(Case, shape=shape_of(recording), peer="MiniRocket")

    def segment_peer() -> Any:
        return plain.classify_windows(their_train(), recording, length)

    def push_blocks() -> Any:
        segmenter = kinema.Segmenter(train())
        return [*map(segmenter.push, np.array_split(recording, 50)), segmenter.finish()]

    def permute_dimensions() -> Any:
        batch = np.tile(clips.mT, (dimension + 1, 1, 1, 1))
        for column in range(dimension):
            batch[column, :, column] = np.roll(clips[..., column], 1, 0)
        return their_train().predict_proba(np.concatenate(batch))

    def check_centres(ours: Any, theirs: Any) -> None:
        centres = np.asarray(ours.labels)[length // 2 :: length]
        assert np.mean(centres == theirs[length // 2 :: length].astype(str)) > 0.6

    segment = on_fitted(train, lambda model: kinema.segment(model, recording))
    yield case("segment", ours=segment, theirs=segment_peer, check=check_centres)
    yield case("Segmenter.push, 50 blocks", ours=push_blocks, theirs=segment_peer)
    yield case(
        "report, timeline",
        ours=on_fitted(train, partial(page_of, [[recording]])),
        theirs=lambda: svg_of([recording], segment_peer()[None]),
        peer="matplotlib, MiniRocket",
    )
    yield case(
        "Classifier.compute_dimension_importance",
        shape=shape_of(clips),
        ours=on_fitted(train, lambda model: model.compute_dimension_importance(clips)),
        theirs=permute_dimensions,
    )


def other_mode_cases(draw: Draw) -> Iterator[Case]:
    kinds, dimension = draw.size((2, 3), (3, 5)), draw.size((1, 3), (3, 6))
    each, length = draw.size((5, 10), (30, 60)), draw.size((15, 30), (60, 150))
    series, labels = labelled(draw, kinds, each, length, dimension)

    def paths_of(some: Any) -> Any:
        """(x, ∫x dt), standardised and from the origin."""
        values = (some - some.mean((0, 1))) / some.std((0, 1))
        both = np.concatenate([values, values.cumsum(1) / some.shape[1]], axis=2)
        return np.pad(both, ((0, 0), (1, 0), (0, 0)))

    def by_signature() -> Any:
        ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(0, 4, 6)))
        return ridge.fit(plain.signatures(paths_of(series), 4000), labels)

    train = partial(kinema.train_classifier, series, labels, mode="signature")
    yield Case("train_classifier, signature", shape_of(series), train, by_signature, "pysiglib")

    few, their_labels = series[:: each // 4, :: length // 15], labels[:: each // 4]

    def by_matrix_exp() -> None:
        """Five epochs, as Kinema runs with one before its closing four."""
        steps = torch.tensor(np.diff(paths_of(few), axis=1), dtype=torch.float32)
        generators = (0.1 * torch.randn(steps.shape[2], 16, 6, 6)).requires_grad_()
        head = torch.nn.Linear(16 * 36, kinds)
        optimiser = torch.optim.Adam([generators, *head.parameters()], 0.004)
        for _ in range(5):
            turns = torch.matrix_exp(torch.tensordot(steps, generators - generators.mT, 1))
            state = turns[:, 0]
            for turn in turns.unbind(1)[1:]:
                state = state @ turn
            optimiser.zero_grad()
            scores = head(state.flatten(1))
            torch.nn.functional.cross_entropy(scores, torch.tensor(their_labels)).backward()
            optimiser.step()

    train = partial(kinema.train_classifier, few, their_labels, max_epochs=1)
    yield Case("train_classifier, trained", shape_of(few), train, by_matrix_exp, "PyTorch")


def grouping_cases(draw: Draw) -> Iterator[Case]:
    motions, _ = labelled(
        draw,
        draw.size((2, 3), (4, 9)),
        draw.size((6, 12), (50, 120)),
        draw.size((50, 150), (150, 400)),
        draw.size((2, 3), (4, 7)),
    )

    def same_groups(ours: Any, theirs: Any) -> None:
        assert adjusted_rand_score(ours, theirs) > 0.9

    ours, theirs = partial(kinema.group, motions), partial(plain.group, motions)
    yield Case("group", shape_of(motions), ours, theirs, "SciPy", check=same_groups)


def comparison_cases(draw: Draw) -> Iterator[Case]:
    count, length = draw.size((8, 20), (100, 300)), draw.size((30, 80), (100, 300))
    first, second = np.split(draw.motions(2 * count, length, draw.size((2, 3), (4, 7))), 2)
    second += 1

    def both_differ(ours: Any, theirs: float) -> None:
        assert ours.different and theirs <= 0.05

    case = partial(Case, shape=shape_of(first), check=both_differ)
    yield case(
        "two_sample_test",
        ours=partial(kinema.two_sample_test, first, second),
        theirs=partial(plain.two_sample_test, first, second),
    )
    yield case(
        "two_sample_test, a model",
        ours=on_fitted(
            partial(kinema.ProMP.fit, first, n_basis=15),
            lambda model: kinema.two_sample_test(model, second),
        ),
        theirs=on_fitted(
            partial(plain.Primitive.fit, first), lambda model: plain.check_model(model, second)
        ),
    )


def skill_cases(draw: Draw) -> Iterator[Case]:
    kinds, length = draw.size((2, 3), (6, 12)), draw.size((40, 90), (200, 500))
    motions, labels = labelled(
        draw, kinds, draw.size((4, 8), (10, 20)), length, draw.size((2, 3), (4, 7))
    )
    prefix = motions[-1, : length // 2]
    fit = partial(kinema.SkillLibrary.fit, motions, labels)
    their_fit = partial(plain.SkillLibrary, motions, labels)
    library, their_library = cache(fit), cache(their_fit)
    case = partial(Case, shape=f"{shape_of(motions)}, {kinds} skills")

    def same_answer(ours: Any, theirs: Any) -> None:
        assert int(ours.skill) == theirs[0] and abs(ours.progress - theirs[1]) < 0.15

    def same_goal(ours: Any, theirs: Any) -> None:
        np.testing.assert_allclose(ours.rest.values[-1], theirs[0][-1], atol=1.5)

    def track() -> Any:
        tracker = library().tracker()
        return [tracker.update(sample) for sample in prefix][-1]

    def their_track() -> Any:
        return [their_library().recognise(prefix[:seen]) for seen in range(2, len(prefix) + 1)][-1]

    yield case("SkillLibrary.fit", ours=fit, theirs=their_fit)
    yield case(
        "SkillLibrary.recognise",
        ours=lambda: library().recognise(prefix),
        theirs=lambda: their_library().recognise(prefix),
        check=same_answer,
    )
    yield case(
        "SkillLibrary.complete",
        ours=lambda: library().complete(prefix, samples=length // 2),
        theirs=lambda: their_library().complete(prefix, length // 2),
        check=same_goal,
    )
    yield case("SkillTracker.update", ours=track, theirs=their_track, check=same_answer)


def svg_of(panels: list[Any], heat: Any) -> str:
    """A figure with a panel of lines for each array (time, line), and a heat map."""
    figure, text = Figure(figsize=(3 * len(panels) + 3, 2.4)), io.StringIO()
    *axes, last = figure.subplots(1, len(panels) + 1)
    for panel, lines in zip(axes, panels, strict=True):
        panel.plot(lines)
    last.imshow(heat)
    figure.savefig(text, format="svg")
    return text.getvalue()


def report_cases(draw: Draw) -> Iterator[Case]:
    """The peer only draws: it is given no model to evaluate, and writes no diagnostics."""
    kinds, each = draw.size((2, 2), (3, 4)), draw.size((4, 8), (15, 30))
    length, dimension = draw.size((40, 90), (200, 500)), draw.size((2, 3), (5, 9))
    series, labels = labelled(draw, kinds, each, length, dimension)
    demos, stride = series[:each], length // 150 + 1

    def draw_primitive() -> str:
        return svg_of(list(demos[:20, ::stride].T), np.corrcoef(np.concatenate(demos).T))

    def draw_classes() -> str:
        groups = [series[labels == label][:12, ::stride, :3] for label in range(kinds)]
        return svg_of(
            [lines for one in groups for lines in one.T], confusion_matrix(labels, labels)
        )

    for name, fit, given, theirs in (
        ("ProMP", partial(kinema.ProMP.fit, demos), [demos], draw_primitive),
        ("DMP", partial(kinema.DMP.fit, demos[0]), [demos], draw_primitive),
        (
            "Classifier",
            partial(kinema.train_classifier, series, labels),
            [series, labels],
            draw_classes,
        ),
        (
            "SkillLibrary",
            partial(kinema.SkillLibrary.fit, series, labels),
            [series, labels],
            draw_classes,
        ),
    ):
        ours = on_fitted(fit, partial(page_of, given))
        yield Case(f"report, {name}", shape_of(given[0]), ours, theirs, "matplotlib")


def page_of(given: list[Any], model: Any) -> str:
    return kinema.report(model, *given)


def cases(draw: Draw) -> Iterator[Case]:
    for some in (
        series_cases,
        make_segmentation_cases,
        other_mode_cases,
        grouping_cases,
        comparison_cases,
        skill_cases,
        report_cases,
    ):
        yield from some(draw)
