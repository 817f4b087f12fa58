import pickle
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import kinema
from kinema import Phase, ProMP

TIMES = np.arange(0, 20, 0.01)
PERIOD = 1.3
ANGLE = 2 * np.pi * TIMES / PERIOD
WAVE = np.sin(ANGLE)
NOISE = np.random.default_rng(0).normal(size=(4, len(TIMES)))


def stroke(turns):
    """A simulated cycle in two dimensions."""
    angle = 2 * np.pi * np.asarray(turns)
    return np.stack([np.sin(angle) + 0.4 * np.cos(2 * angle), 50 * np.cos(angle) + 7], -1)


def reaches():
    times = np.linspace(0, 2, 200)
    return [size * np.c_[np.sin(2 * times), times**2] for size in (0.9, 1, 1.1)], times


def test_knots_give_the_cubic_spline_where_that_rises():
    shares, phases = [0, 0.2, 0.5, 0.8, 1], [0, 0.25, 0.52, 0.78, 1]
    model = ProMP.fit([stroke(TIMES)], TIMES, cyclic=True).with_duration(1)
    clock = model.with_phase(Phase.through(shares, phases)).phase
    lead = CubicSpline(shares, np.subtract(phases, shares), bc_type="periodic")
    times = np.linspace(0, 0.99, 50)
    expected = np.c_[times + lead(times), 1 + lead(times, 1), lead(times, 2)]
    assert_allclose(clock.states(times), expected, atol=1e-10)


def test_a_new_phase_retimes_by_the_chain_rule_and_survives_a_new_duration():
    model = ProMP.fit(*reaches())
    retimed = model.with_phase(lambda share: share**2).with_duration(4)
    times = np.linspace(0, 4, 30)
    old, rate = times**2 / 8, times[:, None] / 4
    velocity = model.mean(old, "velocity")
    acceleration = model.mean(old, "acceleration") * rate**2 + velocity / 4
    assert_allclose(retimed.mean(times), model.mean(old), atol=1e-9)
    assert_allclose(retimed.mean(times, "velocity"), velocity * rate, atol=1e-9)
    assert_allclose(retimed.mean(times, "acceleration"), acceleration, atol=1e-7)


@pytest.mark.parametrize("phase", [Phase.exponential(1.5), Phase.through([0, 0.5, 1], [0, 0.4, 1])])
def test_a_fit_with_any_phase_keeps_the_demonstrated_timing_and_is_saved(phase):
    demos, times = reaches()
    model = ProMP.fit(demos, times, n_basis=30, phase=phase)
    assert_allclose(model.phase.states(times)[:, 0], phase.states(times / 2)[:, 0])
    assert_allclose(model.mean(times), demos[1], atol=0.02)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.mean(times, "acceleration"), model.mean(times, "acceleration"))


SIMULATED_RHYTHMS = {
    "strong second harmonic": 0.3 * WAVE + np.sin(2 * ANGLE),
    "strong third harmonic": 0.4 * WAVE + np.sin(3 * ANGLE),
    "one slow column": np.c_[np.sin(2 * ANGLE), np.cos(2 * ANGLE), 1e-3 * WAVE],
    "hum": WAVE + 0.2 * np.sin(57 * TIMES),
    "drift": WAVE + 3 * TIMES + 0.2 * TIMES**2,
    "noise": WAVE + 0.7 * NOISE[0],
    "half missing": np.where(NOISE[0] > 0, np.nan, WAVE),
    "sawtooth": TIMES / PERIOD % 1,
    "other columns": np.c_[1e6 + 1e-3 * WAVE, 1e4 * NOISE[0], TIMES, 0 * TIMES, np.nan * TIMES],
}


@pytest.mark.parametrize("name", SIMULATED_RHYTHMS)
def test_the_period_is_found(name):
    found = kinema.find_cycles([SIMULATED_RHYTHMS[name]], TIMES)
    assert found.period == pytest.approx(PERIOD, rel=0.01)
    assert len(found.cycles) in (14, 15)


def test_uneven_cycles_of_several_recordings_are_cut_at_one_phase():
    random = np.random.default_rng(1)
    recordings, clocks = [], []
    for tempo, start in [(1.0, 0), (1.5, 1.7e9)]:
        lengths = tempo * random.uniform(0.85, 1.15, 12)
        cuts = start + 3 + np.r_[0, lengths.cumsum()]
        times = np.sort(random.uniform(start, cuts[-1] + 4, 2500))
        clocks.append((cuts, tempo + np.arange(13)))
        recordings.append(kinema.Trajectory(times, stroke(np.interp(times, *clocks[-1]))))
    found = kinema.find_cycles(recordings)
    assert all(found.recordings.count(index) in (11, 12) for index in (0, 1))
    ends = [
        np.interp(cycle.times[[0, -1]], *clocks[index])
        for cycle, index in zip(found.cycles, found.recordings, strict=True)
    ]
    assert_allclose(np.diff(ends), 1, atol=0.08)
    turns = np.exp(2j * np.pi * np.ravel(ends))
    assert np.std(np.angle(turns / turns.mean())) / (2 * np.pi) < 0.02


@pytest.mark.parametrize("start", np.arange(0, 1, 0.125))
def test_part_of_a_cycle_is_not_taken_for_a_whole_one(start):
    times = np.linspace(0, 4.8, 240)
    found = kinema.find_cycles([np.sin(2 * np.pi * (times + start)) + 0.02 * NOISE[0, :240]], times)
    assert_allclose([cycle.duration for cycle in found.cycles], np.ones(4), atol=0.03)


