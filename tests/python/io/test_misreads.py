"""Layouts that a naive reader misreads, and valid motions that resemble them."""

import datetime
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

ROWS = np.arange(150)
TIMES = ROWS / 50
VALUES = (np.sin(np.outer(TIMES, [1.3, 2.1, 0.7])) + [0, 2, -3]).round(5)
JOINTS = ["hip", "knee", "ankle"]
MILLISECONDS = 20 * ROWS + 340
DATES = [
    datetime.datetime(2024, 12, 31, 23, 59, 58) + datetime.timedelta(milliseconds=int(count))
    for count in MILLISECONDS
]


@pytest.fixture
def write(tmp_path):
    def write(header, rows, name="log.csv", separator=","):
        lines = [separator.join(map(str, row)) for row in rows]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join([header, *lines] if header else lines) + "\n")
        return tmp_path / name

    return write


def prepend(cells):
    return [[cell, *row] for cell, row in zip(cells, VALUES, strict=True)]


def format_dates(pattern):
    return [
        date.strftime(pattern.replace("%L", f"{date.microsecond // 1000:03}")) for date in DATES
    ]


def format_split_clock(first_second, scale):
    return [f"{first_second + count // 1000},{count % 1000 * scale:.9g}" for count in MILLISECONDS]


CLOCKS = [
    ("tv_sec,tv_usec", format_split_clock(1_709_650_799, 1000)),
    ("secs,msecs", format_split_clock(12, 1)),
    ("timestamp,nanos", format_split_clock(1_709_650_799, 10**6)),
    ("time,fraction", format_split_clock(1_709_650_799, 1e-3)),
    ("stamp_hi,stamp_lo", format_split_clock(1_709_650_799, 1000)),
    ("", format_split_clock(1_709_650_799, 1000)),
    ("", format_split_clock(20, 10**6)),
    ("date,ms", format_dates("%Y-%m-%d %H:%M:%S,%L")),
    ("date,time", format_dates("%Y-%m-%d,%H:%M:%S.%L")),
    ("year,month,day,hour,minute,second,millisecond", format_dates("%Y,%m,%d,%H,%M,%S,%L")),
    ("time", format_dates("%Y%m%d%H%M%S.%L")),
    ("", format_dates("%Y%m%d%H%M%S%L")),
    ("when", format_dates("%Y%m%dT%H%M%S.%fZ")),
    ("time", format_dates("%Y%m%d_%H%M%S_%L")),
    ("time", format_dates("%H:%M:%S:%L")),
    ("time", format_dates("%M:%S.%L")),
    ("utc", format_dates("%H%M%S.%L")),
    ("log_time", [f"{(86_398_000 + count) % 86_400_000 / 1000}" for count in MILLISECONDS]),
    ("Time (h)", TIMES / 3600),
    ("elapsed_hours", 5 + TIMES / 3600),
    ("date,IPOC", [f"{date:%F %T},{900 + 20 * row}" for row, date in enumerate(DATES)]),
    ("time,uptime_ms", [f"{date:%F %T},{5000 + 20 * row}" for row, date in enumerate(DATES)]),
]


@pytest.mark.parametrize(("header", "cells"), CLOCKS)
def test_clock_is_converted_to_seconds(write, header, cells):
    motion = kinema.read(write(header and header + ",x,y,z", prepend(cells)))
    assert_allclose(motion.times, TIMES, atol=1e-8)
    assert_array_equal(motion.values, VALUES)


def test_coarse_clock_is_refused_unless_declared(write):
    path = write("time,x,y,z", prepend(format_dates("%F %T")))
    with pytest.raises(kinema.InvalidInput, match="repeat .* column time.*rate=HZ"):
        kinema.read(path)
    assert_allclose(kinema.read(path, rate=50).times, TIMES)
    assert kinema.read(path, time="time").duration == 3


@pytest.mark.parametrize(
    "preamble",
    [
        "// Update Rate: 50.0Hz\n// Baud rate: 115200",
        "# fs=50\n# recording period: 3 s",
        "# subject: 12, sampling frequency [Hz]: 50, cutoff frequency: 6 Hz",
        "# recorded at 50 Hz\n# low-pass filtered at 6 Hz",
        "# sample interval: 20 ms",
        "% dt = 0.02",
        "FREQUENCY,50\nANALOG_FREQUENCY,1000",
        "Capture Frame Rate,100,Export Frame Rate,50",
        "type,frequency\nrecord,50",
    ],
)
def test_rate_is_found_above_the_header(write, preamble):
    motion = kinema.read(write(preamble + "\nx,y,z", VALUES))
    assert_allclose(motion.times, TIMES)
    assert_array_equal(motion.values, VALUES)


