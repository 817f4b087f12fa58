"""Times each format against its own library, and the command on a LeRobot dataset.

The files are simulated. A library's time is for loading the same fields as float64 arrays.
With a directory as its argument, the command is timed on that LeRobot dataset.
"""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ezc3d
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from timing import best_time, shown, side_by_side

import kinema

Case = tuple[str, Path, Callable[[Path], Any]]
EPISODE_COUNT = 71


def simulate(row_count: int, dimension: int, seed: int = 0) -> Any:
    random = np.random.default_rng(seed)
    phases = np.outer(np.linspace(0, 1, row_count), np.linspace(2, 9, dimension))
    noise = random.normal(0, 1e-4, phases.shape)
    return np.sin(phases + np.arange(dimension) ** 2 + random.normal(0, 0.1, dimension)) + noise


def make_episode(values: Any, index: int) -> Any:
    cells = pa.FixedSizeListArray.from_arrays(values.astype(np.float32).ravel(), values.shape[1])
    frames = np.arange(len(values))
    keys = {"timestamp": frames / 30, "frame_index": frames, "episode_index": 0 * frames + index}
    return pa.table({"action": cells, "observation.state": cells, **keys})


def write_lerobot(root: Path, episodes: Any) -> Path:
    for directory in "meta", "data/chunk-000":
        (root / directory).mkdir(parents=True)
    for index, values in enumerate(episodes):
        table = make_episode(values, index)
        pq.write_table(table, root / f"data/chunk-000/episode_{index:06}.parquet")
    features = {name: {"dtype": "float32"} for name in table.column_names}
    info = {"codebase_version": "v2.1", "total_tasks": 1, "features": features}
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def load_parquet(path: Path, columns: list[str] | None = None) -> Any:
    arrays = (column.combine_chunks() for column in pq.read_table(path, columns=columns).columns)
    return [
        np.asarray(array.flatten() if pa.types.is_nested(array.type) else array, float)
        for array in arrays
    ]


def load_lerobot(root: Path) -> Any:
    paths = sorted(root.glob("data/*/*.parquet"))
    return [load_parquet(path, ["action", "timestamp", "episode_index"]) for path in paths]


def load_robomimic(path: Path) -> Any:
    with h5py.File(path) as file:
        return [np.asarray(demo["actions"][()], float) for demo in file["data"].values()]


def load_aloha(directory: Path) -> Any:
    def load_episode(path: Path) -> Any:
        with h5py.File(path) as file:
            return np.asarray(file["action"][()], float)

    return list(map(load_episode, sorted(directory.iterdir())))


def load_workbook(path: Path) -> Any:
    sheet = openpyxl.load_workbook(path, read_only=True, data_only=True).active
    return np.array(list(sheet.values)[1:], float)


def write_dataset_cases(directory: Path) -> Iterator[Case]:
    episodes = [simulate(250, 6, index) for index in range(EPISODE_COUNT)]
    yield "LeRobot, 71 × 250 × 6", write_lerobot(directory / "lerobot", episodes), load_lerobot
    pq.write_table(make_episode(simulate(200_000, 7), 0), path := directory / "log.parquet")
    yield "Parquet, 200,000 × 14", path, load_parquet
    with h5py.File(path := directory / "robomimic.hdf5", "w") as file:
        for index in range(200):
            for field in "actions", "states", "obs/eef_pos", "obs/joint_pos":
                file[f"data/demo_{index}/{field}"] = simulate(150, 7, index)
    yield "robomimic, 200 × 150 × 7", path, load_robomimic
    (path := directory / "aloha").mkdir()
    for index in range(50):
        with h5py.File(path / f"episode_{index}.hdf5", "w") as file:
            for field in "action", "observations/qpos", "observations/qvel":
                file[field] = simulate(400, 14, index).astype(np.float32)
    yield "ALOHA, 50 × 400 × 14", path, load_aloha


