"""The worker process in which libraries decode C3D files and workbooks."""

import datetime
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kinema
from kinema._formats import isolation
from kinema._formats.protocol import Request

openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("python_calamine")

VALUES = np.sin(np.arange(30)[:, None] / 7 + np.arange(2)).round(6)


def write_workbook(path, values=VALUES, **cells):
    workbook = openpyxl.Workbook()
    for row in ["time", "x", "y"], *np.c_[np.arange(30) / 10, values].tolist():
        workbook.active.append(row)
    for address, value in cells.items():
        workbook.active[address] = value
    workbook.save(path)
    return path


def read_values(path):
    return kinema.read(path).values


def test_a_worker_is_reused_and_replaced(tmp_path, monkeypatch):
    read_values(write_workbook(tmp_path / "a.xlsx"))
    process_id = isolation._worker.process_id
    monkeypatch.chdir(tmp_path)
    assert_array_equal(read_values("a.xlsx"), VALUES)
    assert isolation._worker.process_id == process_id
    os.kill(process_id, signal.SIGKILL)
    assert_array_equal(read_values("a.xlsx"), VALUES)


def test_an_idle_worker_exits_and_holds_no_descriptor(tmp_path, monkeypatch):
    isolation._worker.stop_process()
    monkeypatch.setattr(isolation, "_IDLE_SECONDS", 0.2)
    read_descriptor, write_descriptor = os.pipe2(os.O_NONBLOCK)
    read_values(path := write_workbook(tmp_path / "a.xlsx"))
    os.close(write_descriptor)
    assert os.read(read_descriptor, 1) == b""
    os.close(read_descriptor)
    assert os.waitpid(isolation._worker.process_id, 0)[1] == 0
    assert_array_equal(read_values(path), VALUES)
    isolation._worker.stop_process()


def abort_process(request):
    os.abort()


def allocate_gigabyte(request):
    return [bytes(2**30)]


def test_a_crash_or_excessive_allocation_becomes_an_error():
    request = Request.parse([__file__, "c3d", "", "", ""], "{}=")
    with pytest.raises(RuntimeError, match="crashed"):
        isolation.read_in_worker(abort_process, request)
    with pytest.raises(RuntimeError, match="MemoryError"):
        isolation.read_in_worker(allocate_gigabyte, request)


def test_a_range_beyond_the_memory_is_refused(tmp_path):
    with pytest.raises(kinema.InvalidInput, match=r"a\.xlsx cannot be read"):
        read_values(write_workbook(tmp_path / "a.xlsx", XFD1048576=1))
    assert_array_equal(read_values(write_workbook(tmp_path / "b.xlsx")), VALUES)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_children_get_their_own_results(tmp_path):
    paths = [write_workbook(tmp_path / f"{scale}.xlsx", scale * VALUES) for scale in (1, 2, 4)] * 4
    expected = [scale * VALUES for scale in (1, 2, 4)] * 4
    with ThreadPoolExecutor(3) as threads:
        assert_array_equal(list(threads.map(read_values, paths)), expected)
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert_array_equal(processes.map(read_values, paths, 1), expected)


def test_cells_keep_their_types(tmp_path):
    start = datetime.datetime(2024, 3, 5, 23, 59, 59)
    cells = {f"A{row + 2}": start + datetime.timedelta(seconds=row / 4) for row in range(30)}
    cells |= {f"D{row + 2}": 7 for row in range(30)} | {"D1": "label", "B5": "#N/A"}
    path = write_workbook(tmp_path / "a.xlsx", **cells)
    [recording] = kinema.inspect(path, label="label")
    assert recording.label == "7" and recording.missing_values == 1
    assert_array_equal(recording.trajectory.times, np.arange(30) / 4)
    expected = VALUES.copy()
    expected[3, 0] = np.nan
    assert_array_equal(read_values(write_workbook(path, B5="#DIV/0!")), expected)


def test_a_side_note_and_a_parameter_sheet_are_not_read(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", F4="gain", G4=2)
    workbook = openpyxl.load_workbook(path)
    sheet = workbook.create_sheet("parameters")
    for row in ["name", "value"], ["mass", 1.5], ["k1", 3], ["k2", 4]:
        sheet.append(row)
    workbook.save(path)
    assert kinema.read(path).names == ["x", "y"]
    assert_array_equal(read_values(path), VALUES)


def test_formulas_without_saved_values_are_reported(tmp_path):
    cells = {f"C{row}": f"=2*B{row}" for row in range(2, 32)}
    path = write_workbook(tmp_path / "a.xlsx", **cells)
    with pytest.raises(kinema.InvalidInput, match="formulas in column C have no saved values"):
        kinema.read(path)
    with pytest.warns(UserWarning, match="formulas in column C"):
        assert_array_equal(kinema.read(path, columns="x").values, VALUES[:, :1])
    with pytest.warns(UserWarning, match="formulas in column B"):
        assert_array_equal(read_values(write_workbook(path, B33="=SUM(B2:B31)")), VALUES)
