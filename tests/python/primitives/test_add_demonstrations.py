"""`add_demonstrations` against a fit to all recordings. All data here is simulated."""

import json
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinema
from kinema import ProMP, Trajectory

PHASES = np.linspace(0, 1, 150)
NAMES = ["x", "y"]


def simulate_reaches(count, seed=0):
    """Reaches of different lengths and durations, and their goals. Later ones go further."""
    rng = np.random.default_rng(seed)
    goals = rng.normal(1, 0.1, (count, 2)) + np.linspace(0, 0.4, count)[:, None]
    demos = []
    for goal in goals:
        z = np.linspace(0, 1, rng.integers(150, 250))
        stroke = z**3 * (10 - 15 * z + 6 * z**2)
        bend = np.outer(np.sin(np.pi * stroke), rng.normal([0.3, 0], 0.05))
        values = np.outer(stroke, goal) + bend + rng.normal(0, 0.02, 2)
        demos.append(Trajectory(rng.uniform(1, 2) * z, rng.normal(values, 2e-3), NAMES))
    return demos, goals


def append_columns(demo, values, names):
    return Trajectory(demo.times, np.c_[demo.values, values], [*demo.names, *names])


def assert_matches_refit(model, refit):
    assert model.duration == pytest.approx(refit.duration, rel=1e-3)
    errors = model.mean(PHASES * model.duration) - refit.mean(PHASES * refit.duration)
    std = refit.std(PHASES * refit.duration)
    assert np.all(np.abs(errors) <= 0.1 * std + 1e-12)
    np.testing.assert_allclose(model.std(PHASES * model.duration), std, rtol=0.25, atol=1e-7)


def assert_continues(demos, split, **options):
    model = pickle.loads(pickle.dumps(ProMP.fit(demos[:split], **options)))
    result, refit = model.add_demonstrations(demos[split:]), ProMP.fit(demos, **options)
    assert_matches_refit(result, refit)
    return result, refit


@pytest.mark.parametrize("split", [1, 4, 9])
@pytest.mark.parametrize(
    "options", [{}, {"phase": kinema.Phase.exponential(1)}, {"trim": True, "n_basis": 30}]
)
def test_result_matches_a_full_refit(split, options):
    result, refit = assert_continues(simulate_reaches(10)[0], split, **options)
    np.testing.assert_allclose(result.position_noise, refit.position_noise, rtol=0.25)
    assert len(result.summary.fit_errors) == 10 - split


def test_repeated_additions_do_not_drift(tmp_path):
    demos = simulate_reaches(14)[0]
    model = ProMP.fit(demos[:2])
    for demo in demos[2:]:
        model.save(tmp_path / "model.json")
        model = kinema.load(tmp_path / "model.json").add_demonstrations([demo])
    assert_matches_refit(model, ProMP.fit(demos))


def test_maximum_likelihood_is_kept():
    result, _ = assert_continues(simulate_reaches(40)[0], 20, maximum_likelihood=True, n_basis=10)
    assert result.summary.prior is None


def test_velocities_are_kept():
    demos = [
        append_columns(demo, np.gradient(demo.values, demo.times, axis=0), ["vx", "vy"])
        for demo in simulate_reaches(8)[0]
    ]
    assert_continues(demos, 4, with_velocities=True)


def test_constant_column_and_glitch_are_handled():
    demos = [append_columns(d, np.full(len(d), 0.7), ["z"]) for d in simulate_reaches(8)[0]]
    values = demos[6].values.copy()
    values[30, 1] = -9999
    demos[6] = Trajectory(demos[6].times, values, demos[6].names)
    result, _ = assert_continues(demos, 4)
    assert [glitch[:3] for glitch in result.summary.glitches] == [(2, 30, 1)]


def test_new_rotations_join_the_models_branch():
    demos = []
    for index, demo in enumerate(simulate_reaches(8)[0]):
        x, y = demo.values.T
        quaternions = (-1) ** index * Rotation.from_euler("xz", np.c_[x, y]).as_quat()
        yaw = (60 * x + 150 + 180) % 360 - 180 + 360 * (index > 3)
        demos.append(Trajectory(demo.times, np.c_[quaternions, yaw], ["qx", "qy", "qz", "qw", "a"]))
    assert_continues(demos, 4, degrees="a")


def add_gripper(demo, close_phase, open_phase=0.9):
    z = demo.times / demo.duration
    return append_columns(demo, 1.0 * ((z > close_phase) & (z < open_phase)), ["gripper"])


