"""Reading recordings, and saving, loading and pickling models."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from plain import files as plain
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import kinema
from cases import Case, Draw, close

TEXT_PEER = "pandas or NumPy"


def frame_of(values: Any) -> Any:
    """A log at 100 Hz, with the six decimals that loggers write."""
    frame = pd.DataFrame(values.round(6), columns=[f"q{joint}" for joint in range(values.shape[1])])
    frame.insert(0, "time", np.arange(len(values)) / 100)
    return frame


def write_folder(folder: Path, motions: Any) -> Path:
    folder.mkdir(parents=True)
    for number, values in enumerate(motions):
        kinema.Trajectory(np.arange(len(values)) / 100, values.round(6)).save(
            folder / f"{number:04}.csv"
        )
    return folder


def write_ts(path: Path, series: Any, labels: Any) -> Path:
    lines = [
        ":".join([*(",".join(map(str, dimension)) for dimension in one.T.round(6).tolist()), label])
        for one, label in zip(series, labels, strict=True)
    ]
    path.write_text("\n".join([f"@classLabel true {' '.join(set(labels))}", "@data", *lines]))
    return path


def same_motion(ours: kinema.Trajectory, theirs: plain.Motion) -> None:
    np.testing.assert_allclose(ours.times, theirs[0], rtol=0, atol=1e-6)
    close()(ours.values, theirs[1])


def same_motions(ours: list[kinema.Trajectory], theirs: list[plain.Motion]) -> None:
    for pair in zip(ours, theirs, strict=True):
        same_motion(*pair)


def same_series(ours: Any, theirs: Any) -> None:
    close()(ours[0], theirs[0])
    assert list(ours[1]) == list(theirs[1])


def same_long(ours: Any, theirs: Any) -> None:
    same_motions(ours[0], theirs[0])
    assert list(ours[1]) == list(theirs[1])


def log_cases(draw: Draw) -> Iterator[Case]:
    rows, joints = draw.size((100, 600), (20_000, 50_000)), draw.size((2, 8), (6, 20))
    shape = f"{rows} × {joints}"
    values = draw.motions(1, rows, joints)[0]
    frame = frame_of(values)
    dated = frame.assign(time=pd.date_range("2024-03-05 09:00", periods=rows, freq="10ms"))

    def reading(name: str, source: Any, peer: Callable[[Any], Any], by: str = TEXT_PEER) -> Case:
        ours, theirs = partial(kinema.read, source), partial(peer, source)
        return Case(f"read, {name}", shape, ours, theirs, by, check=same_motion)

    path = draw.folder / "log.csv"
    kinema.Trajectory(frame["time"], values.round(6)).save(path, overwrite=True)
    yield reading("CSV", path, plain.read_table)
    yield Case(
        "inspect",
        shape,
        partial(kinema.inspect, path),
        partial(plain.describe, path),
        TEXT_PEER,
        check=lambda ours, theirs: close()(ours[0].rate, theirs["rate"]),
    )
    path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    yield reading("decimal commas", path, partial(plain.read_table, separator=";", decimal=","))
    stamps = 1.7e9 + frame["time"] + draw.random.uniform(0, 1e-3, rows)
    np.savetxt(path, np.c_[stamps, values], header=" ".join(frame), comments="")
    yield reading("19 digits and Unix times", path, partial(plain.read_table, separator=" "))
    dated.assign(state="moving").to_csv(path, index=False)
    yield reading("dates and text", path, plain.read_dated, "pandas")
    yield reading("frame", frame, plain.from_frame, "pandas")
    yield reading("frame with dates and text", dated.assign(state="on"), plain.from_frame, "pandas")
    for kind in "float64", "float32":
        np.save(draw.folder / "log.npy", values.astype(kind))
        yield reading(
            f".npy of {kind}", draw.folder / "log.npy", lambda at: plain.read_npy(at)[0], "NumPy"
        )
    motion, path = kinema.Trajectory(frame["time"], values), draw.folder / "saved.csv"
    yield Case(
        "Trajectory.save",
        shape,
        partial(motion.save, path),
        partial(plain.write_table, draw.folder / "plain.csv", motion.times, values),
        check=lambda *_: same_motion(
            kinema.read(path), plain.read_table(draw.folder / "plain.csv")
        ),
    )
    array_path, columns = draw.folder / "saved.npy", np.c_[motion.times, values]
    saving = partial(motion.save, array_path), partial(np.save, draw.folder / "plain.npy", columns)
    yield Case("Trajectory.save, .npy", shape, *saving)


def set_cases(draw: Draw) -> Iterator[Case]:
    count, rows = 2 * draw.size((3, 8), (50, 100)), draw.size((30, 120), (200, 400))
    joints = draw.size((2, 4), (5, 9))
    shape = f"{count} × {rows} × {joints}"
    motions = draw.motions(count, rows, joints)
    labels = np.repeat(["pick", "place"], count // 2)

    def reading(reader: Any, name: str, source: Any, peer: Any, by: str, check: Any) -> Case:
        ours, theirs = partial(reader, source), partial(peer, source)
        return Case(f"{reader.__name__}, {name}", shape, ours, theirs, by, check=check)

    def read_long(path: Path) -> Any:
        return plain.split_long(pd.read_csv(path))

    demonstrations, labelled = kinema.read_demonstrations, kinema.read_labelled
    folder = draw.folder / "classes"
    for label in "pick", "place":
        write_folder(folder / label, motions[labels == label])
    yield reading(labelled, "folders", folder, plain.read_classes, TEXT_PEER, same_series)
    folder = write_folder(draw.folder / "demonstrations", motions)
    yield reading(demonstrations, "folder", folder, plain.read_folder, TEXT_PEER, same_motions)
    np.save(path := draw.folder / "stack.npy", motions)
    yield reading(demonstrations, "3-D .npy", path, plain.read_npy, "NumPy", same_motions)

    long = frame_of(np.concatenate(motions)).assign(
        time=np.tile(np.arange(rows) / 100, count),
        trial=np.arange(count).repeat(rows),
        label=labels.repeat(rows),
    )
    long.to_csv(path := draw.folder / "long.csv", index=False)
    trajectories = kinema.read_labelled_trajectories
    yield reading(trajectories, "long table", path, read_long, "pandas", same_long)
    yield reading(trajectories, "long frame", long, plain.split_long, "pandas", same_long)

    path = write_ts(draw.folder / "set.ts", motions, labels)
    yield reading(labelled, ".ts", path, plain.read_ts, "NumPy", same_series)
    header = "".join(f"@attribute s{row} numeric\n" for row in range(rows))
    body = pd.DataFrame(motions[..., 0].round(6)).assign(label=labels)
    (path := draw.folder / "set.arff").write_text(
        f"@relation set\n{header}@attribute class {{pick,place}}\n@data\n"
        + body.to_csv(header=False, index=False)
    )
    shape = f"{count} × {rows} × 1"
    yield reading(labelled, ".arff", path, plain.read_arff, "SciPy", same_series)


def write_bag(path: Path, values: Any) -> None:
    first = path.suffix == ".bag"
    store: Any = get_typestore(Stores.ROS1_NOETIC if first else Stores.LATEST)
    kind, names = "sensor_msgs/msg/JointState", [f"joint_{one}" for one in range(values.shape[1])]
    serialize = store.serialize_ros1 if first else store.serialize_cdr
    writer: Any = rosbag1.Writer(path) if first else rosbag2.Writer(path, version=9)
    with writer:
        link = writer.add_connection("/joint_states", kind, typestore=store)
        for row, positions in enumerate(values):
            stamp = 17 * 10**17 + row * 10**7
            time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
            header = store.types["std_msgs/msg/Header"](*[row] * first, time, "base")
            message = store.types[kind](header, names, positions, positions, np.empty(0))
            writer.write(link, stamp, serialize(message, kind))


def bag_cases(draw: Draw) -> Iterator[Case]:
    rows, joints = draw.size((100, 400), (5000, 10_000)), draw.size((3, 8), (6, 20))
    for version, name in (1, "run.bag"), (2, "run"):
        write_bag(path := draw.folder / name, draw.motions(1, rows, joints)[0])
        ours, theirs = partial(kinema.read, path), partial(plain.read_bag, path)
        shape = f"{rows} × {joints}"
        yield Case(f"read, ROS {version} bag", shape, ours, theirs, "rosbags", check=same_motion)


def through_pickle(value: object) -> Any:
    return pickle.loads(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def load_and_recognise(path: Path, prefix: Any) -> Any:
    library = kinema.load(path)
    assert isinstance(library, kinema.SkillLibrary)
    return library.recognise(prefix)


def model_cases(draw: Draw) -> Iterator[Case]:
    """The peer keeps the same fields in a dictionary of arrays."""
    joints, classes = draw.size((2, 4), (8, 16)), draw.size((2, 3), (4, 6))
    basis, channels = draw.size((8, 15), (20, 40)), 16 * draw.size((1, 3), (16, 32))
    motions = np.concatenate([draw.motions(6, 80, joints) for _ in range(classes)])
    labels = np.arange(classes).repeat(6)
    models: list[kinema.Model] = [
        kinema.ProMP.fit(motions[:6], n_basis=basis),
        kinema.ProMPMixture.fit(motions[:12], n_basis=basis, n_components=2),
        kinema.DMP.fit(motions[0], n_basis=basis),
        kinema.SkillLibrary.fit(motions, labels, n_basis=basis),
        kinema.train_classifier(motions, labels, channels=channels),
        kinema.Regressor.fit(motions, labels, channels=channels),
        kinema.Encoder.fit(motions, channels=channels),
    ]
    path, other = draw.folder / "model.json", draw.folder / "plain.json"
    for model in models:
        model.save(path)
        fields = plain.load_model(path)
        kind, shape = type(model).__name__, f"{path.stat().st_size / 1000:.0f} kB"
        saving = partial(model.save, path), partial(plain.save_model, fields, other)
        yield Case(f"{kind}.save", shape, *saving, "json")
        loading = partial(kinema.load, path), partial(plain.load_model, other)
        yield Case(f"load, {kind}", shape, *loading, "json")
        pickling = partial(through_pickle, model), partial(through_pickle, fields)
        yield Case(f"pickle, {kind}", shape, *pickling, "pickled arrays")
        if isinstance(model, kinema.SkillLibrary):  # Its first use computes its tables.
            first_use = partial(load_and_recognise, path, motions[0])
            yield Case(f"load, {kind}, recognise", shape, first_use, loading[1], "json, load only")


def cases(draw: Draw) -> Iterator[Case]:
    for group in log_cases, set_cases, bag_cases, model_cases:
        yield from group(draw)
