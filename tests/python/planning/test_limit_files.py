"""Limits from a URDF and MoveIt's joint_limits.yaml."""

import io
import math

import numpy as np
import pytest

import kinema
from kinema import DMP, InvalidInput, JointLimits, Limits, ProMP

URDF = """<?xml version="1.0"?>
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <joint name="mount" type="fixed"/>
  <joint name="joint1" type="revolute">
    <limit lower="-2" upper="2" velocity="1.5" effort="10"/>
    <safety_controller k_velocity="40" soft_upper_limit="1.9"/>
  </joint>
  <joint name="joint10" type="continuous">
    <limit lower="0" upper="0" velocity="3" effort="1"/>
  </joint>
  <joint name="wheel" type="continuous"/>
  <joint name="finger" type="prismatic">
    <limit upper=" 4e-2" velocity="0" effort="20"/>
    <mimic joint="joint1"/>
  </joint>
  <transmission name="gear"><joint name="joint1"/></transmission>
  <ros2_control name="hardware"><joint name="joint10"/></ros2_control>
</robot>
"""
YAML = """default_velocity_scaling_factor: 0.1
shared: &shared
  has_acceleration_limits: true
  max_acceleration: 5
joint_limits:
  joint1:
    <<: *shared
    has_velocity_limits: true
    has_jerk_limits: false
    max_jerk: 0
  joint10:
    <<: *shared
    has_velocity_limits: false
    max_velocity: 0
    has_deceleration_limits: true
    max_deceleration: -4
    max_jerk: 1e3
  wheel:
    has_position_limits: true
    min_position: !degrees -180
    max_position: !degrees 360.0
"""


@pytest.fixture
def write(tmp_path):
    def write_text(text, name="limits.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_text


def fit_stroke(names, scale=1.0, kind=ProMP):
    times = np.linspace(0, 1, 80)
    stroke = np.outer(times**3 * (10 - 15 * times + 6 * times**2), [scale] * len(names or "ab"))
    return kind.fit([kinema.Trajectory(times, gain * stroke, names) for gain in (0.95, 1, 1.05)])


@pytest.mark.parametrize("prefix", ["", "\ufeff"])
def test_a_urdf_gives_its_movable_joints(write, prefix):
    assert kinema.read_limits(write(prefix + URDF)).joints == {
        "joint1": JointLimits(-2, 1.9, 1.5),
        "joint10": JointLimits(max_velocity=3),
        "wheel": JointLimits(),
        "finger": JointLimits(0, 0.04),
    }


@pytest.mark.parametrize("parents", [[], ["/**", "ros__parameters", "robot_description_planning"]])
def test_yaml_overrides_a_urdf_in_either_order(write, parents):
    text = YAML
    for parent in reversed(parents):
        text = f"{parent}:\n" + "".join(f"  {line}\n" for line in text.splitlines())
    paths = write(URDF, "arm.urdf"), write(text, "joint_limits.yaml")
    assert kinema.read_limits(*paths) == kinema.read_limits(*reversed(paths))
    assert kinema.read_limits(*paths).joints == {
        "joint1": JointLimits(-2, 1.9, 1.5, 5),
        "joint10": JointLimits(None, None, None, 4, 1000),
        "wheel": JointLimits(-math.pi, 2 * math.pi),
        "finger": JointLimits(0, 0.04),
    }


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("limit: {lower: -1, upper: 1, velocity: 0.5, effort: 9}", JointLimits(-1, 1, 0.5)),
        ("max_acceleration: 5, max_deceleration: -1", JointLimits(-2, 1.9, 1.5, 1)),
        ("soft_lower_limit: -3, soft_upper_limit: 0.1, k_position: 9", JointLimits(-2, 0.1, 1.5)),
        ("has_soft_limits: false, soft_upper_limit: 0.1", JointLimits(-2, 1.9, 1.5)),
    ],
)
def test_yaml_variants_are_read(write, entry, expected):
    paths = write(URDF, "arm.urdf"), write(f"joint_limits:\n  joint1: {{{entry}}}")
    assert kinema.read_limits(*paths).joints["joint1"] == expected


