"""Long tables, the archives' formats, large files and the readers' limits."""

import subprocess
import sys

import numpy as np
import pytest

import kinema


@pytest.fixture
def write(tmp_path):
    def write(text, name="log.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "time,x,sample\n0,1,0\n0.1,2,0\n0,3,1\n0.1,4,1\n",
        "id,t,x\nb,0,1\na,0,3\nb,0.1,2\na,0.1,4\n",
        "subject,trial,t,x\n1,1,5,1\n1,1,5.1,2\n2,1,6,3\n2,1,6.1,4\n",
    ],
)
def test_a_long_table_holds_many_motions(write, text):
    motions = kinema.read_demonstrations(write(text))
    assert [motion.values.tolist() for motion in motions] == [[[1], [2]], [[3], [4]]]
    np.testing.assert_allclose([motion.times for motion in motions], [[0, 0.1]] * 2)


@pytest.mark.filterwarnings("ignore:read_labelled drops")
def test_trials_may_be_numbered_within_each_label(write):
    text = "trial,label,t,x\n1,up,0,1\n1,up,0.1,2\n1,down,0,3\n1,down,0.1,4\n"
    series, labels = kinema.read_labelled(write(text))
    assert [one.tolist() for one in series] == [[[1], [2]], [[3], [4]]]
    assert labels.tolist() == ["up", "down"]


def test_a_changing_label_is_an_annotation_or_mistyped(write):
    def table(labels):
        rows = (f"{row // 3},{label},{row % 3 / 10},{row}.5\n" for row, label in enumerate(labels))
        return write("trial,label,t,x\n" + "".join(rows))

    assert kinema.read_demonstrations(table("012012012"))[0].names == ["x"]
    with pytest.raises(ValueError, match='line 6, .*from "b" to "B"'):
        kinema.read_labelled(table("aaabBbaaa"))


def test_every_dtype_and_order_reads_identically_and_a_corrupt_array_is_refused(tmp_path):
    stack = np.random.default_rng(0).integers(0, 100, (3, 700, 2))
    path = tmp_path / "a.npy"
    for dtype in "<f8", ">f8", "f4", "f2", ">i2", "u1":
        for order in "CF":
            np.save(path, stack.astype(dtype, order))
            np.testing.assert_array_equal(kinema.read_demonstrations(path), stack)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match="bytes after its array"):
        kinema.read_demonstrations(path)


def test_arff_is_flat_or_relational(write):
    samples = "@attribute a numeric\n@attribute b numeric\n"
    flat = f"{samples}@attribute target numeric\n@data\n1,2,0.5\n3,?,7\n"
    series, targets = kinema.read_labelled(write(flat, "flat.arff"))
    assert [one.tolist() for one in series] == [[[1], [2]], [[3]]]
    assert targets.tolist() == [0.5, 7]
    nested = f"@attribute r relational\n{samples}@end r\n@attribute c {{'a b',z}}\n@data\n"
    series, labels = kinema.read_labelled(write(nested + "'1,2\\n3,4','a b'\n", "nested.arff"))
    assert (series[0].tolist(), labels.tolist()) == ([[1, 3], [2, 4]], ["a b"])


def test_a_large_file_is_read_exactly_across_quoted_line_ends(write):
    values = np.random.default_rng(0).normal(size=(100_000, 2))
    values[:, 0] = values[:, 0].round(6)
    rows = [f'{x},"a\n1,b,2\nc",{y}\n' for x, y in values.tolist()]
    np.testing.assert_array_equal(kinema.read(write("x,note,y\n" + "".join(rows))).values, values)


def test_an_encoder_is_no_time_stamp(write):
    text = "encoder,x\n" + "".join(f"{10**9 + 7 * row},0.5\n" for row in range(50))
    assert list(kinema.read(write(text)).names) == ["encoder", "x"]


def test_a_transposed_array_is_refused(tmp_path):
    motion = np.sin(np.linspace(0, 3, 200)[:, None] + np.arange(3), dtype=np.longdouble)
    np.save(tmp_path / "a.npy", motion)
    np.testing.assert_array_equal(kinema.read(tmp_path / "a.npy").values, motion.astype(float))
    np.save(tmp_path / "a.npy", motion.T)
    with pytest.raises(ValueError, match="axes swapped"):
        kinema.read(tmp_path / "a.npy")


@pytest.mark.parametrize(("cells", "limit"), [(100_001, "100000 columns"), (4_000_001, "8 MB")])
def test_limits_are_named(write, cells, limit):
    with pytest.raises(ValueError, match=limit):
        kinema.read(write("1," * cells))


