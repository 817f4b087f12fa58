"""Time that has no name, or no unit."""

import numpy as np
import pandas as pd
import pytest

import kinema

ROWS = np.arange(200)
NOISE = np.random.default_rng(0).normal(size=200)
WAVE, OTHER = np.sin(ROWS / 20), np.cos(ROWS / 31)
CLOCK = ROWS / 100
JITTERY = np.cumsum(np.random.default_rng(1).uniform(0.05, 0.15, 200))


@pytest.fixture
def write(tmp_path):
    def write(*columns, header=""):
        np.savetxt(tmp_path / "log.csv", np.c_[columns], "%.6f", ",", header=header, comments="")
        return tmp_path / "log.csv"

    return write


@pytest.mark.parametrize(
    "columns",
    [
        (WAVE, OTHER, CLOCK),
        (ROWS, CLOCK, WAVE, OTHER),
        (ROWS, WAVE, OTHER, CLOCK),
        (CLOCK, WAVE, ROWS, OTHER),
        (WAVE, 1.7e9 + CLOCK, OTHER),
    ],
)
def test_a_plain_clock_is_found_without_a_header(write, columns):
    motion = kinema.read(write(*columns))
    np.testing.assert_allclose(motion.times, CLOCK, rtol=1e-15)
    np.testing.assert_allclose(motion.values, np.c_[WAVE, OTHER], atol=1e-6)


@pytest.mark.parametrize(
    ("columns", "clock"),
    [
        ((WAVE, CLOCK, OTHER), 1),
        ((WAVE, OTHER, JITTERY), 2),
        ((WAVE, JITTERY - JITTERY[0], OTHER), 1),
        ((WAVE, OTHER, 812.4 + ROWS / 96), 2),
        ((WAVE, OTHER, 2.5 + CLOCK + (ROWS > 90)), 2),
        ((WAVE, 5000 + 8 * ROWS, OTHER), 1),
        ((np.full(200, 3), ROWS / 37, WAVE), 1),
    ],
)
def test_an_ambiguous_inner_ramp_is_refused(write, columns, clock):
    with pytest.raises(ValueError, match=f'set time="{clock}" or time="none"'):
        kinema.read(write(*columns))
    assert kinema.read(write(*columns), time=f"{clock}:s").dimension == 2
    assert kinema.read(write(*columns), time="none").dimension == 3


JOINTS = {
    "from rest": 1 - np.cos(ROWS / 70),
    "trapezoid": np.cumsum(np.minimum(np.minimum(ROWS, ROWS[::-1]), 12)) / 1200,
    "noisy ramp": 0.2 + 0.0063 * ROWS + 1e-3 * NOISE,
    "noisy ramp from zero": CLOCK + 1e-3 * NOISE,
    "millimetres": 100 + 1.5 * ROWS + 0.1 * NOISE,
    "speeding up": CLOCK + 0.05 * CLOCK**2,
    "there and back": np.minimum(CLOCK, 3.5 - CLOCK),
}


@pytest.mark.parametrize("joint", JOINTS)
@pytest.mark.parametrize("index", [1, 2])
def test_an_increasing_joint_is_not_time(write, joint, index):
    columns = [WAVE, OTHER]
    columns.insert(index, JOINTS[joint])
    assert kinema.read(write(*columns)).dimension == 3


def test_a_ramp_beside_a_clock_is_a_joint(write):
    assert kinema.read(write(CLOCK, WAVE, CLOCK)).dimension == 2


@pytest.mark.parametrize(("step", "unit"), [(1, "seconds"), (1e-3, "milliseconds")])
def test_the_header_or_another_clock_gives_the_unit(write, step, unit):
    for path in (
        lambda: write(ROWS, 1.7e9 + step * ROWS, WAVE, header="t,received,x"),
        lambda: write(ROWS, WAVE, OTHER, header=f"Sample rate,{1 / step}\nt,x,y"),
    ):
        (log,) = kinema.inspect(path())
        assert log.time_source == f"column t, in {unit}"
        assert log.trajectory.duration == pytest.approx(199 * step)


@pytest.mark.parametrize("step", [0.5, 1, 30])
def test_slow_motions_that_kinema_wrote_read_back(step, tmp_path, command):
    times = step * np.arange(300)
    kinema.Trajectory(times, np.sin(np.arange(300) / 50)).save(tmp_path / "slow.csv")
    np.testing.assert_array_equal(kinema.read(tmp_path / "slow.csv").times, times)
    command("learn", tmp_path / "slow.csv", "-o", tmp_path / "model")
    command("generate", tmp_path / "model", "--rate", 1 / step, "-o", tmp_path / "again.csv")
    np.testing.assert_allclose(kinema.read(tmp_path / "again.csv").times, times)


