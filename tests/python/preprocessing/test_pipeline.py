"""The pipeline's options, and the record of its steps in a model."""

import pickle
import re

import numpy as np
import pytest
from model_kinds import SAVED

import kinema
from kinema import DMP, PreprocessingSteps, ProMP

TIMES = np.linspace(0, 1, 150)
DEFAULT_STEPS = PreprocessingSteps(remove_glitches=True, cut_cycles=False, trim=False, align=False)
TIMING_STEPS = DEFAULT_STEPS._replace(trim=True, align=True)


def make_delayed_reaches(count=8):
    """(demonstration, time, 2), each with its own delay and speed profile."""
    random = np.random.default_rng(0)
    delays, exponents, scales = random.uniform([0.05, 0.8, 0.9], [0.4, 1.3, 1.1], (count, 3)).T
    phases = np.clip(2 * (TIMES - delays[:, None]), 0, 1) ** exponents[:, None]
    shapes = np.stack([1 - np.cos(np.pi * phases), np.sin(np.pi * phases) ** 2], axis=2)
    return random.normal(scales[:, None, None] * shapes, 1e-4)


def get_report_distance(page):
    return float(re.search(r"given lie ([\d.]+)%", page)[1])


@pytest.mark.parametrize("model_type", [ProMP, DMP])
def test_the_record_is_saved_and_pickled(model_type, tmp_path):
    demos = make_delayed_reaches()
    assert model_type.fit(demos, trim=False).preprocessing == DEFAULT_STEPS
    model = model_type.fit(demos, remove_glitches=False, align=True)
    interval = model.preprocessing.motion_interval
    assert 0.2 < interval[0] < interval[1] < 0.8
    model.save(tmp_path / "model.json")
    for copy in model, kinema.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert copy.preprocessing == (False, False, False, True, False, interval)


def test_cycle_cutting_replaces_trimming():
    model = ProMP.fit([np.sin(30 * TIMES)], cyclic=True, trim=True)
    assert model.preprocessing == DEFAULT_STEPS._replace(cut_cycles=True)


def test_operations_keep_the_record():
    demos = make_delayed_reaches()
    model, dmp = ProMP.fit(demos, trim=True, align=True), DMP.fit(demos, trim=True, align=True)
    for result in (
        model.condition(model.duration, [2.1, 0]),
        model.adapt([kinema.ViaPoint(model.duration, [2.1, 0])]),
        model.with_duration(3).within(kinema.Limits(max_position=[1.9, 2])),
        model.with_phase(kinema.Phase.exponential()),
        kinema.blend([model, model]),
        kinema.chain([model, model]),
        dmp.with_goal([3, 0]).with_start([1, 0]).with_duration(2),
    ):
        assert result.preprocessing == TIMING_STEPS
    other = ProMP.fit(demos, trim=True).with_duration(model.duration)
    assert kinema.blend([model, other]).preprocessing is None


@pytest.mark.parametrize("kind", ["promp", "dmp"])
def test_a_version_1_file_has_no_record(kind, tmp_path):
    model = kinema.load(SAVED / f"{kind}.json")
    model.save(tmp_path / "model.json")
    assert model.preprocessing is kinema.load(tmp_path / "model.json").preprocessing is None


def test_glitch_removal_can_be_disabled_everywhere():
    demos = make_delayed_reaches()
    demos[1, 70, 0] = -9999
    labels = ["a", "b"] * 4
    assert kinema.SkillLibrary.fit(demos, labels).glitches == ((1, 70, 0, -9999),)
    library = kinema.SkillLibrary.fit(demos, labels, remove_glitches=False)
    dmp = DMP.fit(demos, remove_glitches=False, trim=False)
    model = ProMP.fit(demos, remove_glitches=False, trim=False)
    assert library.glitches == dmp.glitches == model.summary.glitches == ()
    for mean in library["b"].mean(TIMES), dmp.rollout(TIMES), model.mean(TIMES):
        assert mean.min() < -10

    aligned = [kinema.align(demos, remove_glitches=flag)[1].times for flag in (True, False)]
    assert abs(aligned[0] - aligned[1]).max() > 0.01
    assert kinema.report(model, demos) == kinema.report(model, demos, remove_glitches=False)
    assert kinema.report(model, demos) != kinema.report(model, demos, remove_glitches=True)


def test_cycle_cutting_sees_a_glitch_that_is_not_removed():
    values = np.sin(30 * TIMES)
    values[70] = 1e9
    assert kinema.find_cycles([values]).period == pytest.approx(2 * np.pi / 30, rel=0.01)
    with pytest.raises(kinema.InvalidInput, match="nothing in recording 0 repeats"):
        kinema.find_cycles([values], remove_glitches=False)
    with pytest.raises(kinema.InvalidInput, match="nothing in recording 0 repeats"):
        ProMP.fit([values], cyclic=True, remove_glitches=False)


def test_a_report_trims_and_aligns_poses_in_coordinates():
    angles = make_delayed_reaches()[..., :1] / 2
    quaternions = np.concatenate([np.cos(angles), np.sin(angles) * [0.6, 0, 0.8]], axis=2)
    model = ProMP.fit(quaternions, quaternions="0:wxyz", trim=True, align=True)
    distance = get_report_distance(kinema.report(model, quaternions))
    raw_distance = get_report_distance(kinema.report(model, quaternions, trim=False, align=False))
    assert distance < raw_distance / 3
    quaternions[:, 5::7] *= -1
    assert get_report_distance(kinema.report(model, quaternions)) == distance


def test_the_model_check_repeats_trimming_and_aligning():
    demos = make_delayed_reaches()
    model = ProMP.fit(demos, trim=True, align=True)
    assert not kinema.two_sample_test(model, demos).different
    assert not kinema.two_sample_test(model, kinema.align([*map(kinema.trim, demos)])).different
    assert kinema.two_sample_test(model, 1.5 * demos).different


def test_the_commands_record_and_override_the_steps(command, tmp_path):
    demos = make_delayed_reaches()
    demos[1, 70, 0] = -9999
    np.save(tmp_path / "demos.npy", demos)

    def run(*arguments):
        return command(*arguments, "--rate", 100, cwd=tmp_path)

    def render_report(*flags):
        run("report", "model.json", "demos.npy", *flags, "-o", "page.html")
        return (tmp_path / "page.html").read_text()

    summary = run("learn", "demos.npy", "--trim", "--align", "-o", "model.json").stderr
    assert b"preprocessing: glitch removal, trimming, alignment\n" in summary
    assert b"--no-remove-glitches keeps" in summary
    page = render_report()
    assert page == render_report("--trim", "--align", "--remove-glitches")
    for flag in "--no-trim", "--no-align", "--no-remove-glitches":
        assert page != render_report(flag)
    for name in "learn", "group":
        result = run(name, "demos.npy", "--no-remove-glitches", "-o", f"{name}.json")
        assert b"-9999" not in result.stderr
    assert kinema.load(tmp_path / "group.json")["0"].preprocessing.remove_glitches is False