def write_log_cases(directory: Path) -> Iterator[Case]:
    arrays = {"t": np.arange(100_000) / 100, "q": simulate(100_000, 7)}
    for suffix, is_compressed in ("", False), (", compressed", True):
        path = directory / f"log{suffix}.npz"
        (np.savez_compressed if is_compressed else np.savez)(path, t=arrays["t"], q=arrays["q"])
        yield f".npz{suffix}, 100,000 × 7", path, lambda path: dict(np.load(path))
        scipy.io.savemat(path := path.with_suffix(".mat"), arrays, do_compression=is_compressed)
        yield f".mat{suffix}, 100,000 × 7", path, scipy.io.loadmat
    frame = pd.DataFrame(arrays["q"].round(6)).add_prefix("q").assign(time=arrays["t"])
    (path := directory / "log.csv.gz").write_bytes(
        gzip.compress(frame.to_csv(index=False).encode())
    )
    yield ".csv.gz, 100,000 × 7", path, pd.read_csv
    frame[:5000].to_excel(path := directory / "log.xlsx", index=False)
    yield ".xlsx, 5,000 × 7", path, load_workbook
    content = ezc3d.c3d()
    content["parameters"]["POINT"]["RATE"]["value"] = [100]
    content["parameters"]["POINT"]["LABELS"]["value"] = [f"marker{index}" for index in range(20)]
    content["data"]["points"] = simulate(2000, 60).reshape(2000, 20, 3).T
    content.write(str(path := directory / "markers.c3d"))
    yield "C3D, 2,000 × 60", path, lambda path: ezc3d.c3d(str(path))


def load_bag(path: Path) -> Any:
    messages: list[Any]
    with AnyReader([path]) as reader:
        messages = [reader.deserialize(data, link.msgtype) for link, _, data in reader.messages()]
    stamps = [message.header.stamp.sec + message.header.stamp.nanosec / 1e9 for message in messages]
    return np.array(stamps), np.array([message.position for message in messages])


def write_bag(path: Path, values: Any) -> Path:
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    kind = "sensor_msgs/msg/JointState"
    names = [f"joint{index}" for index in range(values.shape[1])]
    plugin = rosbag2.StoragePlugin["MCAP" if path.name == "mcap" else "SQLITE3"]
    writer: Any = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    )
    with writer:
        connection = writer.add_connection("/joint_states", kind, typestore=store)
        for index, row in enumerate(values):
            nanoseconds = 1_700_000_000 * 10**9 + index * 10**7
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
            header = store.types["std_msgs/msg/Header"](*[index] * is_ros1, stamp, "base")
            message = store.types[kind](header, names, row, np.empty(0), np.empty(0))
            writer.write(connection, nanoseconds, serialize(message, kind))
    return path


def write_bag_cases(directory: Path) -> Iterator[Case]:
    for title, name in ("ROS 1 bag", "log.bag"), ("MCAP", "mcap"), ("ROS 2 SQLite", "sqlite"):
        yield f"{title}, 10,000 × 7", write_bag(directory / name, simulate(10_000, 7)), load_bag


def time_command(*arguments: object) -> str:
    words = [shutil.which("kinema") or "kinema", *map(str, arguments)]
    return shown(best_time(partial(subprocess.run, words, check=True, capture_output=True), 0, 5))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        print("| format | Kinema | library | ratio |\n|---|---|---|---|")
        writers = write_dataset_cases, write_log_cases, write_bag_cases
        for title, path, load in [case for write in writers for case in write(directory)]:
            read = partial(kinema.read_demonstrations, path)
            ours, theirs = side_by_side(read, partial(load, path), 0.3)
            print(f"| {title} | {shown(ours)} | {shown(theirs)} | {ours / theirs:.2f} |")
        dataset = sys.argv[1] if sys.argv[1:] else directory / "lerobot"
        print("learn, LeRobot:", time_command("learn", dataset, "-o", directory / "model.json"))
        kinema.Trajectory(np.linspace(0, 1, 100), simulate(100, 6)).save(directory / "short.csv")
        print("inspect, text:", time_command("inspect", directory / "short.csv"))


if __name__ == "__main__":
    main()
