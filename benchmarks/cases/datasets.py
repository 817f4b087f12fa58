"""The binary formats, motion capture files and other tables, each beside its own library."""

import gzip
from collections.abc import Iterator
from functools import partial
from typing import Any

import ezc3d
import formats
import h5py
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io

import kinema
from cases import Case, Draw, close
from cases.files import frame_of


def make_read_case(name: str, source: Any, load: Any, peer: str, expected: Any) -> Case:
    """Kinema's values are compared with `expected`, the values that were written."""

    def check_values(motions: list[kinema.Trajectory], _: object) -> None:
        actual = np.array([motion.values for motion in motions])[..., : expected.shape[-1]]
        close(1e-5)(actual.reshape(expected.shape), expected)

    shape = " × ".join(map(str, expected.shape))
    ours = partial(kinema.read_demonstrations, source)
    return Case(f"read, {name}", shape, ours, partial(load, source), peer, check=check_values)


def make_log_cases(draw: Draw) -> Iterator[Case]:
    row_count, marker_count = draw.size((100, 600), (20_000, 50_000)), draw.size((1, 2), (2, 5))
    values = draw.motions(1, row_count, 3 * marker_count)[0]
    frame, case = frame_of(values), partial(make_read_case, expected=values)
    arrays = {"t": frame["time"].to_numpy(), "q": values}
    np.savez(path := draw.folder / "log.npz", t=arrays["t"], q=values)
    yield case(".npz", path, lambda source: dict(np.load(source)), "NumPy")
    scipy.io.savemat(path := draw.folder / "log.mat", arrays)
    yield case(".mat", path, scipy.io.loadmat, "SciPy")
    pq.write_table(table := pa.table(frame), path := draw.folder / "log.parquet")
    yield case("Parquet", path, formats.load_parquet, "pyarrow")
    yield case("Arrow table", table, lambda source: np.column_stack(source.columns), "pyarrow")
    yield case("polars frame", polars.from_arrow(table), lambda x: x.to_numpy(order="c"), "polars")
    text = frame.to_csv(index=False, header=False, sep="\t")
    path = draw.folder / "log.tsv.gz"
    path.write_bytes(gzip.compress(("\t".join(frame) + "\n" + text).encode(), 1))
    yield case("gzip", path, partial(pd.read_csv, sep="\t"), "pandas")

    markers = [f"marker{index}" for index in range(marker_count)]
    header = f"PathFileType\t4\nDataRate\tNumFrames\tNumMarkers\n100\t{row_count}\t{marker_count}\n"
    header += "Frame#\tTime\t" + "".join(f"{name}\t\t\t" for name in markers) + "\n\t"
    header += "".join(f"\tX{index}\tY{index}\tZ{index}" for index in range(marker_count))
    rows = "".join(f"\n{index}\t{line}" for index, line in enumerate(text.splitlines(), 1))
    (path := draw.folder / "log.trc").write_text(header + rows + "\n")
    yield case("TRC", path, partial(np.loadtxt, skiprows=5), "NumPy")
    channels = "\n{\nOFFSET 0 0 0\nCHANNELS 3 Xposition Yposition Zposition\n}\n"
    header = "HIERARCHY\n" + "".join(f"ROOT {name}{channels}" for name in markers)
    header += f"MOTION\nFrames: {row_count}\nFrame Time: 0.01"
    np.savetxt(path := draw.folder / "log.bvh", values, "%.6f", header=header, comments="")
    yield case("BVH", path, partial(np.loadtxt, skiprows=header.count("\n") + 1), "NumPy")

    # These formats are slower to write, so they have a twentieth of a large input.
    values = values[: max(row_count // 20, 100)]
    frame, case = frame_of(values), partial(make_read_case, expected=values)
    frame.to_excel(path := draw.folder / "log.xlsx", index=False)
    yield case("Excel", path, formats.load_workbook, "openpyxl")
    content = ezc3d.c3d()
    content["parameters"]["POINT"]["RATE"]["value"] = [100]
    content["parameters"]["POINT"]["LABELS"]["value"] = markers
    content["data"]["points"] = values.reshape(-1, marker_count, 3).T
    content.write(str(path := draw.folder / "log.c3d"))
    yield case("C3D", path, lambda source: ezc3d.c3d(str(source)), "ezc3d")
    yield case("MCAP", formats.write_bag(draw.folder / "mcap", values), formats.load_bag, "rosbags")
    long_table = frame.melt("time", var_name="joint").sort_values("time", kind="stable")
    long_table.to_csv(path := draw.folder / "joints.csv", index=False)
    yield case("a row for each joint", path, pivot_table, "pandas")


def pivot_table(path: Any) -> Any:
    return pd.read_csv(path).pivot(index="time", columns="joint").to_numpy()


def make_episode_cases(draw: Draw) -> Iterator[Case]:
    count, length = draw.size((3, 8), (40, 80)), draw.size((30, 120), (200, 400))
    motions = draw.motions(count, length, draw.size((2, 4), (6, 14)))
    with h5py.File(path := draw.folder / "robomimic.hdf5", "w") as file:
        for index, values in enumerate(motions):
            file[f"data/demo_{index}/actions"] = file[f"data/demo_{index}/states"] = values
    yield make_read_case("HDF5", path, formats.load_robomimic, "h5py", motions)
    root = formats.write_lerobot(draw.folder / "lerobot", motions)
    yield make_read_case("LeRobot", root, formats.load_lerobot, "pyarrow", motions)
    table = np.c_[np.arange(count) % 2, motions[..., 0]]
    np.savetxt(path := draw.folder / "Set_TRAIN.tsv", table, ["%d"] + ["%.6f"] * length, "\t")
    yield Case(
        "read_labelled, UCR .tsv",
        f"{count} × {length} × 1",
        partial(kinema.read_labelled, path),
        partial(np.loadtxt, path),
        check=lambda ours, theirs: close()(np.squeeze(ours[0]), theirs[:, 1:]),
    )


def cases(draw: Draw) -> Iterator[Case]:
    yield from make_log_cases(draw)
    yield from make_episode_cases(draw)