def test_events_move_to_their_new_mean_times():
    demos = simulate_reaches(8)[0]
    demos = [add_gripper(demo, 0.4 + 0.015 * index) for index, demo in enumerate(demos)]
    result, refit = assert_continues(demos, 4)
    np.testing.assert_allclose(result.events, refit.events, atol=1e-6)


def test_demonstration_with_other_events_is_named():
    demos = simulate_reaches(6)[0]
    model = ProMP.fit([add_gripper(demo, 0.5) for demo in demos[:4]])
    with pytest.raises(kinema.InvalidInput, match=r"gripper.*new demonstration 1 has 1"):
        model.add_demonstrations([add_gripper(demos[4], 0.5), add_gripper(demos[5], 0.5, 2)])


def test_time_warping_selects_its_reference_again():
    def simulate_bump(lead):
        z = PHASES + lead * np.sin(np.pi * PHASES)
        return np.c_[z, np.exp(-(((z - 0.5) / 0.08) ** 2))]

    leads = -0.01, 0, 0.01, 0.1, 0.12, 0.14, 0.16
    assert_continues([simulate_bump(lead) for lead in leads], 3, align=True)


def test_basis_size_and_events_are_selected_again():
    """The first two are smooth and keep the gripper open."""
    demos = simulate_reaches(8)[0]
    ripples = [
        0.1 * (index > 1) * np.sin(60 * d.times / d.duration) for index, d in enumerate(demos)
    ]
    rough = [append_columns(d, ripple, ["z"]) for d, ripple in zip(demos, ripples, strict=True)]
    result, refit = assert_continues(rough, 2)
    assert ProMP.fit(rough[:2]).n_basis < result.n_basis == refit.n_basis
    grasps = [add_gripper(demo, 0.5 if index > 1 else 2) for index, demo in enumerate(demos)]
    result, refit = assert_continues(grasps, 2, align_events=False)
    assert len(result.events) == len(refit.events) == 2


def simulate_long_recording(seed, length=6000):
    """A noisy stroke, a count that wraps, a pulse of one sample and a slower sensor."""
    rng, z = np.random.default_rng(seed), np.linspace(0, 1, length)
    stroke = z**3 * (10 - 15 * z + 6 * z**2)
    pulse = np.where(np.arange(length) == length // 2 + 7 * seed, 0.3, 0.1)
    sparse = np.where(np.arange(length) % 10 == 3, rng.normal(1, 0.1) * z, np.nan)
    count = np.round(rng.normal(3900, 30) + 600 * stroke) % 4096
    values = np.c_[rng.normal(stroke, 0.01), count, pulse, sparse]
    return Trajectory(3 * z, values, ["x", "servo", "valve", "force"])


def test_subsampled_recordings_match_a_full_refit():
    result, refit = assert_continues([simulate_long_recording(seed) for seed in range(6)], 5)
    assert result.rotations == refit.rotations != []
    assert [event.value for event in result.events] == [0.3, 0.1]
    np.testing.assert_allclose(result.events, refit.events, atol=1e-6)


def test_stored_recordings_lose_nothing_more(tmp_path):
    def read_recordings(model):
        model.save(tmp_path / "model.json")
        fields = json.loads((tmp_path / "model.json").read_text())["model"]
        return fields["training_state"]["recordings"]

    demos = [simulate_long_recording(seed).values[:, :3] for seed in range(4)]
    model = ProMP.fit(demos[:3])
    result = model.add_demonstrations(demos[3:])
    assert read_recordings(result)[:3] == read_recordings(model)


def test_frames_are_extended():
    demos, goals = simulate_reaches(8)
    frames = [[np.eye(3), np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])] for x, y in goals]
    model = pickle.loads(pickle.dumps(ProMP.fit(demos[:4], frames=frames[:4])))
    result = model.add_demonstrations(demos[4:], frames=frames[4:])
    refit = ProMP.fit(demos, frames=frames)
    assert_matches_refit(result.with_frames(frames[0]), refit.with_frames(frames[0]))
    with pytest.raises(kinema.InvalidInput, match="each of the 4 new demonstrations, got 0"):
        model.add_demonstrations(demos[4:])


def test_mixture_finds_a_new_route(tmp_path, command):
    heights = np.random.default_rng(0).normal([0.3, -0.3, 0.3, -0.3, 0.3, 0, 0, 0], 0.005)
    demos = [Trajectory(PHASES, np.c_[PHASES, h * np.sin(np.pi * PHASES)], NAMES) for h in heights]
    kinema.ProMPMixture.fit(demos[:5]).save(path := tmp_path / "model.json")
    result, refit = kinema.load(path).add_demonstrations(demos[5:]), kinema.ProMPMixture.fit(demos)
    assert result.assignments == refit.assignments == [0, 2, 0, 2, 0, 1, 1, 1]
    for pair in zip(result.components, refit.components, strict=True):
        assert_matches_refit(*pair)
    demos[0].save(tmp_path / "new.csv")
    command("learn", tmp_path / "new.csv", "--continue", path, "-o", tmp_path / "continued.json")
    assert kinema.load(tmp_path / "continued.json").assignments == [0, 1, 0, 1, 0, 0]