@pytest.mark.filterwarnings("ignore:read_labelled drops")
def test_no_unit_is_required_if_time_is_not_used(write, command):
    path = write(ROWS, WAVE, header="time,x")
    np.testing.assert_allclose(kinema.read_labelled(path)[0][0][:, 0], WAVE, atol=1e-6)
    assert b"S(x)" in command("features", path).stdout
    assert b"time:ms" in command("features", path, "--with-time", check=False).stderr


@pytest.mark.parametrize(("increment", "row_count"), [(1, 15), (0.5, 150), (0.1, 5000)])
def test_possible_milliseconds_warn(write, increment, row_count, recwarn):
    rows = np.arange(row_count)
    kinema.read(write(increment * rows, np.sin(rows / 9), header="time_s,x"))
    kinema.read(write(0.01 * rows, np.sin(rows / 9), header="time,x"))
    path = write(increment * rows, np.sin(rows / 9), header="time,x")
    assert kinema.read(path, time="time:ms").duration == pytest.approx(increment * rows[-1] / 1e3)
    assert not recwarn
    with pytest.warns(UserWarning, match="read as seconds.*time:ms"):
        kinema.read(path)


def read_dated(tmp_path, columns, as_frame, **options):
    frame = pd.DataFrame(columns)
    frame["x"] = np.cos(np.arange(len(frame)) / 9)
    frame.to_csv(tmp_path / "dates.csv", index=False)
    return kinema.read_demonstrations(frame if as_frame else tmp_path / "dates.csv", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("pattern", ["%m/%d/%Y %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M:%S"])
def test_date_order_is_inferred_or_refused(tmp_path, pattern, as_frame):
    def check_times(start, period, count):
        dates = pd.date_range(start, periods=count, freq=f"{period}s").strftime(pattern)
        [motion] = read_dated(tmp_path, {"time": dates}, as_frame)
        assert motion.times.tolist() == [period * row for row in range(count)]

    check_times("2024-01-02 23:59:58", 1, 5)
    check_times("2024-02-11", 86400, 5)
    check_times("2024-02-11", 86400, 300)
    if "." in pattern:
        check_times("2024-01-01", 86400, 3)
    else:
        with pytest.raises(kinema.InvalidInput, match=r"day or the month first.*rate="):
            check_times("2024-02-01", 86400, 3)


@pytest.mark.filterwarnings("error")
def test_date_order_is_irrelevant_between_motions_and_beside_a_clock(tmp_path):
    dates = [f"0{day}/04/2024 10:00:0{second}" for day in (1, 5) for second in range(3)]
    motions = read_dated(tmp_path, {"trial": [1] * 3 + [2] * 3, "time": dates}, False)
    assert [motion.duration for motion in motions] == [2, 2]
    columns = {"calibrated": dates, "t_s": np.arange(6) / 10}
    assert read_dated(tmp_path, columns, False, time="t_s")[0].duration == 0.5
    assert read_dated(tmp_path, {"time": dates}, False, rate=10)[0].duration == 0.5


@pytest.mark.parametrize(
    ("name", "cells", "period"),
    [
        ("date", [f"2024-03-{day:02}" for day in range(1, 31)], 86400),
        ("time", list(range(1709650799, 1709650949, 5)), 5),
        ("time_s", list(range(0, 300, 10)), 10),
    ],
)
def test_a_value_below_one_is_not_the_fraction_of_a_slow_clock(tmp_path, name, cells, period):
    values = np.random.default_rng(0).uniform(size=30)
    pd.DataFrame({name: cells, "x": values}).to_csv(tmp_path / "a.csv", index=False)
    motion = kinema.read(tmp_path / "a.csv")
    assert motion.values.ravel().tolist() == values.tolist()
    assert motion.duration == 29 * period


def test_report_reads_model_column_that_looks_like_a_counter(write, command, tmp_path):
    path, model = write(CLOCK, ROWS, WAVE, header="t,step,x"), tmp_path / "model.json"
    command("learn", path, "--columns", "x,step", "-o", model)
    command("report", model, path, "-o", tmp_path / "default.html")
    command("report", model, path, "--columns", "x,step", "-o", tmp_path / "selected.html")
    assert (tmp_path / "default.html").read_text() == (tmp_path / "selected.html").read_text()
