import json
from functools import partial

import numpy as np
import pytest

import kinema

pytest.importorskip("rosbags")
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_700_000_000_999_999_990
OFFSETS = np.arange(30) * 10_000_001
VALUES = np.sin(np.outer(np.arange(30), [0.05, 0.11, 0.07]) + 0.3)
POSES = np.c_[VALUES, np.sin(VALUES[:, 0]), np.zeros((30, 2)), np.cos(VALUES[:, 0])]
JOINTS = np.array(["shoulder", "elbow", "wrist"])


class Bag:
    """Collects messages, and has rosbags write them."""

    def __init__(self, storage):
        self.storage = storage
        self.store = get_typestore(Stores.ROS1_NOETIC if storage == "ros1" else Stores.LATEST)
        definition = "geometry_msgs/TransformStamped[] transforms"
        self.store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
        self.messages = []

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def make_header(self, stamp, frame="base"):
        time = self.make("builtin_interfaces/Time", *divmod(int(stamp), 10**9))
        return self.make("std_msgs/Header", *[0] * (self.storage == "ros1"), time, frame)

    def make_pose(self, row, kind="Pose", position_kind="Point"):
        rotation = self.make("geometry_msgs/Quaternion", np.sin(row[0]), 0, 0, np.cos(row[0]))
        position = self.make(f"geometry_msgs/{position_kind}", *row)
        return self.make(f"geometry_msgs/{kind}", position, rotation)

    def add(self, topic, kind, stamp, *fields, frame="base", arrival_time=None):
        self.append(topic, self.make(kind, self.make_header(stamp, frame), *fields), arrival_time)

    def append(self, topic, message, arrival_time=None):
        default_time = EPOCH + len(self.messages) * 10**6
        self.messages.append((int(arrival_time or default_time), topic, message))

    def add_joint(self, topic, name, offsets, positions, clock_offset=0):
        for offset, position in zip(offsets, positions, strict=True):
            fields = [name], np.array([position], float), np.empty(0), np.empty(0)
            stamp = EPOCH + offset + clock_offset
            self.add(topic, "sensor_msgs/JointState", stamp, *fields, arrival_time=EPOCH + offset)
        return self

    def add_joints(self, topic="/joint_states", stamps=EPOCH + OFFSETS, values=VALUES):
        for number, (stamp, row) in enumerate(zip(stamps, values, strict=True)):
            order = np.roll([0, 1, 2], number)
            fields = JOINTS[order].tolist(), row[order], 2 * row[order], np.empty(0)
            self.add(topic, "sensor_msgs/JointState", stamp, *fields)
        return self

    def add_poses(self, frame="base"):
        for offset, row in zip(OFFSETS, VALUES, strict=True):
            pose = self.make_pose(row)
            self.add("/tool", "geometry_msgs/PoseStamped", EPOCH + offset, pose, frame=frame)
        return self

    def write(self, path, compression=None):
        if self.storage == "ros1":
            path = path.with_suffix(".bag")
            writer, serialize = rosbag1.Writer(path), self.store.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin["SQLITE3" if self.storage == "sqlite" else "MCAP"]
            writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
            serialize = self.store.serialize_cdr
            if compression:
                mode = rosbag2.CompressionMode[compression]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            kinds = {topic: message.__msgtype__ for _, topic, message in self.messages}
            links = {
                topic: writer.add_connection(topic, kind, typestore=self.store)
                for topic, kind in kinds.items()
            }
            for time, topic, message in sorted(self.messages, key=lambda item: item[0]):
                writer.write(links[topic], time, serialize(message, kinds[topic]))
        if self.storage == "bare mcap":
            (path / "metadata.yaml").unlink()
            return next(path.glob("*.mcap")).rename(path.with_suffix(".mcap"))
        return path


@pytest.fixture(params=["ros1", "sqlite", "mcap", "bare mcap"])
def bag(request):
    return Bag(request.param)


def test_joints_are_matched_by_name_and_stamps_keep_their_nanoseconds(bag, tmp_path):
    path = bag.add_joints().write(tmp_path / "run")
    motion = kinema.read(path)
    assert motion.names == list(JOINTS)
    np.testing.assert_array_equal(motion.values, VALUES)
    np.testing.assert_array_equal(motion.times, OFFSETS / 1e9)
    np.testing.assert_array_equal(kinema.read(path, columns="*.velocity").values, 2 * VALUES)
    assert kinema.inspect(path)[0].source == str(path)