def test_yaml_joint_must_be_in_the_urdf(write):
    paths = write(URDF, "arm.urdf"), write("joint_limits:\n  joint_1: {max_velocity: 1}")
    with pytest.raises(InvalidInput, match="line 2: joint joint_1 is not a movable joint"):
        kinema.read_limits(*paths)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (URDF.replace('"-2"', '"${-pi}"'), "line 5: .* unexpanded xacro"),
        (URDF.replace('<joint name="wheel"', "<xacro:wheel"), "line 11: .* unexpanded xacro"),
        (URDF.replace('"1.5"', '"1,5"'), 'line 5: velocity must be a number, got "1,5"'),
        (URDF.replace('velocity="1.5"', ""), "line 4: .* needs a <limit> with a velocity"),
        (URDF.replace('"wheel"', '"joint1"'), "line 11: joint joint1 is defined twice"),
        (URDF.replace("revolute", "hinge"), "unknown type"),
        (URDF[:-10], "invalid XML"),
        ("<mujoco/>", "expected the <robot>"),
        ("<robot/>", "no movable joint"),
        (YAML, "line 7: joint joint1 has has_velocity_limits: true, but"),
        ("joint_limits:\n  a: {max_velocity: fast}", "line 2: max_velocity must be a number"),
        ("joint_limits:\n  a: {has_jerk_limits: maybe}", "must be true or false"),
        ("joint_limits:\n  a: {max_position: !inches 2}", "unknown unit !inches"),
        ("joint_limits:\n  a: {}\n  a: {}", "line 3: a is given twice"),
        ("joint_limits:\n  a:\n    max_velocty: 1", "line 3: .* unknown key max_velocty"),
        ("joint_limits:\n  a: {limit: {speed: 1}}", "line 2: .* unknown key speed"),
        ("joint_limits:\n  a: {max_velocity: 1, limit: {velocity: 2}}", "has both"),
        ("joint_limits:\n  a: {has_deceleration_limits: true}", "but no max_deceleration"),
        ("joint_limits:\n  a: {has_soft_limits: true}", "but no soft_lower_limit"),
        ("joint_limits:\n  a: 3", "must hold keys"),
        ("joint_limits: [", "invalid YAML"),
        ("a: &a {b: *a}", "nested too deeply"),
        ("time,x\n0,1\n", "neither a URDF nor YAML"),
        ("", "neither a URDF nor YAML"),
    ],
)
def test_bad_files_are_refused(write, text, message):
    with pytest.raises(InvalidInput, match=f"limits.txt.*{message}"):
        kinema.read_limits(write(text))


@pytest.mark.parametrize(
    "pattern", ["{}", "{}.position", "position.{}", "action.{}.pos", "/states/{}/position"]
)
def test_columns_match_joints_by_name(write, pattern):
    names = [pattern.format("joint10"), "joint1.velocity", "left_joint1", pattern.format("joint1")]
    model, limits = fit_stroke(names).with_duration(0.2), kinema.read_limits(write(URDF))
    assert [(row.dimension, row.limit) for row in model.violations(limits)] == [(0, 3), (3, 1.5)]
    overridden = limits._replace(max_velocity={0: math.inf, 1: 2})
    assert [(row.dimension, row.limit) for row in model.violations(overridden)] == [
        (1, 2),
        (3, 1.5),
    ]


@pytest.mark.parametrize(
    ("names", "scale", "message"),
    [
        ([], 1, "the model has no names"),
        (["x", "y"], 1, r"columns \(x, y\) is named after a joint"),
        (["joint1"], 57.3, r"\(joint1\) reaches 57.*other units"),
        (["joint10"], 57.3, r"\(joint10\) reaches 57.*other units"),
    ],
)
def test_a_model_of_another_robot_or_unit_is_refused(write, names, scale, message):
    with pytest.raises(InvalidInput, match=message):
        fit_stroke(names, scale).retime(kinema.read_limits(write(URDF)))


@pytest.mark.parametrize(("kind", "options"), [(ProMP, []), (ProMP, ["--samples", 5]), (DMP, [])])
def test_the_command_combines_files_and_flags(write, command, tmp_path, kind, options):
    fit_stroke(["joint1", "joint10", "lift"], kind=kind).save(tmp_path / "model.json")
    files = "--limits", write(YAML, "limits.yaml"), "--limits", write(URDF, "arm.urdf")
    flags = (
        "--max-velocity=joint1=0.5,lift=100",
        "--duration=shortest",
        "--velocities",
        "--accelerations",
    )
    result = command("generate", tmp_path / "model.json", *files, *flags, *options)
    assert b"no joint for column lift" in result.stderr
    peaks = np.abs(np.loadtxt(io.BytesIO(result.stdout), delimiter=",", skiprows=1)).max(axis=0)
    assert 0.499 < peaks[4] <= 0.5
    assert peaks[8] <= 4


def test_joints_can_be_given_without_a_file():
    limits = Limits(joints={"b": JointLimits(max_velocity=1)})
    assert [row.dimension for row in fit_stroke(["a", "b"]).violations(limits)] == [1]


@pytest.mark.parametrize("kind", [ProMP, DMP])
def test_unmatched_column_warns_and_needs_a_limit_for_retiming(kind, recwarn):
    model = fit_stroke(["joint1", "joint10", "lift"], kind=kind)
    joint = kinema.JointLimits(max_velocity=50)
    limits = kinema.Limits(joints={"joint1": joint, "joint10": joint})
    for max_velocity in (0.7, {"lift": 0.7}, {"lift": np.inf}):
        model.retime(limits._replace(max_velocity=max_velocity))
    assert not recwarn
    with pytest.warns(UserWarning, match=r"no joint for the columns \['lift'\]") as records:
        model.within(limits)
    assert records[0].filename == __file__
    for options in ({}, {"reshape": True}):
        with pytest.raises(kinema.InvalidInput, match=r"no joint for .*lift.*max_velocity"):
            model.retime(limits._replace(max_velocity={"joint1": 40}), **options)


def test_a_discrete_column_without_a_joint_does_not_warn(recwarn):
    times = np.linspace(0, 1, 60)
    demos = [
        kinema.Trajectory(times, np.c_[scale * times**2, times > 0.5], ["joint1", "gripper"])
        for scale in (0.9, 1.0, 1.1)
    ]
    model = ProMP.fit(demos, discrete=["gripper"])
    model.within(kinema.Limits(joints={"joint1": kinema.JointLimits(max_velocity=50)}))
    assert not recwarn
