"""A model's stored obstacles and limits, checked on a dense grid after each operation."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema
from kinema import DMP, InvalidInput, Limits, ProMP, ProMPMixture, Trajectory

TIMES = np.linspace(0, 1, 101)
FRACTIONS = np.linspace(0, 1, 4001)
STROKE = TIMES**3 * (10 - 15 * TIMES + 6 * TIMES**2)
CENTRE, RADIUS = np.array([0.5, 0, -0.01]), 0.05
MAX_Z, MAX_VELOCITY, MAX_ACCELERATION = 0.07, 1.8, 9
LIMITS = Limits(None, {"z": MAX_Z}, MAX_VELOCITY, MAX_ACCELERATION)


def make_demonstrations(names="xyz", offset=0.0):
    """Simulated reaches along x."""
    random = np.random.default_rng(0)
    arcs = random.normal(0, [0.01, 0.01, 0.04], (10, 1, 3))
    arcs = (arcs - arcs.mean(axis=0) + [0, offset, 0]) * np.sin(np.pi * STROKE)[:, None]
    paths = STROKE[:, None] * (random.normal(0, 0.01, (10, 1, 3)) + [1, 0, 0]) + arcs
    columns = ["xyz".index(name) for name in names]
    return [Trajectory(TIMES, path[:, columns], list(names)) for path in paths]


@pytest.fixture(scope="module")
def learned():
    return ProMP.fit(make_demonstrations())


@pytest.fixture(scope="module")
def planned(learned):
    return learned.avoid_obstacles([(CENTRE, RADIUS)]).within(LIMITS)


def list_failures(model, sample_count=0):
    """The requirements that the mean, or else any sample, does not meet."""

    def evaluate(derivative):
        times = model.duration * FRACTIONS
        if sample_count:
            values = model.sample(times, sample_count, 1, derivative)
        else:
            values = model.mean(times, derivative)
        return values[..., [model.names.index(name) for name in "xyz"]]

    positions = evaluate("position")
    ratios = {
        "obstacle": RADIUS / np.linalg.norm(positions - CENTRE, axis=-1).min(),
        "position": positions[..., 2].max() / MAX_Z,
        "velocity": abs(evaluate("velocity")).max() / MAX_VELOCITY,
        "acceleration": abs(evaluate("acceleration")).max() / MAX_ACCELERATION,
    }
    return [name for name, ratio in ratios.items() if ratio > 1 + 1e-7]


def drop_requirements(model):
    return model.without_obstacles().without_limits()


OPERATIONS = {
    "adapt": lambda model, _: model.adapt([(1, [1.03, 0, -0.04])]),
    "condition": lambda model, _: model.condition(0.3, {"z": -0.01}),
    "task_space": lambda model, _: kinema.condition_in_task_space(
        model, [(0.7, [-0.02])], lambda joints: 2 * joints[2:], lambda _: [[0, 0, 2]]
    ),
    "with_weights": lambda model, other: model.with_weights(other.weight_mean),
    "with_duration": lambda model, _: model.with_duration(0.97),
    "with_phase": lambda model, _: model.with_phase(kinema.Phase.exponential(0.3)),
    "second_obstacle": lambda model, _: model.avoid_obstacles([(model.mean(0.62), 0.02)]),
    "second_limits": lambda model, _: model.within(Limits(max_position={"x": 0.9})),
    "blend": lambda model, other: kinema.blend([other, model]),
    "chain": lambda model, other: kinema.chain([other, model]),
    "permuted_chain": lambda model, _: kinema.chain([ProMP.fit(make_demonstrations("zxy")), model]),
    "plan_motion": lambda model, _: kinema.plan_motion(model, [(1, [1.03, 0, -0.04])]).model,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_keeps_the_requirements(learned, planned, name):
    assert list_failures(OPERATIONS[name](drop_requirements(planned), learned))
    result = OPERATIONS[name](planned, learned)
    assert not list_failures(result)
    assert result.obstacles[0].radius == RADIUS
    assert result.limits.max_position[result.names.index("z")] == MAX_Z


def test_correction_keeps_the_targets(planned):
    assert_allclose(OPERATIONS["adapt"](planned, None).mean(1), [1.03, 0, -0.04], atol=1e-8)
    assert OPERATIONS["condition"](planned, None).mean(0.3)[2] == pytest.approx(-0.01, abs=1e-8)

    def forward(joints):
        return [joints[1] + 10 * joints[2] ** 2]

    reached = kinema.condition_in_task_space(
        planned.without_limits(), [(0.6, [0])], forward, lambda joints: [[0, 1, 20 * joints[2]]]
    )
    assert "obstacle" not in list_failures(reached)
    assert forward(reached.mean(0.6))[0] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("options", [{}, {"reshape": True}, {"vary_pace": True}])
def test_retiming_keeps_the_requirements(planned, options):
    assert not list_failures(planned.retime(Limits(max_jerk=500), **options))


def test_samples_keep_the_requirements_and_their_seed(planned):
    assert len(list_failures(drop_requirements(planned), 30)) >= 3
    assert not list_failures(planned, 30)
    samples = planned.sample(TIMES, 30, 1)
    assert_allclose(planned.sample(TIMES[::10], 5, 1), samples[:5, ::10], atol=1e-12)
    assert len(np.unique(samples[:, -1, 0])) == 30


def test_mixture_keeps_the_requirements():
    demos = make_demonstrations() + make_demonstrations(offset=0.3)
    mixture = ProMPMixture.fit(demos, n_components=2).avoid_obstacles([(CENTRE, RADIUS)])
    for result in (mixture.within(LIMITS).adapt([(1, [1, 0, -0.04])]), mixture.retime(LIMITS)):
        assert not list_failures(result, 20)
        assert_array_equal(drop_requirements(result).weights, result.weights)
    assert not any(component.obstacles for component in mixture.without_obstacles().components)


def test_contradictory_request_is_refused_with_its_cause(planned):
    with pytest.raises(InvalidInput, match=r"collides with obstacle 0 .*without_obstacles"):
        planned.condition(0.5, CENTRE)
    with pytest.raises(InvalidInput, match=r"allow a duration of .*without_limits"):
        planned.with_duration(0.5)
    assert planned.without_limits().with_duration(0.5).limits == Limits()


def test_new_limits_replace_only_the_bounds_that_they_state(planned):
    faster = planned.retime(Limits(max_velocity={"x": 5}, max_acceleration=np.inf))
    assert faster.duration < 0.5
    assert faster.limits == Limits(None, (None, None, MAX_Z), (5, MAX_VELOCITY, MAX_VELOCITY))
    assert len(planned.avoid_obstacles(planned.obstacles).obstacles) == 1


def test_chain_is_slowed_down_instead_of_leaving_its_path(learned, planned):
    parts = [planned, learned.with_duration(0.4)]
    result = kinema.chain(parts)
    assert not list_failures(result)
    reference = kinema.chain(part.without_limits() for part in parts)
    assert result.duration > 2 * reference.duration
    paths = [model.mean(model.duration * TIMES) for model in (result, reference)]
    assert_allclose(*paths, atol=0.01)


def test_requirements_are_saved(planned, command, tmp_path):
    model = planned.avoid_obstacles([([np.nan, 5, 5], 1)])
    model.save(path := tmp_path / "model.json")
    for restored in (kinema.load(path), pickle.loads(pickle.dumps(model))):
        assert restored.limits == model.limits
        assert repr(restored.obstacles) == repr(model.obstacles)

    def compute_min_distance(*flags):
        output = command("generate", path, "--samples", "20", *flags).stdout
        rows = np.loadtxt(io.BytesIO(output), delimiter=",", skiprows=1)
        return np.linalg.norm(rows[:, 1:4] - CENTRE, axis=1).min()

    assert compute_min_distance("--via", "end:1,0,-0.04") >= RADIUS
    assert compute_min_distance("--without-obstacles", "--without-limits") < RADIUS


@pytest.mark.parametrize("kind", [ProMP, ProMPMixture, DMP])
def test_untimed_model_is_exported_only_with_a_duration(kind, command, tmp_path):
    demos = [Trajectory(None, demo.values, demo.names) for demo in make_demonstrations()]
    kind.fit(demos).save(path := tmp_path / "model.json")
    model = kinema.load(path).within(Limits(max_position=2))
    assert not model.is_timed
    with pytest.raises(InvalidInput, match="had no times.*duration=SECONDS"):
        kinema.make_joint_trajectory(model)
    assert (
        kinema.make_joint_trajectory(model, duration=2)["points"][-1]["time_from_start"]["sec"] == 2
    )
    assert model.retime(Limits(max_velocity=1)).is_timed
    flags = ["generate", path, "--format", "joint-trajectory"]
    assert b"--duration SECONDS" in command(*flags, check=False).stderr
    command(*flags, "--duration", "2")


def test_only_a_duration_makes_a_model_timed(learned):
    model = ProMP.fit([demo.values for demo in make_demonstrations()])
    shaped = model.with_phase(kinema.Phase.exponential()).adapt([(1, [1, 0, 0])])
    results = [shaped, kinema.chain([learned, model]), kinema.blend([learned, model])]
    assert not any(result.is_timed for result in results)
    assert learned.is_timed
    assert kinema.blend([learned, model], duration=2).is_timed


def test_dmp_with_obstacles_is_slowed_down_to_the_limits(command, tmp_path):
    DMP.fit(make_demonstrations()).save(path := tmp_path / "dmp.json")
    flags = ["--obstacle", "0.5,0,-0.01:0.05", "--max-acceleration", "6", "--accelerations"]
    output = command("generate", path, *flags, "--duration", "shortest", "--rate", "5000").stdout
    rows = np.loadtxt(io.BytesIO(output), delimiter=",", skiprows=1)
    assert np.linalg.norm(rows[:, 1:4] - CENTRE, axis=1).min() >= RADIUS
    assert 5.9 < abs(rows[:, 4:]).max() <= 6


def fit_stroke():
    """From 0 to 1 in two seconds."""
    times = np.linspace(0, 2, 80)
    rise = (1 - np.cos(np.pi * times / 2))[:, None] / 2
    return kinema.ProMP.fit([gain * rise for gain in (0.95, 1, 1.05)], times)


def test_a_player_adopts_the_limits_of_a_followed_plan():
    model = fit_stroke()
    player = kinema.Player(model)
    player.follow(model.within(kinema.Limits(max_position=1.1, max_velocity=1)))
    with pytest.raises(kinema.Refused, match="1.1"):
        player.set_goal([1.2])
    player.set_speed(5)
    positions = np.array([player.step().position[0] for _ in range(4000)])
    assert 0.9 < np.diff(positions).max() / 1e-3 <= 1 + 1e-6
    assert positions[-1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("pause", [0, 0.1, 5])
def test_a_short_pause_does_not_slow_the_parts_of_a_limited_chain(pause):
    limits = kinema.Limits(max_velocity=1, max_acceleration=3)
    part = fit_stroke().within(limits)
    chained = kinema.chain([part, part], pause=pause)
    assert not chained.violations(limits)
    assert 4 + pause - 1e-9 <= chained.duration <= 4 + max(pause, 2.5)