def test_several_topics_are_listed_and_one_can_be_chosen(bag, tmp_path):
    path = bag.add_joints().add_poses().write(tmp_path / "run")
    for topic in (None, "/missing"):
        with pytest.raises(kinema.InvalidInput, match=r"/joint_states \(sensor.*/tool \(geometry"):
            kinema.read(path, topic=topic)
    pose = kinema.read(path, topic="tool")
    assert pose.names == ["x", "y", "z", "qx", "qy", "qz", "qw"]
    np.testing.assert_array_equal(pose.values[:, :3], VALUES)
    np.testing.assert_array_equal(pose.values[:, 6], [np.cos(x) for x in VALUES[:, 0]])
    assert "quaternion" in kinema.DMP.fit(pose).rotations[0]


def test_a_directory_of_bags_is_read_in_natural_order(bag, tmp_path):
    for number in (10, 2):
        Bag(bag.storage).add_joints(values=number * VALUES).write(tmp_path / f"run{number}")
    np.testing.assert_array_equal(kinema.read_demonstrations(tmp_path), [2 * VALUES, 10 * VALUES])


def test_messages_are_sorted_and_unset_stamps_fall_back_to_arrival_times(tmp_path):
    late = Bag("ros1").add_joints(stamps=EPOCH + OFFSETS[::-1]).write(tmp_path / "late")
    np.testing.assert_array_equal(kinema.read(late, JOINTS).values, VALUES[::-1])
    unset = Bag("ros1").add_joints(stamps=0 * OFFSETS).write(tmp_path / "unset")
    np.testing.assert_array_equal(kinema.read(unset).times, np.arange(30) / 1000)