def test_a_rough_period_picks_a_rhythm():
    both = WAVE + np.sin(2 * np.pi * TIMES / 0.29)
    found = kinema.find_cycles([both], TIMES, rough_period=0.25)
    assert found.period == pytest.approx(0.29, rel=0.02)


@pytest.mark.parametrize(
    "values", [NOISE.T, NOISE.T.cumsum(0), TIMES, 0 * TIMES, np.tanh(TIMES - 9), np.sin(TIMES / 3)]
)
def test_what_does_not_repeat_is_refused(values):
    with pytest.raises(kinema.InvalidInput, match="nothing in recording 0 repeats"):
        kinema.find_cycles([values], TIMES)


def test_a_cyclic_model_follows_the_rhythm_at_any_time(instruction_set):
    model = ProMP.fit([stroke(TIMES / PERIOD) + 0.01 * NOISE[:2].T], TIMES, cyclic=True)
    model = pickle.loads(pickle.dumps(model.with_duration(1)))
    assert model.cyclic
    turns = np.linspace(-3, 40, 500)
    assert_allclose(model.mean(turns) / [1, 50], stroke(turns) / [1, 50], atol=0.03)
    bent = model.condition(7.25, position=[0.7, 8])
    assert_allclose(bent.mean(0.25), [0.7, 8])
    for derivative in ("position", "velocity", "acceleration"):
        seam = bent.sample([5 - 1e-10, 5 + 1e-10], 3, derivative=derivative)
        assert_allclose(seam[:, 0], seam[:, 1], atol=1e-4)
    with pytest.raises(kinema.InvalidInput, match="finite"):
        model.mean(np.inf)


def test_cycles_can_be_cut_first():
    recording = [stroke(TIMES / PERIOD)]
    cycles = kinema.find_cycles(recording, TIMES).cycles
    model = ProMP.fit(cycles, cyclic=True, already_cut=True)
    assert_allclose(model.mean(TIMES), ProMP.fit(recording, TIMES, cyclic=True).mean(TIMES))


def test_each_cycle_has_the_context_of_its_recording():
    sizes = np.array([1.0, 2, 3, 5])
    model = ProMP.fit([size * WAVE for size in sizes], TIMES, cyclic=True, context=sizes[:, None])
    assert_allclose(model.with_context([4]).mean(TIMES[:130])[:, 0], 4 * WAVE[:130], atol=0.1)


def test_an_angle_that_goes_round_is_refused():
    crank = np.c_[WAVE, (np.degrees(ANGLE) + 180) % 360 - 180]
    with pytest.raises(kinema.InvalidInput, match="advances"):
        ProMP.fit([crank], TIMES, cyclic=True)


@pytest.mark.parametrize("model_type", [ProMP, kinema.DMP])
@pytest.mark.parametrize("speed", [1.2, -0.3])
def test_forward_progress_is_refused(model_type, speed):
    values = np.c_[WAVE, speed * TIMES + 0.2 * WAVE + 0.01 * NOISE[0]]
    walk = kinema.Trajectory(TIMES, values, ["knee", "pelvis_x"])
    with pytest.raises(kinema.InvalidInput, match=r"pelvis_x.* advances by") as caught:
        model_type.fit([walk], cyclic=True)
    advance = float(str(caught.value).split("advances by ")[1].split()[0])
    assert advance == pytest.approx(speed * PERIOD, rel=0.02)
    with pytest.raises(kinema.InvalidInput, match="pelvis_x"):
        model_type.fit(kinema.find_cycles([walk]).cycles, cyclic=True, already_cut=True)


def test_random_walk_and_offset_cycles_are_not_drift():
    ProMP.fit([np.c_[WAVE, NOISE.T.cumsum(0)]], TIMES, cyclic=True)
    ProMP.fit([WAVE[:131] + offset for offset in range(8)], cyclic=True, already_cut=True)


def test_strides_match_the_heel_strikes(real_data):
    times, force = np.loadtxt(real_data / "demos/gait/example_vertical_grf.csv", delimiter=",").T
    strikes = times[1:][(force[:-1] < 400) & (force[1:] >= 400)]
    found = kinema.find_cycles([force], times)
    assert len(found.cycles) == len(strikes) == 46
    assert found.period == pytest.approx(np.diff(strikes).mean(), rel=0.002)
    assert np.std(strikes - [cycle.times[0] for cycle in found.cycles]) < 0.015


@pytest.mark.parametrize(("motion", "strokes"), [(0, 22), (1, 24), (2, 16)])
def test_grating_strokes_are_counted(real_data, motion, strokes):
    table = kinema.read(real_data / f"demos/carrot-grating/motion{motion}_repeat0.csv").values
    found = kinema.find_cycles([table[table[:, 7] == 2, :7]])
    assert len(found.cycles) == pytest.approx(strokes, abs=1)


def test_the_example_draws_a_picture(examples, tmp_path):
    pytest.importorskip("matplotlib").use("Agg")
    example = runpy.run_path(examples.parent / "02_cycles.py")
    example["draw"](example["simulate"](), 0, tmp_path / "cycles.png")
    assert (tmp_path / "cycles.png").read_bytes().startswith(b"\x89PNG")
