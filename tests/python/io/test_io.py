import logging
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time,x,y,state\n10,0.5,2.5,on\n10.5,,3.1,on\n11,0.7,2.2,off\n")
    return path


def test_a_recording_is_read_with_its_times_and_names(log):
    motion = kinema.read(log)
    assert_array_equal(motion.times, [0, 0.5, 1])
    assert_array_equal(motion, [[0.5, 2.5], [np.nan, 3.1], [0.7, 2.2]])
    assert repr(motion) == "<Trajectory: 3 samples, 2 dimensions (x, y), 1 s>"


@pytest.mark.parametrize("columns", ["y,x", ["y", "x"], [2, 1], np.array([2, 1])])
def test_options_reach_the_reader(log, columns):
    assert kinema.read(log, columns).names == ["y", "x"]
    assert kinema.read(log, columns, time="time:ms").duration == pytest.approx(1e-3)
    assert kinema.read(str(log), columns, rate=10).duration == pytest.approx(0.2)


def test_inspection_and_the_log_report_the_inferred_roles(log, caplog):
    with caplog.at_level(logging.INFO, "kinema"):
        (recording,) = kinema.inspect(log)
    assert [column.role for column in recording.columns] == ["time", "value", "value", "text"]
    assert (recording.rate, recording.missing_values, recording.label) == (2, 1, None)
    assert "left out: state" in caplog.text


def test_demonstrations_come_from_directories_and_lists_of_files(examples):
    files = sorted((examples / "reach").glob("*.csv"))
    for paths in (examples / "reach", iter(files)):
        for demo, file in zip(kinema.read_demonstrations(paths), files, strict=True):
            assert_allclose(demo.values, np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:])


def test_a_trajectory_round_trips_through_a_file_and_a_pickle(log, tmp_path):
    motion = kinema.read(log)
    motion.save(tmp_path / "copy.csv")
    for other in (kinema.read(tmp_path / "copy.csv"), pickle.loads(pickle.dumps(motion))):
        assert_array_equal(other.times, motion.times)
        assert_array_equal(other.values, motion.values)
        assert other.names == motion.names


def test_errors_are_also_pythons_own(log, tmp_path):
    with pytest.raises(OSError, match="absent.csv") as missing:
        kinema.read(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="log.csv") as wrong:
        kinema.load(log)
    assert (missing.type, wrong.type) == (kinema.FileError, kinema.InvalidInput)
    assert isinstance(missing.value, kinema.Error) and isinstance(wrong.value, kinema.Error)


def test_numbers_of_every_length_are_read_as_python_reads_them(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 4)) * 10.0 ** rng.integers(-12, 20, (2000, 4))
    formats = [f".{digits}f" for digits in range(20)] + [f".{digits}e" for digits in range(20)]
    cells = [[format(value, rng.choice(formats)) for value in row] for row in values]
    # Halfway between two doubles, and just to either side.
    cells.append(["4503599627370496.5", "4503599627370496.501", "4503599627370497.5", "-0.0"])
    cells.append(["9007199254740993", "9007199254740993.01", "9999999999999999999", "1e-27"])
    (tmp_path / "log.csv").write_text("\n".join(map(",".join, [list("abcd"), *cells])))
    expected = [[float(cell) for cell in row] for row in cells]
    assert np.array_equal(kinema.read(tmp_path / "log.csv", rate=1).values, expected)


def test_counters_and_clocks_by_other_names_are_not_joints(tmp_path):
    rows = np.arange(50)
    table = np.c_[rows, rows, rows / 100, np.sin(rows), np.cos(rows)]
    np.savetxt(tmp_path / "log.txt", table, "%g", header="iteration, timestep, simtime, x, y")
    motion = kinema.read(tmp_path / "log.txt")
    assert motion.names == ["x", "y"]
    assert motion.duration == pytest.approx(0.49)


def test_a_slice_of_a_trajectory_keeps_its_clock_and_names():
    motion = kinema.Trajectory([0, 1, 3, 7], [[0, 1], [2, 3], [4, 5], [6, 7]], ["a", "b"])
    part = motion[1:]
    assert (part.times.tolist(), part.names) == ([1, 3, 7], ["a", "b"])
    assert part[:, 1].tolist() == [3, 5, 7]