@pytest.mark.parametrize(
    "header",
    [
        "Time,Hand,,\n,x,y,z",
        "Time,Hand,Hand,Hand\ns,x,y,z",
        ",x,y,z\ntime,,,",
        "time,x,y,z\ns,no_units,kOhms,furlongs",
        "time,x,y,z\n[s],[m],[m],[m]\n,Avg,Avg,Avg",
        "Delta_X,0.1,0.1,0.1\nX_Dimension,Time,Time,Time\nX_Value,x,y,z,Comment",
        ",ID,1,1\ntime,x,y,z",
        "# columns: time x y z",
        "# time x y z\n# made by the logger",
        "#time;x;y;z\n# units: s m m m",
    ],
)
def test_names_are_found_in_any_header_row(write, header):
    motion = kinema.read(write(header, prepend(TIMES * 0.37)))
    assert motion.names == ["x", "y", "z"]
    assert_allclose(motion.times, TIMES * 0.37)


def test_setting_in_a_comment_is_not_a_header(write):
    motion = kinema.read(write("# Sample rate: 50", VALUES, separator=" "))
    assert not motion.names
    assert_allclose(motion.times, TIMES)


def make_joint_rows(keys, delay=0.0):
    return [
        [round(time + delay * index, 6), key, row[index]]
        for time, row in zip(TIMES, VALUES, strict=True)
        for index, key in enumerate(keys)
    ]


@pytest.mark.parametrize("order", ["by time", "by joint"])
def test_one_row_for_each_joint_is_pivoted(write, order):
    rows = make_joint_rows(JOINTS)
    rows.sort(key=lambda row: row[0] if order == "by time" else JOINTS.index(row[1]))
    motion = kinema.read(write("time,joint,position", rows))
    assert motion.names == JOINTS
    assert_allclose(motion.times, TIMES)
    assert_array_equal(motion.values, VALUES)


@pytest.mark.parametrize("header", ["time,servo,position", ""])
def test_numeric_keys_are_pivoted(write, header):
    path = write(header, make_joint_rows([4, 7, 9]))
    assert_array_equal(kinema.read(path, time=0).values, VALUES)


def test_joints_with_their_own_times_keep_them(write):
    motion = kinema.read(write("time,who,position", make_joint_rows(JOINTS, delay=1e-4)))
    for index in range(3):
        assert_array_equal(motion.values[index::3, index], VALUES[:, index])
    assert np.isnan(motion.values).sum() == 6 * len(ROWS)


def test_each_motion_of_a_long_table_is_pivoted(write):
    rows = [[trial, *row, -row[2]] for trial in (1, 2) for row in make_joint_rows(JOINTS)]
    motions = kinema.read_demonstrations(write("trial,t,name,q,effort", rows), "*.q")
    assert motions[0].names == ["hip.q", "knee.q", "ankle.q"]
    assert_array_equal(motions, [VALUES, VALUES])


def test_numbered_names_follow_their_joints(write):
    rows = [
        [time, *np.roll(JOINTS, row // 60), *np.roll(VALUES[row], row // 60)]
        for row, time in enumerate(TIMES)
    ]
    motion = kinema.read(write("time,name0,name1,name2,position0,position1,position2", rows))
    assert motion.names == JOINTS
    assert_array_equal(motion.values, VALUES)


def test_mistyped_key_is_reported(write):
    rows = make_joint_rows(JOINTS)
    rows[30][1] = "HIP"
    with pytest.warns(UserWarning, match='line 32: the key "HIP" occurs only once'):
        kinema.read(write("time,joint,position", rows))


def test_duplicate_rows_are_accepted(write):
    motion = kinema.read(write("time,x,y,z", np.repeat(prepend(TIMES), 3, axis=0)))
    assert_array_equal(motion.values[::3], VALUES)


def test_alternating_rows_without_a_key_are_refused(write):
    path = write("time,q", [[row / 150, value] for row, value in enumerate(VALUES.ravel())])
    with pytest.raises(kinema.InvalidInput, match="column q alternate.*pivot="):
        kinema.read(path)
    assert kinema.read(path, pivot="none").dimension == 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Unnamed: 0", 5 * ROWS),
        ("X", ROWS + 1),
        ("Bild", ROWS + 700),
        ("msg", (ROWS + 200) % 256),
        ("ipoc", 20 * ROWS + 123_456),
    ],
)
def test_counter_is_not_a_value(write, name, cells):
    rows = [[cell, *row] for cell, row in zip(cells, prepend(TIMES), strict=True)]
    assert kinema.read(write(f"{name},time,x,y,z", rows)).names == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("zaman,x,y,z", TIMES, 'time="zaman"'),
        ("ipoc,x,y,z", 12 * ROWS + 123_456, 'time="ipoc"'),
        ("", ROWS % 50 / 50, "column 0 .* restarts"),
        ("frac,x,y,z", MILLISECONDS % 1000, "column frac .* restarts"),
    ],
)
def test_possible_clock_is_not_learned_as_a_joint(write, header, cells, message):
    with pytest.raises(kinema.InvalidInput, match=message):
        kinema.read(write(header, prepend(cells)))


