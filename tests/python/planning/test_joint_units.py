"""A URDF's limits for recordings in degrees or in LeRobot's normalised units."""

import json

import numpy as np
import pytest

import kinema

URDF = """<robot name="arm">
<joint name="elbow" type="revolute"><limit lower="-1" upper="2" velocity="0.5"/>
  <safety_controller soft_upper_limit="1.7"/></joint>
<joint name="roll" type="continuous"><limit velocity="2"/></joint>
<joint name="lift" type="prismatic"><limit lower="0" upper="0.4" velocity="0.3"/></joint>
<joint name="gripper" type="revolute"><limit lower="-0.17" upper="1.73" velocity="4"/></joint>
</robot>"""
NAMES = [f"action.{name}.pos" for name in ("elbow", "roll", "lift", "gripper")]
LOWER, UPPER = np.array([-1, -np.pi, 0, -0.17]), np.array([2, np.pi, 0.4, 1.73])
TIMES = np.linspace(0, 2, 80)


def record(joints, units):
    """What the robot's driver logs for these joint positions."""
    fractions = (joints - LOWER) / (UPPER - LOWER)
    angles = joints if units == "degrees" else joints - (LOWER + UPPER) / 2
    values = (
        200 * fractions - 100 if units == "lerobot" else angles * [180, 180, np.pi, 180] / np.pi
    )
    if units != "degrees":
        values[:, 3] = 100 * fractions[:, 3]
    return values if units != "radians" else joints


def fit_model(units):
    rise = (1 - np.cos(np.pi * TIMES / 2))[:, None] / 2
    start, travel = np.array([-0.8, -1, 0.05, 0]), np.array([2.2, 2, 0.3, 1.4])
    demos = [record(start + gain * travel * rise, units) for gain in (0.95, 1, 1.05)]
    return kinema.ProMP.fit([kinema.Trajectory(TIMES, demo, NAMES) for demo in demos], n_basis=20)


def read_points(message):
    fields = ("positions", "velocities", "accelerations")
    return np.array([[point[field] for field in fields] for point in message["points"]])


@pytest.fixture
def urdf(tmp_path):
    (path := tmp_path / "arm.urdf").write_text(URDF)
    return path


def test_normalised_limits_span_the_mechanical_range(urdf):
    joints = kinema.read_limits(urdf, joint_units="lerobot").joints
    assert joints["elbow"][:3] == (-100, 80, pytest.approx(0.5 * 200 / 3))
    assert joints["gripper"][:2] == (0, 100)
    assert joints["roll"][:3] == (None, None, pytest.approx(200 / np.pi))


@pytest.mark.parametrize("units", ["degrees", "lerobot", "lerobot-degrees"])
def test_the_message_equals_that_of_a_recording_in_radians(units, urdf, tmp_path, command):
    expected = read_points(
        kinema.make_joint_trajectory(fit_model("radians").retime(kinema.read_limits(urdf)))
    )
    assert abs(expected[:, 1, 0]).max() == pytest.approx(0.5, rel=1e-3)

    model, limits = fit_model(units), kinema.read_limits(urdf, joint_units=units)
    message = kinema.make_joint_trajectory(model.retime(limits), limits=limits)
    np.testing.assert_allclose(read_points(message), expected, atol=1e-4)

    model.save(path := tmp_path / "model.json")
    options = ["--limits", urdf, "--joint-units", units, "--duration", "shortest"]
    command("generate", path, *options, "-o", output := tmp_path / "motion.yaml")
    np.testing.assert_allclose(read_points(json.loads(output.read_text())), expected, atol=1e-4)


def test_a_plan_keeps_its_units(urdf, tmp_path, command):
    model, limits = fit_model("degrees"), kinema.read_limits(urdf, joint_units="degrees")
    plan = model.retime(limits).retime(kinema.Limits(max_acceleration=100))
    plan.save(path := tmp_path / "plan.json")
    command("generate", path, "-o", output := tmp_path / "motion.yaml")
    messages = [json.loads(output.read_text())]
    messages += map(kinema.make_joint_trajectory, [plan, kinema.chain([plan, plan])])
    for message in messages:
        np.testing.assert_allclose(read_points(message)[-1, 0], [1.4, 1, 0.35, 1.4], atol=0.02)


def test_undeclared_units_are_refused_by_option(urdf):
    model = fit_model("lerobot")
    for call in (
        lambda: model.within(kinema.read_limits(urdf)),
        lambda: kinema.make_joint_trajectory(model),
        lambda: kinema.read_limits(urdf, joint_units="percent"),
    ):
        with pytest.raises(kinema.InvalidInput) as error:
            call()
        assert "joint_units" in error.value.options


def test_other_units_need_a_urdf(tmp_path):
    (path := tmp_path / "limits.yaml").write_text("joint_limits: {lift: {max_velocity: 1}}")
    with pytest.raises(kinema.InvalidInput, match="needs a URDF"):
        kinema.read_limits(path, joint_units="degrees")
