"""Quaternions and angles that wrap, on simulated motions and real ones, against SciPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import kinema
from kinema import InvalidInput, ProMP, Trajectory

TIMES = np.linspace(0, 1, 120)
WXYZ = [0, 1, 2, 6, 3, 4, 5]
FREE = [np.nan] * 3


def poses(degrees=100, count=6, wobble=0.05):
    """Positions and xyzw quaternions that turn about a tilted axis, with continuous signs."""
    random = np.random.default_rng(1)
    demos = []
    for _ in range(count):
        turn = np.outer(TIMES * np.radians(degrees), [0.6, 0, 0.8])
        offset = wobble * random.normal(size=3) + wobble * np.outer(TIMES**2, random.normal(size=3))
        rotation = Rotation.from_rotvec([1, -2, 0.5]) * Rotation.from_rotvec(offset)
        position = np.outer(np.sin(2 * TIMES), [3, 2, 1] + 0.1 * random.normal(size=3))
        demos.append(np.c_[position, (rotation * Rotation.from_rotvec(turn)).as_quat()])
    return np.array(demos)


def flipped(demos):
    demos = demos.copy()
    demos[..., 3:7] *= np.random.default_rng(2).choice([-1, 1], (*demos.shape[:2], 1))
    return demos


def named(demos, names):
    return [Trajectory(TIMES, demo, names.split()) for demo in demos]


def degrees_between(first, second):
    return np.degrees((Rotation.from_quat(first).inv() * Rotation.from_quat(second)).magnitude())


@pytest.mark.parametrize("degrees", [0, 100, 250, 360, 540])
def test_the_mean_follows_scipys_through_sign_flips_and_gaps(degrees):
    clean = poses(degrees)
    demos = flipped(clean)
    demos[1, 30:40, 4] = np.nan
    demos[2, :5, 3:] = 0
    model = ProMP.fit(demos)
    expected = [Rotation.from_quat(clean[:, row, 3:]).mean().as_quat() for row in range(120)]
    assert degrees_between(model.mean(TIMES)[:, 3:], expected).max() < 1
    motions = np.r_[[model.mean(TIMES)], model.sample(TIMES, 5)][..., 3:]
    assert_allclose(np.linalg.norm(motions, axis=-1), 1, atol=1e-14)
    assert (motions[:, 1:] * motions[:, :-1]).sum(-1).min() > 0.99
    assert motions[0, 0] @ demos[0, 0, 3:] > 0.99


@pytest.mark.parametrize("degrees", [0, 100])
def test_sign_flips_give_away_a_quaternion_with_a_noisy_norm(degrees):
    clean = poses(degrees, wobble=0)
    model = ProMP.fit(flipped(clean) + np.random.default_rng(3).normal(0, 0.01, clean.shape))
    assert degrees_between(model.mean(TIMES)[:, 3:], clean[0, :, 3:]).max() < 1.5


def test_two_full_turns_are_refused():
    with pytest.raises(InvalidInput, match="turns more than 300 degrees"):
        ProMP.fit(poses(720))


def test_the_order_and_the_frame_of_reference_change_nothing():
    demos = poses()
    model, other = ProMP.fit(demos), ProMP.fit(demos[..., WXYZ])
    assert_allclose(other.mean(TIMES), model.mean(TIMES)[:, WXYZ], atol=1e-8)
    assert_allclose(other.std(TIMES), model.std(TIMES)[:, WXYZ], atol=1e-8)
    world = Rotation.from_rotvec([0.3, 1, -1])
    for demo in demos:
        demo[:, 3:] = (world * Rotation.from_quat(demo[:, 3:])).as_quat()
    expected = (world * Rotation.from_quat(model.mean(TIMES)[:, 3:])).as_quat()
    assert degrees_between(ProMP.fit(demos).mean(TIMES)[:, 3:], expected).max() < 1e-6


@pytest.mark.parametrize(
    ("names", "order", "stated"),
    [
        ("x y z qx qy qz qw", range(7), ()),
        ("x y z W X Y Z", WXYZ, ()),
        ("X Y Z X Y Z W", range(7), ()),
        ("x y z x.1 y.1 z.1 w", range(7), ()),
        ("o.z p.x o.w p.y o.x p.z o.y", [5, 0, 6, 1, 3, 2, 4], ()),
        ("a b c q0 q1 q2 q3", WXYZ, "wxyz"),
        ("a b c d e f g", range(7), "3:xyzw"),
        ("a b c d e f g", range(7), "g,d,e,f"),
    ],
)
def test_angular_velocity_agrees_with_scipy_in_a_named_or_stated_order(names, order, stated):
    model = ProMP.fit(named(poses(250)[..., order], names), quaternions=stated)
    times = np.array([0.1, 0.5, 0.9])
    before, after = (
        Rotation.from_quat(model.mean(times + step)[:, np.argsort(order)[3:]])
        for step in (-1e-5, 1e-5)
    )
    assert_allclose(model.angular_velocity(times), (after * before.inv()).as_rotvec() / 2e-5, 1e-6)


def test_only_angular_velocity_asks_for_the_order():
    model = ProMP.fit(poses())
    assert model.rotations == ["columns 3, 4, 5, 6: a unit quaternion in an unknown order"]
    with pytest.raises(InvalidInput, match="wxyz or xyzw"):
        model.angular_velocity(0.5)


@pytest.mark.parametrize(
    ("lower", "higher"), [("position", "velocity"), ("velocity", "acceleration")]
)
def test_derivatives_agree_with_finite_differences(lower, higher):
    model, times = ProMP.fit(poses(400, wobble=0.1)), TIMES[1:-1]
    for motion in model.mean, lambda times, derivative: model.sample(times, 3, 7, derivative):
        slope = (motion(times + 1e-6, lower) - motion(times - 1e-6, lower)) / 2e-6
        assert_allclose(motion(times, higher), slope, atol=1e-5)


@pytest.mark.parametrize("derivative", ["position", "velocity", "acceleration"])
def test_the_spread_is_that_of_the_samples(derivative):
    model, times = ProMP.fit(poses(300)), [0.1, 0.5, 0.8]
    samples = model.sample(times, 8000, derivative=derivative)
    for row, time in enumerate(times):
        covariance, std = model.covariance(time, derivative), model.std(time, derivative)
        assert_allclose(np.sqrt(np.diag(covariance)), std, 1e-8)
        assert abs((np.cov(samples[:, row].T) - covariance) / np.outer(std, std)).max() < 0.08


@pytest.mark.parametrize("sign", [1, -1])
def test_a_via_orientation_is_met_with_its_velocity(sign):
    demos = poses(400, count=7)
    model, goal = ProMP.fit(demos[:6]), demos[6, -1]
    spin = Rotation.from_quat(goal[3:]) * Rotation.from_rotvec(np.outer([-1e-6, 1e-6], [4, 0, 5]))
    rate = np.diff(spin.as_quat(), axis=0)[0] / 2e-6
    for position in FREE, goal[:3]:
        met = model.condition(1, [*position, *sign * goal[3:]], [*FREE, *sign * rate])
        assert degrees_between(met.sample(1.0, 4)[:, 3:], goal[3:]).max() < 1e-6
        side = met.mean(1.0)[3:] @ goal[3:]
        assert_allclose(side * met.mean(1.0, "velocity")[3:], rate, atol=1e-6)
    assert_allclose(met.mean(1.0)[:3], goal[:3], atol=1e-8)
    assert_allclose(model.condition(1, velocity=[0] * 7).mean(1.0, "velocity"), 0, atol=1e-7)


@pytest.mark.parametrize("decimals", [3, 4, 5, 6, 8, 16])
def test_a_via_orientation_off_the_only_axis_moves_no_more_than_asked(decimals):
    model = ProMP.fit(poses(wobble=0).round(decimals))
    usual = model.mean(TIMES)
    goal = (Rotation.from_quat(usual[-1, 3:]) * Rotation.from_rotvec([0, 0.2, 0])).as_quat()
    moved = model.condition(1, [*FREE, *goal]).mean(TIMES)
    assert degrees_between(moved[:, 3:], usual[:, 3:]).max() < 1.2 * np.degrees(0.2)
    assert_allclose(moved[:, :3], usual[:, :3], atol=0.1)


def test_a_context_turns_the_orientation():
    angles = [60, 80, 100, 120, 140]
    demos = np.concatenate([poses(angle, 1) for angle in angles])
    mean = ProMP.fit(flipped(demos), context=np.c_[angles]).with_context([130]).mean(TIMES)
    assert degrees_between(mean[:, 3:], poses(130, 1)[0, :, 3:]).max() < 4


def test_a_via_orientation_with_the_models_own_variance_is_met_half_way():
    model = ProMP.fit(poses(count=40))
    start = model.mean(0.5)[3:]
    goal = (Rotation.from_quat(start) * Rotation.from_rotvec([0.05, 0.05, 0.05])).as_quat()
    variance = (model.std(0.5)[3:] ** 2).sum() / 3
    soft = model.condition(0.5, [*FREE, *-goal], position_variance=variance).mean(0.5)[3:]
    assert degrees_between(soft, goal) / degrees_between(start, goal) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("via", "message"),
    [
        ({"position": {3: 1.0}}, "all four components or none"),
        ({"position": [*FREE, 0, 0, 0, 0]}, "norm 0"),
        ({"position": [0] * 6}, "has 7 dimensions"),
        ({"velocity": [*FREE, 1, 0, 0, 0]}, "needs its orientation"),
    ],
)
def test_bad_via_orientations_are_refused(via, message):
    with pytest.raises(InvalidInput, match=message):
        ProMP.fit(poses()).condition(0.5, **via)


def test_bad_quaternions_and_statements_are_refused():
    demos = poses()
    for stated, message in ("5", "four adjacent"), ("q", "not one of"), ([3, 2], "twice"):
        with pytest.raises(InvalidInput, match=message):
            ProMP.fit(demos, quaternions=stated)
    demos[2, 16, 3:] /= 2
    with pytest.raises(InvalidInput, match=r"demonstration 2: .* norm 0\.5 at sample 16"):
        ProMP.fit(demos)
    assert ProMP.fit(demos, plain="*").rotations == []


def test_likelihood_ignores_signs_and_prefers_the_right_motion():
    demos = poses(300, count=7)
    model = ProMP.fit(demos[:6])
    assert model.log_likelihood(flipped(demos)[6]) == pytest.approx(model.log_likelihood(demos[6]))
    assert model.log_likelihood(demos[6]) > model.log_likelihood(poses(200, count=7)[6]) + 10


def test_demonstrated_velocities_flip_with_their_quaternions():
    demos = poses(250)
    both = np.concatenate([demos, np.gradient(demos, TIMES, axis=1, edge_order=2)], axis=-1)
    both[:, 50:, [3, 4, 5, 6, 10, 11, 12, 13]] *= -1
    model = ProMP.fit(both, with_velocities=True)
    expected = np.gradient(demos.mean(0), TIMES, axis=0)
    assert_allclose(model.mean(TIMES, "velocity")[2:-2], expected[2:-2], atol=0.06)


def test_two_quaternions_and_an_angle_survive_a_file():
    heading = np.broadcast_to((170 + 30 * TIMES[:, None] + 180) % 360 - 180, (6, 120, 1))
    model = ProMP.fit(np.concatenate([poses(50)[..., 3:], heading, flipped(poses())], axis=-1))
    assert [line.split(":")[0][-2:] for line in model.rotations] == [" 3", "11", " 4"]
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.rotations == model.rotations
    assert (loaded.sample(TIMES, 2) == model.sample(TIMES, 2)).all()


@pytest.mark.parametrize("turn", [360, 2 * np.pi])
@pytest.mark.parametrize("lowest", [0, -0.5])
@pytest.mark.parametrize("sweep", [0, 0.3, 2.5])
def test_angles_are_unwrapped_onto_one_branch(turn, lowest, sweep):
    true = turn * (lowest + np.array([[0.004], [-0.003], [0.002], [-0.004]]) + sweep * TIMES)
    wrapped = (true - lowest * turn) % turn + lowest * turn
    model = ProMP.fit(list(wrapped))
    assert_allclose(model.mean(TIMES)[:, 0], true.mean(0), atol=2e-3 * turn)
    goal = true[0, -1] + 0.01 * turn
    assert model.condition(1, [goal - 3 * turn]).mean(1.0) == pytest.approx(goal)
    assert model.log_likelihood(wrapped[1]) == pytest.approx(model.log_likelihood(true[1]))


def test_an_angle_can_be_stated_or_refused():
    demos = [(170 + 30 * TIMES + 180) % 360 - 180]
    assert ProMP.fit(demos, plain=0).rotations == []
    stated = ProMP.fit([10 * TIMES, 12 * TIMES], degrees=0)
    assert stated.condition(1, [371.5]).mean(1.0) == pytest.approx(11.5)


def test_angles_that_go_opposite_ways_round_are_refused():
    with pytest.raises(InvalidInput, match="opposite directions in demonstrations 1 and 0"):
        ProMP.fit([(way * 185 * TIMES + 180) % 360 - 180 for way in (1, -1)])


def test_trimming_and_alignment_see_no_sign_flips():
    demos = poses()[:, np.r_[[0] * 30, :120, [-1] * 30]]
    clean, model = (ProMP.fit(each, trim=True, align=True) for each in (demos, flipped(demos)))
    assert model.duration == clean.duration < 0.8
    times = TIMES * model.duration
    assert degrees_between(model.mean(times)[:, 3:], clean.mean(times)[:, 3:]).max() < 1e-6


def test_ordinary_data_raise_no_alarm():
    step, random = 1.0 * (TIMES > 0.5), np.random.default_rng(0)
    noise = random.normal(size=120)
    axis = poses()[0, :, 4:] / np.linalg.norm(poses()[0, :, 4:], axis=1, keepdims=True)
    for demo in (
        *(step * height for height in (1, 5, 6, 255, 350, 360)),
        300 * step - 150 + 10 * TIMES + 0.1 * noise,
        340 * TIMES - 170,
        random.uniform(-np.pi, np.pi, 120),
        np.eye(4)[(3.9 * TIMES).astype(int)],
        np.c_[0.02 * TIMES, axis, 3 * TIMES],
        np.c_[np.ones(120), 0.01 * TIMES, 0.02 * TIMES, 0.01 * step],
    ):
        assert ProMP.fit([demo]).rotations == []


def test_franka_orientations_are_fitted_whatever_their_signs(real_data):
    tasks = sorted((real_data / "demos/robotasks9").glob("*.npy"))
    assert len(tasks) == 9
    for task in tasks:
        demos = np.load(task)[:, ::5]
        mean = ProMP.fit(flipped(demos)).mean(np.linspace(0, 1, 200))
        expected = [Rotation.from_quat(demos[:, row, 3:]).mean().as_quat() for row in range(200)]
        assert degrees_between(mean[:, 3:], expected).mean() < 1.5


def test_what_is_recognised_in_real_recordings(real_data):
    def found(paths, with_names=True):
        demos = [kinema.read(path) for path in sorted(paths)]
        model = ProMP.fit(demos if with_names else [demo.values for demo in demos], n_basis=8)
        return [line.split(":")[0] for line in model.rotations]

    xarm = list(real_data.glob("demos/xarm-pouring/*.csv"))
    assert found(xarm) == ["column roll", "column yaw"]
    assert found(xarm, with_names=False) == ["column 3", "column 5"]
    assert found([real_data / "logs/tum_pose.txt"]) == ["columns qw, qx, qy, qz"]
    franka = found([real_data / "logs/franka_no_time.csv"], with_names=False)
    assert franka == ["columns 3, 4, 5, 6", "columns 10, 11, 12, 13"]
    for folder in [*real_data.glob("demos/icub-reaching/*/"), real_data / "demos/whole-body"]:
        assert found(folder.iterdir(), with_names=False) == []
