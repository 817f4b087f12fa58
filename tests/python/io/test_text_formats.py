"""TRC, BVH, tables with a series on each row, standard input and encodings."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

TIMES = np.arange(40) / 100
VALUES = (100 * np.sin(np.outer(TIMES, np.arange(1, 7)) + np.arange(6))).round(3)
SERIES = np.sin(np.linspace(0, 3, 30) + np.random.default_rng(0).uniform(0, 6, (50, 1))).round(4)
CLASSES = np.arange(50) % 3 + 4


def join_rows(rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def make_trc(rows, separator="\t", unit="mm"):
    header = [
        ["PathFileType", 4, "(X/Y/Z)", "C:/trials, new/a.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
        [100, 100, len(rows), 2, unit],
        ["Frame#", "Time", "Index", "", "", "Wrist", "", ""],
        ["", "", "X1", "Y1", "Z1", "X2", "Y2", "Z2"],
        [],
    ]
    return join_rows(header + [[row + 1, TIMES[row], *rows[row]] for row in range(40)], separator)


BVH_HEADER = """HIERARCHY
ROOT rig:Hips
{
  OFFSET 0 0 0
  CHANNELS 3 Xposition Yposition Zposition
  JOINT Left Arm {
    OFFSET 0 1 0
    CHANNELS 3\tZrotation Xrotation Yrotation
    End Site
    {
      OFFSET 0 1 0
    }
  }
}
MOTION
Frames:\t40
Frame Time: .01
"""


@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_trc_gives_named_markers(tmp_path, separator):
    (tmp_path / "a.trc").write_text(make_trc(VALUES, separator), newline="\r\n")
    motion = kinema.read(tmp_path / "a.trc")
    assert motion.names == [f"{name}.{axis}" for name in ("Index", "Wrist") for axis in "XYZ"]
    assert_array_equal(motion.values, VALUES)
    assert_allclose(motion.times, TIMES)


def test_trc_rows_may_omit_hidden_markers(tmp_path):
    (tmp_path / "a.trc").write_text(make_trc([[], VALUES[1, :3], [""] * 9, *VALUES[3:]]))
    expected = VALUES.copy()
    expected[[0, 2]] = expected[1, 3:] = np.nan
    assert_array_equal(kinema.read(tmp_path / "a.trc").values, expected)


def test_trc_files_must_have_one_unit(tmp_path):
    for unit in "m", "mm":
        (tmp_path / f"{unit}.trc").write_text(make_trc(VALUES, unit=unit))
    with pytest.raises(kinema.InvalidInput, match="unit mm"):
        kinema.read_demonstrations(tmp_path)


def test_bvh_gives_named_channels(tmp_path):
    path = tmp_path / "a.bvh"
    path.write_text(BVH_HEADER + join_rows(VALUES, " "))
    motion = kinema.read(path)
    assert motion.names[2:4] == ["rig:Hips.Zposition", "Left Arm.Zrotation"]
    assert_array_equal(motion.values, VALUES)
    assert_allclose(motion.times, TIMES)
    path.write_text(BVH_HEADER + join_rows(VALUES[:30], " "))
    with pytest.warns(UserWarning, match="declares 40 frames, but has 30"):
        kinema.read(path)
    path.write_text(BVH_HEADER + join_rows(VALUES[:, :5], " "))
    with pytest.raises(kinema.InvalidInput, match="line 18: the row has 5 cells, expected 6"):
        kinema.read(path)


def test_qualisys_marker_names_are_used(tmp_path):
    header = "NO_OF_FRAMES\t40\nFREQUENCY\t100\nMARKER_NAMES\tIndex\tWrist\n"
    (tmp_path / "a.tsv").write_text(header + join_rows(VALUES, "\t"))
    motion = kinema.read(tmp_path / "a.tsv")
    assert motion.names[2:4] == ["Index.Z", "Wrist.X"]
    assert_allclose(motion.times, TIMES)


def test_ucr_file_gives_series_of_unequal_length(tmp_path):
    padded = np.random.default_rng(0).integers(0, 9, (50, 8)).astype(float)
    padded[1, 5:] = np.nan
    np.savetxt(tmp_path / "Noise_TEST.tsv", np.c_[CLASSES, padded], "%.7e", "\t")
    series, labels = kinema.read_labelled(tmp_path / "Noise_TEST.tsv")
    assert labels.tolist() == list(map(str, CLASSES))
    assert_array_equal(series[0][:, 0], padded[0])
    assert_array_equal(series[1][:, 0], padded[1, :5])


@pytest.mark.parametrize("layout", ["label first", "label last", "header"])
def test_labelled_rows_are_series_under_any_name(tmp_path, layout):
    table = np.c_[CLASSES, SERIES] if layout == "label first" else np.c_[SERIES, CLASSES]
    header = ",".join([*(f"f{index}" for index in range(30)), "label"]) * (layout == "header")
    np.savetxt(tmp_path / "a.csv", table, "%g", ",", header=header, comments="")
    series, labels = kinema.read_labelled(tmp_path / "a.csv")
    assert_array_equal(np.squeeze(series), SERIES)
    assert labels.tolist() == list(map(str, CLASSES))


@pytest.mark.parametrize("row_count", [3, 50])
def test_unlabelled_rows_must_be_declared(tmp_path, row_count):
    np.savetxt(tmp_path / "a.csv", SERIES[:row_count], "%g", ",")
    with pytest.raises(kinema.InvalidInput, match='transpose.*id="rows"'):
        kinema.read_demonstrations(tmp_path / "a.csv")
    series = kinema.read_demonstrations(tmp_path / "a.csv", id="rows")
    assert_array_equal(np.squeeze(series), SERIES[:row_count])


def test_many_similar_joints_are_one_motion(tmp_path):
    snake = np.sin(np.arange(60)[:, None] / 8 + np.arange(30) / 100).round(5)
    np.savetxt(tmp_path / "snake_TRAIN.csv", snake, "%g", ",")
    assert_array_equal(kinema.read(tmp_path / "snake_TRAIN.csv").values, snake)


def test_arff_comments_tabs_and_weights(tmp_path):
    (tmp_path / "a.txt").write_text(
        "@relation r\n@attribute a numeric% first\n@attribute b numeric\n"
        "@attribute c {up,'50% down'} % or {left}\n@data % rows\n"
        "1,2,up % it's good\n3\t4\t'50% down'\n5,\t6 , up, {1}\n"
    )
    series, labels = kinema.read_labelled(tmp_path / "a.txt")
    assert np.squeeze(series).tolist() == [[1, 2], [3, 4], [5, 6]]
    assert labels.tolist() == ["up", "50% down", "up"]
    (tmp_path / "a.txt").write_text((tmp_path / "a.txt").read_text().replace("{1}", "{0.5}"))
    with pytest.raises(kinema.InvalidInput, match=r"line 8.*weight 0\.5"):
        kinema.read_labelled(tmp_path / "a.txt")


def test_ts_labels_have_their_declared_case(tmp_path):
    (tmp_path / "a.ts").write_text("@classLabel true Up a A\n@data\n1:up\n2:UP\n3:a\n4:A\n")
    assert kinema.read_labelled(tmp_path / "a.ts")[1].tolist() == ["Up", "Up", "a", "A"]


def test_ros_yaml_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("x: 1.5\ny: 2.5\n---\n" * 30)
    with pytest.raises(kinema.InvalidInput, match="YAML.*--csv"):
        kinema.read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "motion_count", "dimension"),
    [
        ("# a\n@problemName p\n@classLabel true a b\n@data\n1,2:3,4:a\n5,6:7,8:b\n", 2, 2),
        (make_trc(VALUES), 1, 6),
        ("time,x\n0,1\n0.1,2\n", 1, 1),
    ],
    ids=["ts", "trc", "csv"],
)
def test_standard_input_is_identified_by_content(command, text, motion_count, dimension):
    report = json.loads(command("inspect", "-", "--json", input=text.encode()).stdout)
    assert (len(report["motions"]), report["dimension"]) == (motion_count, dimension)


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-16BE", "CP1252"])
def test_encoding_is_converted(tmp_path, command, encoding):
    path = tmp_path / "a.csv"
    path.write_text("time,Höhe €\n0,1\n0.1,2\n", encoding)
    assert kinema.read(path, encoding=encoding).names == ["Höhe €"]
    assert "Höhe €" in command("inspect", path, "--encoding", encoding).stdout.decode()
    with pytest.raises(kinema.InvalidInput, match="is not valid for encoding="):
        kinema.read(path, encoding="ASCII")
    with pytest.raises(kinema.InvalidInput, match="iconv"):
        kinema.read(path, encoding="no such encoding")
