"""Reading and writing as a user would with pandas, NumPy, SciPy, json and rosbags.

Each reader is told what Kinema has to find out: the separator, the time column and the id.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rosbags.highlevel import AnyReader
from scipy.io import arff

Motion = tuple[Any, Any]  # Seconds from the start, and values.


def read_table(path: Path, separator: str = ",", decimal: str = ".") -> Motion:
    """A header, then time and values. NumPy is the faster on short files, pandas on long ones."""
    if decimal == "." and path.stat().st_size < 200_000:
        table = np.loadtxt(path, delimiter=separator, skiprows=1)
    else:
        table = pd.read_csv(path, sep=separator, decimal=decimal).to_numpy()
    return table[:, 0] - table[0, 0], table[:, 1:]


def from_frame(frame: Any) -> Motion:
    time = frame["time"].to_numpy()
    seconds = time - time[0]
    if time.dtype.kind == "M":
        seconds = seconds / np.timedelta64(1, "s")
    values = frame.drop(columns="time").select_dtypes("number").to_numpy()
    return seconds, np.ascontiguousarray(values)


def read_dated(path: Path) -> Motion:
    return from_frame(pd.read_csv(path, parse_dates=["time"], date_format="ISO8601"))


def split_long(frame: Any) -> tuple[list[Motion], Any]:
    starts = np.flatnonzero(np.diff(frame["trial"].to_numpy(), prepend=-1))
    table = frame.drop(columns=["trial", "label"]).to_numpy()
    motions = [(part[:, 0] - part[0, 0], part[:, 1:]) for part in np.split(table, starts[1:])]
    return motions, frame["label"].iloc[starts].to_numpy()


def read_folder(folder: Path) -> list[Motion]:
    return [read_table(path) for path in sorted(folder.glob("*.csv"))]


def read_classes(folder: Path) -> tuple[list[Any], list[str]]:
    paths = sorted(folder.glob("*/*.csv"))
    return [read_table(path)[1] for path in paths], [path.parent.name for path in paths]


def read_npy(path: Path) -> list[Motion]:
    values = np.load(path).astype(float, copy=False)
    if np.isinf(values).any():
        raise ValueError("a value is infinite")
    motions = values if values.ndim == 3 else [values]
    return [(np.linspace(0, 1, len(motion)), motion) for motion in motions]


def read_ts(path: Path) -> tuple[list[Any], list[str]]:
    series, labels = [], []
    for line in path.read_text().partition("@data\n")[2].splitlines():
        text, _, label = line.rpartition(":")
        values = np.fromstring(text.replace(":", ","), sep=",")
        series.append(values.reshape(text.count(":") + 1, -1).T)
        labels.append(label)
    return series, labels


def read_arff(path: Path) -> tuple[Any, Any]:
    rows, header = arff.loadarff(path)
    *samples, label = header.names()
    return np.column_stack([rows[name] for name in samples])[..., None], rows[label].astype(str)


def read_bag(path: Path) -> Motion:
    with AnyReader([path]) as reader:
        messages: list[Any] = [
            reader.deserialize(raw, link.msgtype) for link, _, raw in reader.messages()
        ]
    stamps = np.array([one.header.stamp.sec * 10**9 + one.header.stamp.nanosec for one in messages])
    return (stamps - stamps[0]) / 1e9, np.array([one.position for one in messages])


def describe(path: Path) -> dict[str, Any]:
    times, values = read_table(path)
    steps = np.diff(times)
    gaps = steps > 5 * np.quantile(steps, 0.75)
    return {
        "rate": 1 / steps[~gaps].mean(),
        "gaps": times[:-1][gaps].tolist(),
        "missing": np.isnan(values).sum(axis=0).tolist(),
    }


def write_table(path: Path, times: Any, values: Any) -> None:
    names = ["time", *(f"q{column}" for column in range(values.shape[1]))]
    np.savetxt(path, np.c_[times, values], "%.17g", ",", header=",".join(names), comments="")


def with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    """An object of a model file, with its lists of numbers as arrays."""
    return {
        key: np.array(value)
        if isinstance(value, list) and value and isinstance(value[0], float | int | list)
        else value
        for key, value in fields.items()
    }


def load_model(path: Path) -> Any:
    return json.loads(path.read_bytes(), object_hook=with_arrays)["model"]


def save_model(fields: Any, path: Path) -> None:
    path.write_text(json.dumps({"model": fields}, default=np.ndarray.tolist))
