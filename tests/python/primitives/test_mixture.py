"""Mixtures, and the refusal to average routes, on simulated detours around an obstacle."""

import io
import pickle
import re

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from scipy.special import logsumexp

import kinema

PHASE = np.linspace(0, 1, 120)


def simulate_detours(heights, *, seed=0, timing=0.05, spread=0.012):
    """From (0, 0) to (1, 0) in two seconds, each with its own timing."""
    rng, demos = np.random.default_rng(seed), []
    for height in heights:
        phase = PHASE + rng.normal(0, timing) * np.sin(np.pi * PHASE)
        x = (1 - np.cos(np.pi * phase)) / 2
        values = np.c_[x, rng.normal(height, spread) * np.sin(np.pi * x)]
        values += rng.normal(0, 5e-4, values.shape)
        demos.append(kinema.Trajectory(2 * PHASE, values, ["x", "y"]))
    return demos


@pytest.fixture(scope="module")
def demos():
    return simulate_detours([0.25, -0.25, 0.25] * 3)


@pytest.fixture(scope="module")
def mixture(demos):
    return kinema.ProMPMixture.fit(demos)


@pytest.mark.parametrize(
    "heights",
    [
        [0.2, -0.2] * 2,
        [0.2, -0.2],
        [0.2, 0.2, -0.2],
        [0.2] * 4 + [-0.2],
        [0.25] * 6 + [-0.25],
        [0.3] * 8 + [-0.1] * 2,
        [0.1, 0.5] * 20,
        [0.6, 0.2, -0.2, -0.6] * 3,
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_routes_are_found_and_not_averaged(heights, seed):
    demos = simulate_detours(heights, seed=seed)
    with pytest.raises(kinema.InvalidInput, match="ProMPMixture") as caught:
        kinema.ProMP.fit(demos)
    assert caught.value.options == ("average_routes",)
    average = kinema.ProMP.fit(demos, average_routes=True)
    assert average.mean(1.0)[1] == pytest.approx(np.mean(heights), abs=0.03)
    mixture, levels = kinema.ProMPMixture.fit(demos), list(dict.fromkeys(heights))
    assert mixture.assignments == [levels.index(height) for height in heights]
    assert mixture.weights == pytest.approx(
        [heights.count(level) / len(heights) for level in levels]
    )
    assert [route.mean(1.0)[1] for route in mixture.components] == pytest.approx(levels, abs=0.05)


def test_other_units_and_extra_columns_do_not_hide_routes(demos):
    rng = np.random.default_rng(0)
    extended = [
        np.c_[demo.values, 900 * demo.values[:, 0] + rng.normal(0, 9), rng.normal(0, 1e-3, 120)]
        for demo in demos
    ]
    with pytest.raises(kinema.InvalidInput, match=r"2 routes \(0, 2, 3, 5, 6, 8; 1, 4, 7\)"):
        kinema.ProMP.fit(extended)


@pytest.mark.parametrize("switch_x", [0.15, 0.25, 0.8, 0.9])
def test_gripper_switch_in_transit_does_not_hide_routes(switch_x):
    demos = [
        np.c_[demo.values, demo.values[:, 0] > switch_x]
        for demo in simulate_detours([0.2, -0.2] * 3)
    ]
    with pytest.raises(kinema.InvalidInput, match=r"2 routes \(0, 2, 4; 1, 3, 5\)"):
        kinema.ProMP.fit(demos)


@pytest.mark.parametrize("approach_scale", [1, 1.6])
def test_two_object_positions_are_not_routes(approach_scale):
    """The gripper closes at rest at the object, whose approach may pass further out."""
    rng, demos = np.random.default_rng(0), []
    for y in rng.normal([0.2, -0.2] * 3, 0.005):
        waypoints = [[0, 0, 0.3], [0.4, approach_scale * y, 0.2], [0.5, y, 0], [1, 0, 0.3]]
        spline = CubicHermiteSpline([0, 0.3, 0.5, 1], waypoints, np.zeros((4, 3)))
        demos.append(np.c_[spline(PHASE), PHASE > 0.5])
    assert kinema.ProMP.fit(demos).mean(0.5)[:3] == pytest.approx([0.5, 0, 0], abs=0.02)


def test_route_through_the_middle_is_averaged_but_found():
    demos = simulate_detours([0.3, 0, -0.3] * 4)
    kinema.ProMP.fit(demos)
    assert kinema.ProMPMixture.fit(demos).assignments == [0, 1, 2] * 4


@pytest.mark.parametrize(
    "make_demos",
    [
        lambda seed: simulate_detours([0] * 12, seed=seed, spread=0.2),
        lambda seed: simulate_detours([0.1, 0.5], seed=seed),
        lambda seed: simulate_detours([0.05, 0.05, -0.05], seed=seed),
        lambda seed: simulate_detours([0.3] * 6, seed=seed, timing=0.12),
        lambda seed: simulate_detours([0.01, -0.01] * 4, seed=seed, spread=0),
    ],
)
def test_variation_within_one_route_is_accepted(make_demos):
    for seed in range(5):
        kinema.ProMP.fit(make_demos(seed))
        assert len(kinema.ProMPMixture.fit(make_demos(seed)).components) == 1


def test_one_outlier_different_goals_and_a_context_are_accepted(demos):
    assert kinema.ProMP.fit(simulate_detours([0.25] * 7 + [0.75])).summary.outliers == (7,)
    kinema.ProMP.fit([demo.values[:60] for demo in demos])
    kinema.ProMP.fit(demos, context=[[demo.values[60, 1]] for demo in demos])
    library = kinema.SkillLibrary.fit([*demos, *simulate_detours([1] * 4)], ["a"] * 9 + ["b"] * 4)
    assert library.labels == ["a", "b"]


def test_component_count_can_be_stated(demos):
    assert kinema.ProMPMixture.fit(demos[:2], n_components=2).assignments == [0, 1]
    assert len(kinema.ProMPMixture.fit(demos, n_components=3, n_basis=12).weights) == 3
    assert kinema.ProMPMixture.fit([demos[0]] * 3, n_components=3).assignments == [0, 1, 2]
    with pytest.raises(kinema.InvalidInput, match="n_components must be from 1 to 9"):
        kinema.ProMPMixture.fit(demos, n_components=10)


def test_samples_and_likelihood_use_all_components(mixture, demos):
    heights = mixture.sample(1.0, 600, seed=3)[:, 1]
    assert np.mean(heights > 0) == pytest.approx(2 / 3, abs=0.06)
    assert np.abs(heights).min() > 0.1
    terms = [route.log_likelihood(demos[1]) for route in mixture.components]
    assert mixture.log_likelihood(demos[1]) == pytest.approx(logsumexp(terms, b=mixture.weights))


@pytest.mark.filterwarnings("ignore:the via-point")
@pytest.mark.parametrize("height", [-0.12, -0.2, -0.6])
def test_via_point_selects_the_nearest_route(mixture, height):
    via_point = kinema.ViaPoint(0.8, {"y": height})
    new_goal = kinema.ViaPoint(2.0, [1.2, 0.1])
    for model in (mixture.condition(*via_point), mixture.adapt([via_point, new_goal])):
        assert model.most_probable_index == 1
        assert model.mean(0.8)[1] == pytest.approx(height)
    planned = kinema.plan_motion(mixture, [(1.6, {"y": height})], duration=4).model
    expected = kinema.plan_motion(mixture.components[1], [(1.6, {"y": height})], duration=4).model
    assert np.array_equal(planned.weight_mean, expected.weight_mean)
    assert mixture.adapt([new_goal]).most_probable_index == 0


def test_task_space_via_point_and_limits_select_a_route(mixture):
    reached = kinema.condition_in_task_space(
        mixture, [(1.0, [-0.5])], lambda joints: 2 * joints[1:], lambda _: [[0, 2]]
    )
    assert reached.most_probable_index == 1
    limits = kinema.Limits(max_position={"y": 0.05})
    for model in (mixture.within(limits), kinema.plan_motion(mixture, limits=limits).model):
        assert model.mean(1.0)[1] < -0.2
    assert mixture.sample(1.0, 4, limits=limits)[:, 1].max() < -0.15
    fastest = mixture.retime(limits._replace(max_velocity=2))
    assert fastest.most_probable_index == 1
    assert fastest.sample(fastest.duration, 20)[:, 0] == pytest.approx(1, abs=0.1)
    assert mixture.with_duration(5).weights == pytest.approx(mixture.weights)
    with pytest.raises(kinema.InvalidInput):
        mixture.condition(1.0, {"y": 0.25}).within(limits)


def test_obstacle_on_one_route_selects_the_other(mixture):
    avoiding = mixture.avoid_obstacles([kinema.Obstacle([0.5, 0.25], 0.15)])
    assert avoiding.mean(1.0)[1] < -0.2


def test_player_plays_the_most_probable_route(mixture):
    player = kinema.Player(mixture.condition(1.0, {"y": -0.25}), period=0.01)
    assert min(player.step().position[1] for _ in range(200)) == pytest.approx(-0.25, abs=0.02)


def test_files_and_pickles_keep_the_mixture(mixture, tmp_path):
    model = mixture.condition(0.5, {"y": -0.05}, position_variance=0.01)
    model.save(tmp_path / "model.json")
    for copy in (kinema.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert isinstance(copy, kinema.ProMPMixture)
        assert copy.assignments == model.assignments
        assert np.array_equal(copy.weights, model.weights)
        assert np.array_equal(copy.sample(2 * PHASE, 8), model.sample(2 * PHASE, 8))


def test_report_compares_each_demonstration_with_its_route(mixture, demos):
    page = kinema.report(mixture, demos)
    assert "mixture of 2 routes" in page
    assert 'class="route"' in page
    distances = [
        float(re.findall(r"lie ([\d.]+)% of each", text)[0])
        for text in (page, kinema.report(mixture.components[0], demos))
    ]
    assert distances[0] < 6 < 20 < distances[1]


def test_command_line_learns_a_mixture(demos, command, tmp_path):
    file, model = tmp_path / "demos.npy", tmp_path / "model.json"
    np.save(file, [demo.values for demo in demos])

    def generate_height(*arguments):
        text = command("generate", model, *arguments).stdout
        return np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=1)[50, 2]

    assert b"route 1, weight 0.33" in command("learn", file, "-o", model).stderr
    assert generate_height() > 0.2
    assert generate_height("--via", "30%:_,-0.15") < -0.2
    command("report", model, file, "--via", "30%:_,-0.15", "-o", tmp_path / "page.html")
    assert "route 1 is played" in (tmp_path / "page.html").read_text()
    command("learn", file, "--components", 3, "-o", model)
    assert len(kinema.load(model).components) == 3
    command("learn", file, "--average-routes", "-o", model)
    assert abs(generate_height()) < 0.1


def test_real_tasks_and_their_subsets_are_one_route(real_data):
    for file in sorted((real_data / "demos" / "robotasks9").glob("*.npy")):
        recordings = np.load(file)[:, ::10]
        for first, count in [(0, 9), (0, 4), (4, 5), (0, 2), (2, 3)]:
            kinema.ProMP.fit(recordings[first : first + count], n_basis=10)


def test_one_column_can_take_two_routes():
    heights = np.random.default_rng(0).normal([1, -1] * 3, 0.03)
    demos = [height * np.sin(np.linspace(0, np.pi, 100)) for height in heights]
    with pytest.raises(kinema.InvalidInput, match="2 routes"):
        kinema.ProMP.fit(demos)
    assert kinema.ProMPMixture.fit(demos).assignments == [0, 1] * 3


def test_a_recording_with_a_retry_is_not_a_route():
    *demos, last = (demo.values for demo in simulate_detours([0.25] * 5))
    assert kinema.ProMP.fit([*demos, np.r_[last, last[::-1], last]]).summary.outliers == (4,)


def test_routes_are_found_between_widely_varying_goals():
    goals = np.random.default_rng(0).normal(0, 0.12, (10, 2))
    demos = simulate_detours([0.2, -0.2] * 5)
    with pytest.raises(kinema.InvalidInput, match="2 routes"):
        kinema.ProMP.fit(
            [d.values + d.values[:, :1] * goal for d, goal in zip(demos, goals, strict=True)]
        )


def test_a_dmp_does_not_average_routes(demos):
    with pytest.raises(kinema.InvalidInput, match="2 routes"):
        kinema.DMP.fit(demos)
    assert abs(kinema.DMP.fit(demos, average_routes=True).rollout(1.0)[1]) < 0.12


@pytest.mark.parametrize("seed", range(3))
def test_varying_objects_do_not_hide_routes(seed):
    """Each transfer from a random object to (1, 1) passes an obstacle on either side."""
    rng, demos = np.random.default_rng(seed), []
    for side in [0.25, -0.25] * 4:
        phase = PHASE + rng.normal(0, 0.03) * np.sin(np.pi * PHASE)
        reach, carry = (1 - np.cos(np.pi * np.clip([2.5 * phase, 2 * phase - 1], 0, 1))) / 2
        block = rng.normal([1, 0], 0.07)
        path = np.outer(reach - carry, block) + carry[:, None]
        path[:, 0] += rng.normal(side, 0.01) * np.sin(np.pi * carry)
        demos.append(np.c_[rng.normal(path, 5e-4), phase > 0.45])
    with pytest.raises(kinema.InvalidInput, match=r"2 routes \(0, 2, 4, 6; 1, 3, 5, 7\)"):
        kinema.ProMP.fit(demos)
    for count in (None, 2):
        assert kinema.ProMPMixture.fit(demos, n_components=count).assignments == [0, 1] * 4


def test_a_context_or_frames_must_predict_the_route(command, tmp_path):
    heights = np.array([0.25, -0.25] * 5)
    goals = np.random.default_rng(0).normal([1, 0], 0.08, (10, 2))
    demos = [
        demo.values + np.outer(demo.values[:, 0], goal - [1, 0])
        for demo, goal in zip(simulate_detours(heights), goals, strict=True)
    ]

    def make_frames(*positions):
        return [np.block([[np.eye(2), np.c_[position]], [0, 0, 1]]) for position in positions]

    for options in ({"context": goals}, {"frames": [make_frames([0, 0], goal) for goal in goals]}):
        with pytest.raises(kinema.InvalidInput, match="do not predict the route"):
            kinema.ProMP.fit(demos, **options)
    model = kinema.ProMP.fit(demos, context=np.c_[goals, heights])
    assert model.with_context([1, 0, -0.25]).mean(0.5)[1] == pytest.approx(-0.25, abs=0.04)
    frames = [make_frames([0, 0], [0.5, y], goal) for y, goal in zip(heights, goals, strict=True)]
    kinema.ProMP.fit(demos, frames=frames)

    np.save(file := tmp_path / "demos.npy", demos)
    contexts = [f"--context={x},{y}" for x, y in goals]
    result = command("learn", file, *contexts, "-o", tmp_path / "model.json", check=False)
    assert b"do not predict the route" in result.stderr
