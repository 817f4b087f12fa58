import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema
from kinema import InvalidInput, ProMP, ViaPoint

TIMES = np.linspace(0, 1, 101)
DENSE_TIMES = np.linspace(0, 1, 20001)
STROKE = TIMES**3 * (10 - 15 * TIMES + 6 * TIMES**2)


@pytest.fixture(scope="module")
def model():
    """Simulated reaches along x, which vary much more in z than in y."""
    random = np.random.default_rng(0)
    arcs = random.normal(0, [0.002, 0.002, 0.04], (10, 1, 3)) * np.sin(np.pi * STROKE)[:, None]
    return ProMP.fit(STROKE[:, None] * [1, 0, 0] + arcs - arcs.mean(axis=0))


def compute_clearance(model, obstacles):
    rows = model.mean(model.duration * DENSE_TIMES)
    return min(
        np.sqrt(np.nansum((rows[:, : len(centre)] - centre) ** 2, axis=1)).min() / radius
        for centre, radius in obstacles
    )


@pytest.mark.parametrize(
    "obstacles",
    [
        [([0.5, 0, 0], 0.05)],
        [([0.5, 0, 0], 0.35)],
        [([0.43, 0, 0], 1e-4)],
        [([0.5, 0.01], 0.1)],
        [([0.5, np.nan, 0.01], 0.1)],
        [([0.3, 0, 0.02], 0.08), ([0.7, 0, -0.02], 0.08)],
        [([0.5, 0, 0.05], 0.1), ([0.5, 0, -0.05], 0.1)],
    ],
)
def test_detour_touches_the_obstacles_and_keeps_the_ends(model, obstacles):
    result = model.avoid_obstacles(obstacles)
    assert 1 <= compute_clearance(result, obstacles) < 1.3
    assert_allclose(result.mean([0, 1]), model.mean([0, 1]), atol=1e-8)
    assert abs(result.mean(TIMES) - model.mean(TIMES)).max() < 2 * obstacles[0][1]


def test_detour_is_the_most_probable(model):
    """The nearest side is y, but the demonstrations vary in z."""
    change = model.avoid_obstacles([([0.5, 0.01, 0], 0.05)]).mean(0.5) - model.mean(0.5)
    assert abs(change[2]) == pytest.approx(np.sqrt(0.05**2 - 0.01**2), rel=0.03)
    assert abs(change[1]) < 2e-3


def test_exact_via_points_are_kept_or_the_obstacle_is_refused(model):
    constrained = model.condition(0.25, model.mean(0.25))
    result = constrained.avoid_obstacles([([0.6, 0, 0], 0.2)])
    assert_allclose(result.mean(0.25), model.mean(0.25), atol=1e-8)
    for centre in model.mean([0, 0.25, 1]):
        with pytest.raises(InvalidInput, match="collides with obstacle 1"):
            constrained.avoid_obstacles([([5, 5, 5], 0.1), (centre + 0.01, 0.05)])
    assert_array_equal(model.avoid_obstacles([([5, 5], 1)]).weight_mean, model.weight_mean)
    with pytest.raises(InvalidInput, match="radius"):
        model.avoid_obstacles([([0.5, 0], -1)])


def test_plan_meets_the_obstacles_and_the_limits(model):
    obstacles = [([0.5, 0, -0.01], 0.05)]
    goal = [ViaPoint(1, [1.01, 0, 0])]
    limits = kinema.Limits(max_velocity=1)
    plan = kinema.plan_motion(model, goal, obstacles=obstacles, limits=limits, duration="shortest")
    assert compute_clearance(plan.model, obstacles) >= 1
    ceiling = kinema.Limits(max_position=[9, 9, 0.02])
    plan = kinema.plan_motion(model, obstacles=obstacles, limits=ceiling)
    assert compute_clearance(plan.model, obstacles) >= 1
    assert plan.model.mean(DENSE_TIMES)[:, 2].max() <= 0.02
    with pytest.raises(InvalidInput, match="collides with obstacle 0 .* within the limits"):
        model.avoid_obstacles(obstacles).within(kinema.Limits([-9, -0.02, -0.02], [9, 0.02, 0.02]))


def test_generate_avoids_obstacles(model, command, tmp_path):
    model.save(path := tmp_path / "model.json")
    output = command("generate", path, "--obstacle", "0.5,0,0:0.1").stdout
    rows = np.loadtxt(io.BytesIO(output), delimiter=",", skiprows=1)
    assert np.linalg.norm(rows[:, 1:] - [0.5, 0, 0], axis=1).min() >= 0.1


def test_a_player_avoids_the_obstacles_again_after_a_new_goal(model):
    obstacles = [([0.5, 0, -0.01], 0.05)]
    player = kinema.Player(model.avoid_obstacles(obstacles), period=2e-3)
    player.step()
    player.set_goal([1, 0, -0.06])
    assert compute_clearance(player.plan(), obstacles) >= 1
    with pytest.raises(kinema.Refused, match="obstacle 0") as refusal:
        player.set_goal(obstacles[0][0])
    assert refusal.value.reason == "collision"
    rows = np.array([player.step().position for _ in range(700)])
    assert np.linalg.norm(rows - obstacles[0][0], axis=1).min() >= 0.05
    assert_allclose(rows[-1], [1, 0, -0.06], atol=1e-6)


def test_a_centre_must_omit_discrete_columns():
    demo = np.c_[TIMES > 0.2, STROKE, STROKE**2]
    model, dmp = ProMP.fit([demo]), kinema.DMP.fit(demo)
    for avoid in (model.avoid_obstacles, lambda spheres: dmp.rollout(TIMES, obstacles=spheres)):
        with pytest.raises(InvalidInput, match="discrete dimension 0"):
            avoid([([1, 0.5, 0.25], 0.05)])
    obstacles = [([np.nan, 0.5, 0.25], 0.05)]
    assert compute_clearance(model.avoid_obstacles(obstacles), obstacles) >= 1