VALID_SIGNALS = {
    "constant velocity": 0.01 * ROWS,
    "constant velocity in whole units": ROWS.astype(float),
    "angle in radians": 0.2 * ROWS % (2 * np.pi),
    "angle in degrees": 12 * ROWS % 360,
    "encoder": 100 * ROWS % 4096,
    "gripper": ROWS // 40 % 2,
    "square wave": ROWS // 3 % 2,
    "vibration": np.sin(ROWS * np.pi / 4) * np.exp(-TIMES),
    "zeros between updates": ROWS % 2 * (2 + np.sin(TIMES)),
    "noise": np.random.default_rng(0).normal(size=len(ROWS)),
    "quantised noise": np.random.default_rng(1).integers(0, 3, len(ROWS)),
}


@pytest.mark.parametrize("signal", VALID_SIGNALS)
@pytest.mark.parametrize("name", ["x", "slide"])
def test_valid_motion_is_read_unchanged(write, signal, name):
    motion = kinema.read(write(f"time,{name}", zip(TIMES, VALID_SIGNALS[signal], strict=True)))
    assert_array_equal(motion.values[:, 0], VALID_SIGNALS[signal])


def test_state_column_is_not_a_pivot_key(write):
    states = np.random.default_rng(0).choice(["ok", "late"], len(ROWS))
    rows = [[*row, state] for row, state in zip(prepend(TIMES), states, strict=True)]
    assert_array_equal(kinema.read(write("time,x,y,z,status", rows)).values, VALUES)


def test_trial_number_and_time_are_not_one_clock(write):
    rows = [[row // 50, row % 50 * 20, *values] for row, values in enumerate(VALUES)]
    assert len(kinema.read_demonstrations(write("trial,time_ms,x,y,z", rows))) == 3


@pytest.mark.parametrize("words", [("False", "True"), ("FALSE", "TRUE"), ("false", "true")])
def test_booleans_are_values(write, words):
    rows = [[time, words[int(time > 1)]] for time in TIMES]
    assert_array_equal(kinema.read(write("time,closed", rows)).values[:, 0], TIMES > 1)


def test_units_must_agree_between_files(write):
    first = write("time,x,y,z\ns,m,m,m", prepend(TIMES), "demos/a.csv")
    write("time,x,y,z\nms,[m],Meters,m", prepend(20 * ROWS), "demos/b.csv")
    assert len(kinema.read_demonstrations(first.parent)) == 2
    write("# Units: mm\ntime,x,y,z", prepend(TIMES), "demos/c.csv")
    with pytest.raises(kinema.InvalidInput, match="column x has the unit mm .* but m "):
        kinema.read_demonstrations(first.parent)


@pytest.mark.parametrize("pattern", ["{:.4f}", "{:.4e}", "{:.4f},"])
def test_every_truncation_of_the_last_line_is_dropped(tmp_path, pattern):
    lines = [f"{time:.2f},{x:.4f}," + pattern.format(100 * z) for time, x, _, z in prepend(TIMES)]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["time,x,z", *lines]))
    whole = kinema.read(path).values
    assert len(whole) == len(ROWS)
    for length in range(1, len(lines[-1])):
        path.write_text("\n".join(["time,x,z", *lines[:-1], lines[-1][:length]]))
        with pytest.warns(UserWarning, match="line 151 is incomplete"):
            assert_array_equal(kinema.read(path).values, whole[:-1])


def test_skipped_recordings_are_reported(write, command):
    directory = write("time,x,y,z", prepend(TIMES), "demos/a.csv").parent
    for name in "b.rec", "old/c.csv", "README.md", "plots/a.png":
        write("time,x,y,z", prepend(TIMES), f"demos/{name}")
    with pytest.warns(UserWarning, match="not read: b.rec, old$"):
        kinema.read_demonstrations(directory)
    notes = command("learn", directory, "-o", directory.parent / "model.json").stderr.decode()
    assert re.search("warning: .*b.rec, old", notes)