def test_new_cycles_start_at_the_models_phase():
    def simulate_cycles(offset, gain):
        times = np.arange(0, 6.3, 0.01)
        angle = 2 * np.pi * (times + offset)
        return Trajectory(times, gain * np.c_[np.sin(angle), np.cos(angle) + np.sin(2 * angle) / 2])

    model = ProMP.fit([simulate_cycles(0, 1)], cyclic=True)
    result = model.add_demonstrations([simulate_cycles(0.4, 1.2)])
    np.testing.assert_allclose(result.mean(PHASES), 1.1 * model.mean(PHASES), atol=0.03)


def test_context_is_extended():
    demos, goals = simulate_reaches(12)
    model = ProMP.fit(demos[:6], context=goals[:6])
    result, refit = (
        model.add_demonstrations(demos[6:], context=goals[6:]),
        ProMP.fit(demos, context=goals),
    )
    assert_matches_refit(result.with_context([1.3, 1.2]), refit.with_context([1.3, 1.2]))
    with pytest.raises(kinema.InvalidInput, match="2 values for each of the 6 new"):
        model.add_demonstrations(demos[6:])
    with pytest.raises(kinema.InvalidInput, match="no training state"):
        model.with_context([1.3, 1.2]).add_demonstrations(demos[6:])


def test_context_value_in_degrees_is_refused_although_its_effect_is_small():
    demos, goals = simulate_reaches(12)
    yaws = np.random.default_rng(1).uniform(-0.5, 0.5, 12)
    model = ProMP.fit(demos, context=np.c_[goals, yaws])
    model.with_context([1.2, 1.2, 1.5])
    with pytest.raises(kinema.InvalidInput, match="context value 2 is 20, .* units"):
        model.with_context([1.2, 1.2, 20])


def test_columns_are_matched_by_name():
    demos = simulate_reaches(6)[0]
    model = ProMP.fit(demos[:3])
    swapped = [Trajectory(demo.times, demo.values[:, ::-1], NAMES[::-1]) for demo in demos[3:]]
    np.testing.assert_array_equal(
        model.add_demonstrations(swapped).weight_mean,
        model.add_demonstrations(demos[3:]).weight_mean,
    )
    with pytest.raises(kinema.InvalidInput, match="demonstration 0 has 3 dimensions"):
        model.add_demonstrations([np.ones((50, 3))])
    with pytest.raises(kinema.InvalidInput, match="learned without one"):
        model.add_demonstrations(demos[3:], context=[1, 2, 3])


@pytest.mark.parametrize(
    "modify",
    [
        lambda model: model.condition(0.5, model.mean(0.5)),
        lambda model: model.with_duration(5),
        lambda model: model.with_phase(kinema.Phase.exponential()),
        lambda model: model.within(kinema.Limits(max_position=[1.0, np.inf])),
        lambda model: kinema.chain([model, model]),
    ],
)
def test_modified_model_is_refused(modify):
    demos = simulate_reaches(5)[0]
    model = modify(ProMP.fit(demos))
    for candidate in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(kinema.InvalidInput, match="no training state"):
            candidate.add_demonstrations(demos)


def test_state_does_not_grow_with_the_samples(tmp_path):
    z = np.linspace(0, 1, 20_000)
    ProMP.fit([np.c_[gain * z, z**2] for gain in (1, 2, 3)]).save(tmp_path / "model.json")
    state = json.loads((tmp_path / "model.json").read_text())["model"]["training_state"]
    assert len(json.dumps(state)) < 6000


def test_command_continues_a_saved_model(tmp_path, command, request):
    files = sorted((request.config.rootpath / "examples" / "data" / "reach").glob("*.csv"))
    path, output = tmp_path / "model.json", tmp_path / "continued.json"
    command("learn", *files[:3], "-o", path)
    arguments = ["learn", *files[3:], "--continue", path, "-o", output]
    refusal = command(*arguments, "--basis", "9", check=False)
    assert b"--basis cannot be combined with --continue" in refusal.stderr
    command(*arguments)
    assert_matches_refit(kinema.load(output), ProMP.fit(kinema.read_demonstrations(files)))
