"""Rotation vectors at half a turn, and counts that wrap. SciPy is the oracle."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinema

PHASE = np.linspace(0, 1, 150)
STROKE = PHASE**2 * (3 - 2 * PHASE)
NAMES = ["x", "y", "z", "rx", "ry", "rz"]


def simulate_tool_down(yaw, tilt=0.0, seed=0):
    """Return the nominal orientations, and six noisy copies."""
    rng = np.random.default_rng(seed)
    nominal = Rotation.from_euler("xz", np.c_[np.pi + tilt * (STROKE - 0.5), yaw * STROKE])
    return nominal, [Rotation.from_rotvec(rng.normal(0, 0.02, 3)) * nominal for _ in range(6)]


def make_poses(orientations, names):
    return kinema.Trajectory(PHASE, np.c_[np.outer(STROKE, [0.3, 0.2, 0.1]), orientations], names)


def compute_max_angle(vectors, expected):
    return np.max((Rotation.from_rotvec(vectors) * expected.inv()).magnitude())


@pytest.mark.parametrize("names", [NAMES, []])
@pytest.mark.parametrize(("yaw", "tilt"), [(0.6, 0), (2.0, 0), (1.0, 0.8), (0, 0.8)])
def test_rotation_vectors_are_averaged_as_rotations(yaw, tilt, names):
    nominal, rotations = simulate_tool_down(yaw, tilt)
    demos = [make_poses(rotation.as_rotvec(), names) for rotation in rotations]
    model = pickle.loads(pickle.dumps(kinema.ProMP.fit(demos)))
    assert len(model.rotations) == 1 and "rotation vector" in model.rotations[0]
    for rows in model.mean(PHASE), kinema.DMP.fit(demos).rollout(PHASE):
        assert compute_max_angle(rows[:, 3:], nominal) < 0.05


def test_a_via_point_on_the_other_branch():
    _, rotations = simulate_tool_down(1.0)
    model = kinema.ProMP.fit([make_poses(r.as_rotvec(), []) for r in rotations], rotation_vectors=3)

    def switch_branch(vector):
        return vector * (1 - 2 * np.pi / np.linalg.norm(vector))

    position, velocity = model.mean(0.5) + 0.02, model.mean(0.5, "velocity") + 0.05
    other_position, other_velocity = position.copy(), velocity.copy()
    other_position[3:] = switch_branch(position[3:])
    other_velocity[3:] = (
        switch_branch(position[3:] + 1e-7 * velocity[3:]) - other_position[3:]
    ) / 1e-7
    np.testing.assert_allclose(
        model.condition(0.5, other_position, other_velocity).mean(PHASE),
        model.condition(0.5, position, velocity).mean(PHASE),
        atol=1e-5,
    )


def test_a_library_takes_a_prefix_on_either_branch():
    nominal, rotations = simulate_tool_down(1.0, 0.8)
    rotations += simulate_tool_down(-1.0, 0.8)[1]
    demos = [make_poses(rotation.as_rotvec(), NAMES) for rotation in rotations]
    library = kinema.SkillLibrary.fit(demos, ["left"] * 6 + ["right"] * 6)
    for end in 50, 100:  # The recording changes branch halfway.
        prefix = make_poses(nominal.as_rotvec(), NAMES).values[:end]
        completion = library.complete(kinema.Trajectory(PHASE[:end], prefix, NAMES))
        assert completion.label == "left"
        np.testing.assert_allclose(completion.rest.values[0], prefix[-1], atol=0.02)
        assert compute_max_angle(completion.rest.values[-1, 3:], nominal[-1]) < 0.1


def test_euler_angles_with_the_same_names_stay_angles():
    _, rotations = simulate_tool_down(1.0, 0.8)
    model = kinema.ProMP.fit(
        [make_poses(rotation.as_euler("xyz"), NAMES) for rotation in rotations]
    )
    assert len(model.rotations) == 1 and "rx: an angle" in model.rotations[0]


@pytest.mark.parametrize("modulus", [256, 360, 1000, 1024, 3600, 4096, 10_000, 65_536])
@pytest.mark.parametrize("is_signed", [False, True])
def test_counts_that_wrap(modulus, is_signed):
    rng, low = np.random.default_rng(modulus), -modulus // 2 * is_signed
    starts = rng.normal(0.9, 0.01, 5)
    demos = [
        np.c_[STROKE, np.round(modulus * (start + 0.25 * STROKE)) % modulus + low]
        for start in starts
    ]
    model = kinema.ProMP.fit(demos)
    assert model.rotations == [f"column 1: an angle that wraps every {modulus}"]
    expected = modulus * (starts.mean() + 0.25 * STROKE) + low
    np.testing.assert_allclose(model.mean(PHASE)[:, 1], expected, atol=modulus / 200)
    conditioned = model.condition(1, [np.nan, expected[-1] - modulus])
    assert conditioned.mean(1)[1] == pytest.approx(expected[-1])


def test_a_reset_is_not_a_wrap():
    ramp = np.where(PHASE < 0.6, np.round(1500 * PHASE), 0)
    assert kinema.ProMP.fit([np.c_[STROKE, ramp]] * 3).rotations == []


def test_a_sentinel_value_is_not_a_wrap():
    counts = np.round(20 + 30 * STROKE)
    counts[70] = 65_535
    model = kinema.ProMP.fit([np.c_[STROKE, counts]])
    assert model.rotations == [] and len(model.summary.glitches) == 1


def test_a_declared_period():
    demos = [np.c_[STROKE, (start + 0.3 * STROKE) % 1.5] for start in (1.3, 1.4)]
    assert kinema.ProMP.fit(demos, periods={1: 1.5}).mean(1)[1] == pytest.approx(1.65, abs=0.01)
    with pytest.raises(kinema.InvalidInput, match="periods must be COLUMNS:PERIOD"):
        kinema.ProMP.fit(demos, periods={1: 0})


@pytest.mark.parametrize(
    ("name", "turn", "is_angle"),
    [
        ("yaw", 360, True),
        ("Roll_rad", 2 * np.pi, True),
        ("theta [rad]", 2 * np.pi, True),
        ("gps_heading", 360, True),
        ("wrist_roll", 360, False),
        ("head_yaw", 2 * np.pi, False),
        ("yaw_rate", 360, False),
    ],
)
def test_pose_angle_that_never_wraps_takes_any_branch(name, turn, is_angle):
    demos = [
        kinema.Trajectory(PHASE, np.c_[STROKE, -STROKE, turn * end * STROKE], ["x", "y", name])
        for end in (0.46, 0.47, 0.48)
    ]
    goal = [kinema.ViaPoint(1.0, {name: -0.49 * turn})]
    reached = kinema.ProMP.fit(demos).adapt(goal).mean(1.0)[2]
    assert reached / turn == pytest.approx(0.51 if is_angle else -0.49)
    assert not kinema.ProMP.fit(demos, plain=name).rotations


@pytest.mark.parametrize("names", [["yaw"], ["heading"], ["rx", "ry", "rz"]])
@pytest.mark.parametrize("end", [1.5, 2.2])
def test_small_angles_of_unknown_unit_stay_plain(names, end):
    values = np.outer(STROKE, [1, 2, end, 0.1, 0.1][: 2 + len(names)])
    model = kinema.ProMP.fit([kinema.Trajectory(PHASE, values, ["x", "y", *names])])
    assert not model.rotations
    assert model.condition(1.0, {names[0]: 9}).mean(1.0)[2] == pytest.approx(9)


@pytest.mark.parametrize(
    ("name", "offsets"), [("heading", [-2.8, -1, 0.5, 2.7]), ("heading_deg", [-2.8, 2.7])]
)
def test_small_headings_in_degrees_have_their_arithmetic_mean(name, offsets):
    demos = [
        kinema.Trajectory(PHASE, np.c_[STROKE, offset + 0.3 * STROKE], ["x", name])
        for offset in offsets
    ]
    assert kinema.ProMP.fit(demos).mean(0.0)[1] == pytest.approx(np.mean(offsets), abs=0.01)


def test_rotation_vector_goal_beyond_half_a_turn_takes_the_short_way():
    demo = make_poses(np.outer(2.3 + 0.4 * STROKE, [1, 0, 0]), NAMES)
    model = kinema.ProMP.fit([demo]).adapt([kinema.ViaPoint(1.0, {"rx": -3, "ry": 0, "rz": 0})])
    assert model.mean(1.0)[3] == pytest.approx(2 * np.pi - 3)
