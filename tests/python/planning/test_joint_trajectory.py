"""JointTrajectory output, against rosbags' message types and the controller's acceptance rules."""

import json

import numpy as np
import pytest

import kinema
from kinema import DMP, InvalidInput, Limits, ProMP

NAMES = ["elbow.position", "1", "no", 'wrist "ü": #2']
JOINTS = ["elbow", *NAMES[1:]]


def fit_ramp(kind=ProMP, names=NAMES):
    """It does not end at rest."""
    times = np.linspace(0, 1.2345, 80)
    demos = [np.outer(times, [gain, -1, 1e-6, 2]) for gain in (0.9, 1, 1.1)]
    return kind.fit([kinema.Trajectory(times, demo, names) for demo in demos])


def fit_executable(kind):
    return fit_ramp(kind).retime(
        Limits(max_velocity=2, max_acceleration=8), vary_pace=kind is ProMP
    )


def serialize_and_parse(fields):
    """The message after a round trip through CDR. Unknown or missing fields raise TypeError."""
    typesys = pytest.importorskip("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores.LATEST)
    types, name = store.types, "trajectory_msgs/msg/JointTrajectory"
    stamp = types["builtin_interfaces/msg/Time"](**fields["header"]["stamp"])
    header = types["std_msgs/msg/Header"](**fields["header"] | {"stamp": stamp})
    points = [
        types[name + "Point"](
            **{key: np.array(values) for key, values in point.items()}
            | {
                "time_from_start": types["builtin_interfaces/msg/Duration"](
                    **point["time_from_start"]
                )
            }
        )
        for point in fields["points"]
    ]
    message = types[name](**fields | {"header": header, "points": points})
    return store.deserialize_cdr(store.serialize_cdr(message, name), name)


@pytest.mark.parametrize("kind", [ProMP, DMP])
def test_the_message_is_the_motion_and_passes_the_controllers_checks(kind, tmp_path, command):
    model = fit_executable(kind)
    fields = kinema.make_joint_trajectory(model, tmp_path / "python.yaml", rate=30)
    message = serialize_and_parse(fields)
    assert message.joint_names == JOINTS
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (0, 0)
    stamps = [point.time_from_start for point in message.points]
    assert all(0 <= stamp.nanosec < 10**9 for stamp in stamps)
    times = np.array([stamp.sec + 1e-9 * stamp.nanosec for stamp in stamps])
    assert (np.diff(times) > 0).all()
    expected_times = np.r_[np.arange(0, model.duration, 1 / 30), model.duration]
    assert abs(np.subtract.outer(times, expected_times)).min(axis=0).max() < 1e-9
    assert times[[0, -1]] == pytest.approx([0, model.duration], abs=1e-9)
    assert not message.points[-1].velocities.any()
    evaluate = model.mean if kind is ProMP else model.rollout
    for field, derivative in [
        ("positions", "position"),
        ("velocities", "velocity"),
        ("accelerations", "acceleration"),
    ]:
        values = np.array([getattr(point, field) for point in message.points])
        assert values == pytest.approx(
            evaluate(np.minimum(times, model.duration), derivative), abs=1e-5
        )

    model.save(tmp_path / "model.json")
    output = tmp_path / "command.yaml"
    for _ in range(2):
        command(
            "generate",
            tmp_path / "model.json",
            "--format",
            "joint-trajectory",
            "--rate",
            30,
            "-o",
            output,
        )
    assert output.read_bytes() == (tmp_path / "python.yaml").read_bytes()
    parsed = pytest.importorskip("yaml").safe_load(output.read_bytes())
    assert parsed == fields
    assert {type(value) for point in parsed["points"] for value in point["velocities"]} == {float}


@pytest.mark.parametrize("rate", [10, 100])
@pytest.mark.parametrize("bounds", [(2,), (2, 8), (2, 8, 4000)])
def test_quintic_interpolation_keeps_the_limits(bounds, rate):
    interpolate = pytest.importorskip("scipy.interpolate")
    model = fit_ramp().adapt([(0.6, [0.9, -0.2, None, 1])])
    model = model.retime(Limits(None, None, *bounds), vary_pace=True)
    points = kinema.make_joint_trajectory(model, rate=rate)["points"]
    stamps = [point["time_from_start"] for point in points]
    times = np.array([stamp["sec"] + 1e-9 * stamp["nanosec"] for stamp in stamps])
    fields = "positions", "velocities", "accelerations"
    curve = interpolate.BPoly.from_derivatives(times, [[p[f] for f in fields] for p in points])
    for order, bound in enumerate(bounds, 1):
        assert abs(curve(np.linspace(0, times[-1], 20_000), order)).max() < 1.005 * bound


def test_a_dense_grid_is_refined_only_where_necessary():
    interpolate = pytest.importorskip("scipy.interpolate")
    model = fit_executable(DMP)
    points = kinema.make_joint_trajectory(model, rate=600 / model.duration)["points"]
    stamps = [point["time_from_start"] for point in points]
    times = np.array([stamp["sec"] + 1e-9 * stamp["nanosec"] for stamp in stamps])
    assert 600 < len(times) < 700
    fields = "positions", "velocities", "accelerations"
    curve = interpolate.BPoly.from_derivatives(times, [[p[f] for f in fields] for p in points])
    probes = np.linspace(0, times[-1], 20_000)
    expected = model.rollout(probes, "acceleration")
    assert abs(curve(probes, 2) - expected).max() < 1e-3 * abs(expected).max()


def test_joints_select_and_order_the_columns(tmp_path, command):
    model = fit_executable(DMP)
    fields = kinema.make_joint_trajectory(model, joints=["no", "elbow"])
    assert fields["joint_names"] == ["no", "elbow"]
    assert fields["points"][-1]["positions"] == list(model.goal[[2, 0]])
    model.save(tmp_path / "model.json")
    result = command(
        "generate", tmp_path / "model.json", "--format=joint-trajectory", "--joints=no,elbow"
    )
    assert json.loads(result.stdout) == fields


def test_times_stay_distinct_in_nanoseconds():
    model = fit_ramp(DMP).with_duration(0.01 + 2e-10)
    points = kinema.make_joint_trajectory(model, rate=1e4)["points"]
    assert (np.diff([point["time_from_start"]["nanosec"] for point in points]) > 0).all()


@pytest.mark.parametrize(
    ("make_model", "options", "message"),
    [
        (fit_ramp, {}, "elbow ends at velocity"),
        (lambda: fit_ramp(DMP, []), {}, "needs joint names"),
        (lambda: fit_ramp(DMP), {"joints": ["knee"]}, '"knee", but the model\'s joints are elbow'),
        (lambda: fit_ramp(DMP), {"joints": ["no", "no"]}, "distinct"),
        (lambda: fit_ramp(DMP), {"rate": 0}, "rate must be positive"),
        (lambda: fit_ramp(DMP), {"rate": 1e9}, "lower rate"),
    ],
)
def test_a_message_that_the_controller_would_reject_is_refused(make_model, options, message):
    with pytest.raises(InvalidInput, match=message):
        kinema.make_joint_trajectory(make_model(), **options)