def test_mixed_frames_and_damaged_bags_are_refused(tmp_path):
    path = Bag("ros1").add_poses().add_poses("map").write(tmp_path / "run")
    with pytest.raises(kinema.InvalidInput, match="different frames: base, map"):
        kinema.read(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(kinema.InvalidInput, match="cannot be read as a bag"):
        kinema.read(path)


def test_the_command_line_reads_a_topic_and_names_its_option(bag, tmp_path, command):
    path = bag.add_joints().add_poses().write(tmp_path / "run")
    assert b"--topic: /joint_states" in command("inspect", path, check=False).stderr
    report = json.loads(command("inspect", path, "--topic", "/tool", "--json").stdout)
    assert (report["rows"], report["dimension"]) == (30, 7)


def test_messages_of_any_layout_agree_with_rosbags(bag, tmp_path):
    if bag.storage != "ros1":
        bag.store.serialize_cdr = partial(bag.store.serialize_cdr, little_endian=False)
    expected = np.full((30, 6), np.nan)
    for row, (offset, values) in enumerate(zip(OFFSETS, VALUES, strict=True)):
        some = slice(3 - row % 3)
        efforts = -values[some] if row % 2 == 0 else np.empty(0)
        fields = JOINTS[some].tolist(), values[some], np.empty(0), efforts
        bag.add("/j", "sensor_msgs/JointState", EPOCH + offset, *fields, frame="f" * (row % 9))
        expected[row, some], expected[row, 3 : 3 + len(efforts)] = values[some], efforts
    np.testing.assert_array_equal(kinema.read(bag.write(tmp_path / "run"), "0-5"), expected)


def test_odometry_covariance_poses_and_imu_give_their_measurements(bag, tmp_path):
    for stamp, row in zip(EPOCH + OFFSETS, VALUES, strict=True):
        pose = bag.make("geometry_msgs/PoseWithCovariance", bag.make_pose(row), np.zeros(36))
        vectors = [bag.make("geometry_msgs/Vector3", *(scale * row)) for scale in (2, 3)]
        twist = bag.make("geometry_msgs/Twist", *vectors)
        twist = bag.make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        bag.add("/odom", "nav_msgs/Odometry", stamp, "tool", pose, twist)
        bag.add("/amcl", "geometry_msgs/PoseWithCovarianceStamped", stamp, pose)
        for topic, variance in ("/imu", 0.0), ("/raw", -1.0):
            fields = pose.pose.orientation, np.full(9, variance), vectors[0], np.zeros(9)
            bag.add(topic, "sensor_msgs/Imu", stamp, *fields, vectors[1], np.zeros(9))
    path = bag.write(tmp_path / "run")
    rates = np.c_[2 * VALUES, 3 * VALUES]
    expected = {"odom": POSES, "amcl": POSES, "imu": np.c_[POSES[:, 3:], rates], "raw": rates}
    for topic, values in expected.items():
        np.testing.assert_allclose(kinema.read(path, topic=topic).values, values, atol=1e-15)
    np.testing.assert_array_equal(kinema.read(path, "v*,w*", topic="odom").values, rates)


def test_a_frame_of_tf_is_selected_and_joints_stay_the_default(bag, tmp_path):
    for offset, row in zip(OFFSETS, VALUES, strict=True):
        transforms = [
            bag.make(
                "geometry_msgs/TransformStamped",
                bag.make_header(EPOCH + offset),
                child,
                bag.make_pose(scale * row, "Transform", "Vector3"),
            )
            for child, scale in (("camera", 2), ("tool", 1))
        ]
        bag.append("/tf", bag.make("tf2_msgs/TFMessage", transforms))
    path = bag.add_joints().write(tmp_path / "run")
    assert kinema.read(path).names == list(JOINTS)
    with pytest.raises(kinema.InvalidInput, match="/tf:camera, /tf:tool") as error:
        kinema.read(path, topic="/tf")
    assert error.value.options == ("topic",)
    np.testing.assert_allclose(kinema.read(path, topic="/tf:tool").values, POSES, atol=1e-15)
    both = kinema.read(path, topic=["/tf:camera", "/tf:tool"])
    assert both.names[::7] == ["camera.x", "tool.x"]
    np.testing.assert_allclose(both.values[:, 7:], POSES, atol=1e-15)


def test_each_joint_trajectory_is_a_motion_and_single_points_are_one(bag, tmp_path):
    def make_point(offset, row):
        duration = bag.make("builtin_interfaces/Duration", 0, int(offset))
        return bag.make("trajectory_msgs/JointTrajectoryPoint", row, *[np.empty(0)] * 3, duration)

    kind = "trajectory_msgs/JointTrajectory"
    for scale in 1, 2:
        bag.add("/plan", kind, 0, list(JOINTS), list(map(make_point, OFFSETS, scale * VALUES)))
    for offset, row in zip(OFFSETS, VALUES, strict=True):
        bag.add("/servo", kind, 0, list(JOINTS), [make_point(5, row)], arrival_time=EPOCH + offset)
    path = bag.write(tmp_path / "run")
    motions = kinema.read_demonstrations(path, topic="plan") + [kinema.read(path, topic="servo")]
    np.testing.assert_array_equal(motions, [VALUES, 2 * VALUES, VALUES])
    np.testing.assert_array_equal([motion.times for motion in motions], [OFFSETS / 1e9] * 3)


@pytest.mark.filterwarnings("ignore:.*arrival times")
@pytest.mark.parametrize("clock_offset", [0, 37 * 10**9, -EPOCH + 10**10])
def test_topics_are_interpolated_on_the_clock_of_the_first(clock_offset, tmp_path):
    slow = OFFSETS[:-2:3] + 4_000_000
    bag = Bag("mcap").add_joint("/arm", "elbow", OFFSETS, VALUES[:, 0])
    path = bag.add_joint("/hand", "finger", slow, slow / 1e9, clock_offset).write(tmp_path / "run")
    motion = kinema.read(path, topic="/arm,/hand")
    assert motion.names == ["elbow", "finger"]
    expected = np.c_[VALUES[:, 0], OFFSETS.clip(slow[0], slow[-1]) / 1e9]
    np.testing.assert_allclose(motion.values, expected, atol=1e-12)


def test_interpolation_follows_wrapped_angles_and_the_signs_of_quaternions(tmp_path):
    angles = 2.5 + 4 * OFFSETS / 1e9
    bag = Bag("mcap").add_joint("/arm", "elbow", OFFSETS[:-1] + 5_000_000, VALUES[:-1, 0])
    bag.add_joint("/wheel", "axle", OFFSETS, np.angle(np.exp(1j * angles)))
    for index, offset in enumerate(OFFSETS):
        pose = bag.make_pose([angles[index] + np.pi * (index > 12), 0, 0])
        bag.add(
            "/tool", "geometry_msgs/PoseStamped", EPOCH + offset, pose, arrival_time=EPOCH + offset
        )
    path = bag.write(tmp_path / "run")
    axle, qx, qw = kinema.read(path, "axle,tool.qx,tool.qw", topic="arm,wheel,tool").values.T
    expected = np.exp(1j * (angles[:-1] + 0.02))
    np.testing.assert_allclose(np.exp(1j * axle), expected, atol=0.021)
    np.testing.assert_allclose(qw + 1j * qx, expected, atol=1e-6)


def test_publishers_with_different_clocks_are_aligned(tmp_path):
    bag = Bag("ros1").add_joint("/joint_states", "elbow", OFFSETS, VALUES[:, 0])
    bag.add_joint("/joint_states", "finger", OFFSETS + 1000, VALUES[:, 1], 3600 * 10**9)
    with pytest.warns(UserWarning, match=r"finger.*\+3600 s"):
        motion = kinema.read(bag.write(tmp_path / "run"))
    np.testing.assert_array_equal(motion.times[1::2], (OFFSETS + 1000) / 1e9)
    np.testing.assert_array_equal(motion.values[1::2], np.c_[np.full(30, np.nan), VALUES[:, 1]])


@pytest.mark.parametrize("jump", [-150_000_000, -(10**12), 10**12])
def test_a_clock_that_jumps_is_refused_unless_arrival_times_are_selected(jump, tmp_path):
    bag = Bag("sqlite").add_joint("/joint_states", "elbow", OFFSETS[:18], VALUES[:18, 0])
    bag.add_joint("/joint_states", "elbow", OFFSETS[18:], VALUES[18:, 0], jump)
    path = bag.write(tmp_path / "run")
    with pytest.raises(kinema.InvalidInput, match=r"/joint_states .* clock .* at message 18"):
        kinema.read(path)
    np.testing.assert_array_equal(kinema.read(path, time="arrival").times, OFFSETS / 1e9)


def test_runs_and_publishers_that_the_recorders_clock_mixes_up_are_refused(tmp_path):
    offsets, positions = np.arange(100) * 10**7, np.sin(np.arange(100) / 30)
    for name, start, message in ("elbow", 1000, "two motions"), ("finger", 10**11, "not overlap"):
        bag = Bag("mcap").add_joint("/joint_states", "elbow", offsets, positions)
        bag.add_joint("/joint_states", name, start + offsets[:20], 1 - positions[:20])
        with pytest.raises(kinema.InvalidInput, match=message):
            kinema.read(bag.write(tmp_path / name))


@pytest.mark.parametrize("storage", ["sqlite", "mcap"])
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
def test_compressed_bags_are_read(storage, compression, tmp_path):
    path = Bag(storage).add_joints().write(tmp_path / "run", compression)
    for source in path, *path.glob("*.zstd"):
        np.testing.assert_array_equal(kinema.read(source).values, VALUES)


def test_joined_topic_is_missing_outside_its_time_range(tmp_path):
    bag = Bag("mcap").add_joint("/arm", "elbow", OFFSETS, VALUES[:, 0])
    bag.add_joint("/hand", "finger", OFFSETS[10:20], VALUES[10:20, 1])
    path = bag.add_joint("/base", "lift", OFFSETS[:1], [0.3]).write(tmp_path / "run")
    with pytest.warns(UserWarning, match="/hand starts later.* 16 of 30 rows"):
        _, finger, lift = kinema.read(path, topic="arm,hand,base").values.T
    np.testing.assert_array_equal(np.flatnonzero(~np.isnan(finger)), np.arange(8, 22))
    np.testing.assert_array_equal(finger[10:20], VALUES[10:20, 1])
    np.testing.assert_array_equal(lift, 0.3)


@pytest.mark.parametrize("is_last_swapped", [False, True])
def test_messages_of_one_layout_are_decoded_together(bag, tmp_path, is_last_swapped, monkeypatch):
    for index, (stamp, row) in enumerate(zip(EPOCH + OFFSETS, VALUES, strict=True)):
        order = [0, 2, 1] if is_last_swapped and index == 29 else [0, 1, 2]
        fields = JOINTS[order].tolist(), row[order], np.empty(0), 3 * row[order]
        bag.add("/joint_states", "sensor_msgs/JointState", stamp, *fields)
    if not is_last_swapped:
        monkeypatch.delattr("kinema._formats.ros_messages.extract_joint_states")
    path = bag.write(tmp_path / "run")
    motion = kinema.read(path)
    assert motion.names == list(JOINTS)
    np.testing.assert_array_equal(np.c_[motion.times, motion.values], np.c_[OFFSETS / 1e9, VALUES])
    np.testing.assert_array_equal(kinema.read(path, columns="*.effort").values, 3 * VALUES)
