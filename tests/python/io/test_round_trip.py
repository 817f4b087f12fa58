"""Saved trajectories read back unchanged, and JSON and side notes are not read as samples."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

ROWS = np.arange(60)
VALUES = np.sin(ROWS[:, None] / 9 + np.arange(2))


@pytest.mark.parametrize("first_column", [ROWS / 100, ROWS, 1.7e9 + ROWS / 10, VALUES[:, 0]])
@pytest.mark.parametrize("times", [None, ROWS / 37, 5.0 * ROWS, (ROWS / 30) ** 2])
def test_a_saved_npy_file_keeps_its_time_and_columns(times, first_column, tmp_path):
    motion = kinema.Trajectory(times, np.c_[first_column, VALUES])
    motion.save(tmp_path / "a.npy")
    result = kinema.read(tmp_path / "a.npy")
    assert result.is_timed == motion.is_timed
    assert_array_equal(result.values, motion.values)
    assert_allclose(result.times, motion.times, atol=1e-15)
    assert_array_equal(
        kinema.read(tmp_path / "a.npy", time="none", columns="0-").values,
        np.load(tmp_path / "a.npy"),
    )


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(VALUES.tolist()),
        json.dumps({"data": VALUES.tolist()}, indent=1),
        "".join(f"{row}\n" for row in VALUES.tolist()),
    ],
    ids=["array", "object", "lines"],
)
def test_json_is_refused_under_any_name(text, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(kinema.InvalidInput, match="holds JSON"):
        kinema.read(tmp_path / "a.txt")


def test_a_table_may_follow_a_line_of_json(tmp_path):
    np.savetxt(
        tmp_path / "a.csv", VALUES, delimiter=",", header='{"robot": "arm"}\nx,y', comments=""
    )
    assert_array_equal(kinema.read(tmp_path / "a.csv").values, VALUES)


@pytest.mark.parametrize("note_names", [",", "parameter,setting"])
@pytest.mark.parametrize("note_row", [0, 3, 59])
def test_an_exported_sheet_may_have_a_side_note_and_an_error_value(note_row, note_names, tmp_path):
    expected = VALUES[:, :1].copy()
    expected[20] = np.nan
    cells = ["#DIV/0!" if np.isnan(value) else value for value in expected[:, 0]]
    lines = [f"{row / 50},{cells[row]},,{'gain,2' if row == note_row else ','}\n" for row in ROWS]
    (tmp_path / "a.csv").write_text(f"time,x,,{note_names}\n" + "".join(lines))
    motion = kinema.read(tmp_path / "a.csv")
    assert motion.names == ["x"]
    assert_array_equal(motion.values, expected)