@pytest.mark.parametrize("pattern", ['"[{}, 0.5]"', "[{} 0.5]", "x={}", "12:00:01.5 -> {}"])
def test_numbers_in_a_text_column_are_reported(pattern, write):
    path = write("state,a,b,c", prepend([pattern.format(value) for value in VALUES[:, 0] + 0.5]))
    with pytest.warns(UserWarning, match=r"column 0 \(state\).*numbers are not read"):
        kinema.read(path)


@pytest.mark.filterwarnings("error")
def test_a_counter_that_restarts_is_reported_only_where_the_values_jump(write):
    kinema.read(write("frame,a,b,c", prepend(ROWS % 64)))
    path = write("frame,a,b,c", prepend(ROWS)[:60] * 2)
    with pytest.warns(UserWarning, match="line 62.*restarts"):
        kinema.read(path)
    kinema.read(path, id="none")


def test_a_qualisys_setting_is_not_the_header_of_one_marker(write):
    header = "FREQUENCY\t50\nTIME_STAMP\t2024-03-05, 12:00:00\t81.5\nMARKER_NAMES\thand"
    motion = kinema.read(write(header, VALUES, separator="\t"))
    assert motion.names == ["hand.X", "hand.Y", "hand.Z"]
    assert_allclose(motion.times, TIMES)


def test_trc_with_an_unnamed_marker_milliseconds_and_missing_frames(write):
    header = (
        "PathFileType\t4\t(X/Y/Z)\ta.trc\nDataRate\tNumFrames\tNumMarkers\n50\t200\t2\n"
        "Frame#\tTime\t\t\t\twrist\t\t\n\t\tX1\tY1\tZ1\tX2\tY2\tZ2"
    )
    rows = [[row + 1, 20 * row, *VALUES[row], *-VALUES[row]] for row in ROWS]
    with pytest.warns(UserWarning, match="declares 200 frames, but has 150"):
        motion = kinema.read(write(header, rows, separator="\t"))
    assert motion.names[::3] == ["marker1.X", "wrist.X"]
    assert_allclose(motion.times, TIMES)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "header, line",
    [
        ("@classLabel true up down\n@data", "1,2,3:4,5,6:down"),
        ("@targetLabel true\n@data", "1,2,3:4,5,6:7"),
        ("@classLabel false\n@data", "1,2,3:4,5,6"),
        ("@univariate true\n@data", "1,2,3,4"),
        ("@attribute a real\n@attribute b real\n@attribute class {up,down}\n@data", "1,2,down"),
    ],
)
def test_a_truncated_last_series_is_dropped_with_a_warning(header, line, write):
    path = write(header, [[line]] * 3)
    complete_lines = path.read_text()
    for length in range(1, len(line)):
        path.write_text(complete_lines + line[:length])
        with pytest.warns(UserWarning, match="is incomplete and was dropped"):
            assert len(kinema.inspect(path)) == 3
    path.write_text(complete_lines + line)
    assert len(kinema.inspect(path)) == 4


@pytest.mark.parametrize("source_count", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_irregularly_interleaved_sources_are_refused_or_pivoted(write, source_count, seed):
    random = np.random.default_rng(seed)
    times, sources = np.arange(900) / 300, random.integers(source_count, size=900)
    offsets = random.permuted(np.tile(np.arange(source_count), (3, 1)), axis=1).T
    values = 0.2 * np.sin(times[:, None] + np.arange(3)) + offsets[sources]
    path = write("time,x,y,z", np.c_[times, values])
    with pytest.raises(kinema.InvalidInput, match=r"alternate.*pivot="):
        kinema.read(path)
    assert kinema.read(path, pivot="none").values.shape == (900, 3)
    keyed = kinema.read(write("time,unit,x,y,z", np.c_[times, sources, values]))
    assert keyed.values.shape == (900, 3 * source_count)


@pytest.mark.parametrize("seed", range(5))
def test_rough_signals_are_not_interleaved_sources(write, seed):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.0099, 0.0101, 400))
    noise = random.normal(size=(400, 2))
    counts = np.round(40 * np.sin(times[:, None] + np.arange(2)))
    velocities = np.diff(counts, axis=0, prepend=counts[:1]) / np.diff(times, prepend=0)[:, None]
    dropouts = (2 + np.sin(times[:, None] + np.arange(2))) * (random.random((400, 1)) < 0.7)
    for values in noise, noise**5, noise[:, [0, 0]], np.c_[counts, velocities], dropouts:
        header = ",".join(["time", *(f"q{index}" for index in range(values.shape[1]))])
        assert kinema.read(write(header, np.c_[times, values])).values.shape == values.shape