@pytest.mark.filterwarnings("ignore:read_labelled drops")
def test_options_name_other_id_and_label_columns(write):
    path = write("k,kind,t,x\n1,7,0,1\n1,7,0.1,2\n2,8,0,3\n2,8,0.1,4\n")
    with pytest.raises(ValueError, match=r"set rate=HZ .* with id="):
        kinema.read_labelled(path)
    assert kinema.read_labelled(path, id="k", label="kind")[1].tolist() == ["7", "8"]


def test_a_ts_file_gives_its_targets(write):
    path = write("@targetLabel true\n@data\n1,2:0.25\n3,4:-1\n", "a.ts")
    assert kinema.read_labelled(path)[1].tolist() == [0.25, -1]


@pytest.mark.parametrize(
    ("name", "column", "unit", "seconds"),
    [
        ("rostopic_wam_joint_states.csv", 0, "nanoseconds", 16.05528294),
        ("plotjuggler_turtle.csv", 0, "seconds", 20.6),
        ("ur_rtde_movej.csv", 0, "seconds", 1.064),
        ("optitrack_motive.csv", 1, "seconds", 4.45),
        ("headerless_icub.txt", 0, "seconds", 0.945356),
        ("bag2csv_odom.csv", 0, "nanoseconds", 9.933),
        ("rosbag_to_csv_datetime.csv", 0, "dates", 10.058),
        ("tum_pose.txt", 0, "seconds", 30.0896),
        ("vicon_nexus.csv", None, "says", 1.96),
        ("franka_no_time.csv", None, "", 1),
        ("savetxt_whole_body.csv", None, "", 1),
        ("kuka_lbr_shuffled_joints.csv", None, "", 1),
    ],
)
def test_real_logs_give_their_time(real_data, name, column, unit, seconds):
    (log,) = kinema.inspect(real_data / "logs" / name)
    clocks = [index for index, report in enumerate(log.columns) if report.role == "time"]
    assert clocks == ([] if column is None else [column])
    assert log.time_source.split(" ")[-1] == unit
    assert log.trajectory.times[-1] == pytest.approx(seconds)


def test_a_spreadsheets_days_are_not_taken_for_seconds(write):
    path = write("t,x\n45306.5,1\n45306.50001,2\n")
    with pytest.raises(ValueError, match='time="t:days"'):
        kinema.read(path)
    assert kinema.read(path, time="t:days").times[-1] == pytest.approx(0.864)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_long_file_keeps_its_stamps_labels_and_line_numbers(write, threads):
    rows = 40_000
    lines = [
        f"{1_700_000_000 + row // 1000}.{row % 1000:03}000007;{row},5;run {row // 10_000};up\n"
        for row in range(rows)
    ]
    lines = [line.replace(".", ",") for line in lines]
    text = "".join(["time;x;trial;label\n", *lines, *["# remark\n"] * 50_000, "The end\n"])
    before = kinema.num_threads()
    kinema.set_num_threads(threads)
    try:
        motions, labels = kinema.read_labelled_trajectories(write(text))
        with pytest.raises(ValueError, match="line 90002: the row has 1 cells"):
            kinema.read_labelled(write(text + lines[0]))
    finally:
        kinema.set_num_threads(before)
    assert labels.tolist() == ["up"] * 4
    np.testing.assert_array_equal(np.ravel(motions), np.arange(rows) + 0.5)
    np.testing.assert_allclose(motions[3].times, np.arange(10_000) / 1000, rtol=0, atol=1e-14)


def test_a_file_that_is_truncated_during_a_read_causes_no_crash(write):
    path = write("x,y\n" + "0.25,0.5\n" * 4_000_000)
    # The hook for Ctrl-C runs signal handlers in the middle of a read.
    program = f"""
import os, signal, sys
sys.path[:0] = {sys.path!r}
import kinema
kinema.set_num_threads(1)
signal.signal(signal.SIGALRM, lambda *_: os.truncate({str(path)!r}, 100))
signal.setitimer(signal.ITIMER_REAL, 0.01)
kinema.read({str(path)!r})
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode >= 0, "a signal ended the process"
    assert result.returncode == 0 or "was truncated while it was read" in result.stderr


def test_a_number_takes_one_sign(tmp_path):
    path = tmp_path / "signs.csv"
    path.write_text("time,x,y\n0,-1.5,-0\n1,2,-2e-3\n2,-.5,+4\n")
    np.testing.assert_array_equal(kinema.read(path).values, [[-1.5, 0], [2, -2e-3], [-0.5, 4]])
    path.write_text("time,x,y\n0,1,1\n1,--2,2\n2,3,3\n3,4,4\n")
    with pytest.raises(kinema.InvalidInput, match="--2"):
        kinema.read(path)
