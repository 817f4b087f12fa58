"""Each command, beside a script that does the same job from files to its output.

The scripts keep their models in pickles, which is quicker than any portable format.
"""

import json
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from plain import files, promp, recognition

# isort: split
import numpy as np
import pysiglib
from aeon.classification.convolution_based import MiniRocketClassifier
from movement_primitives.dmp import DMP

import kinema
from cases import Case, Draw, close, command
from cases.files import write_folder, write_ts
from cases.primitives import learning, planning
from cases.recognition import on_fitted, shape_of, svg_of

case = partial(Case, interface="CLI")


def motions_in(folder: Path) -> Any:
    return np.array([values for _, values in files.read_folder(folder)])


def store(model: object, path: Path) -> Path:
    path.write_bytes(pickle.dumps(model))
    return path


def fetch(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def primitive_cases(draw: Draw) -> Iterator[Case]:
    count, length = draw.size((4, 10), (20, 50)), draw.size((50, 200), (500, 2000))
    dimension, basis = draw.size((2, 4), (6, 12)), draw.size((10, 15), (20, 30))
    demos = draw.motions(count, length, dimension)
    folder, shape = write_folder(draw.folder / "demos", demos), shape_of(demos)
    out, their_out = draw.folder / "out", draw.folder / "their_out"
    table = draw.folder / "table"

    def inspect() -> str:
        return json.dumps([files.describe(path) for path in folder.iterdir()])

    def learn() -> None:
        store(recognition.Primitive.fit(motions_in(folder)), their_out)

    def learn_dmp() -> None:
        times, values = files.read_table(folder / "0000.csv")
        model = DMP(dimension, times[-1], n_weights_per_dim=basis)
        model.imitate(times, values)
        store(model, their_out)

    yield case("inspect", shape, command("inspect", folder, "--json"), inspect)
    yield case("learn", shape, command("learn", folder, "-o", out), learn, "NumPy, without EM")
    ours = command("learn", folder / "0000.csv", "--model", "dmp", "--basis", basis, "-o", out)
    yield case("learn --model dmp", shape_of(demos[0]), ours, learn_dmp, "movement_primitives")

    paths, pickles = [draw.folder / "a.json", draw.folder / "b.json"], []
    for path, half in zip(paths, np.array_split(demos, 2), strict=True):
        model = kinema.ProMP.fit(half, n_basis=basis)
        model.save(path)
        pickles.append(store(promp.DenseProMP.of(model), path.with_suffix(".pickle")))
    goal, samples = demos[0, -1], draw.size((2, 10), (100, 300))

    def generate() -> None:
        model, times = fetch(pickles[0]), np.linspace(0, 1, length + 1)
        moved = model.condition(model.rows(np.ones(1)), goal)
        files.write_table(their_out, times, moved.mean(times))

    def sample() -> None:
        times = np.linspace(0, 1, 101)
        drawn = fetch(pickles[0]).sample(times, samples, np.random.default_rng(0))
        files.write_table(their_out, np.tile(times, samples), np.concatenate(drawn))

    def same_output(*_: object) -> None:
        close(1e-3)(files.read_table(table)[1], files.read_table(their_out)[1])

    via = "end:" + ",".join(map(str, goal))
    ours = command("generate", paths[0], "--via", via, "--free-ends", "--rate", length, "-o", table)
    yield case("generate --via", f"{length} × {dimension}", ours, generate, check=same_output)
    ours = command("generate", paths[0], "--samples", samples, "-o", table)
    yield case("generate --samples", f"{samples} × 101 × {dimension}", ours, sample)

    # The scripts are told how many basis functions Kinema finds that the result needs.
    def blend(size: int) -> None:
        store(promp.blend([*map(fetch, pickles)], np.ones((2, 3 * size + 1)), size), their_out)

    def chain(size: int) -> None:
        store(promp.chain([*map(fetch, pickles)], size), their_out)

    for name, theirs in ("blend", blend), ("chain", chain):
        ours = command(name, *paths, "-o", out, "--force")
        ours()
        yield case(
            name, f"2 × {dimension} × {basis}", ours, partial(theirs, kinema.load(out).n_basis)
        )

    def continue_learning() -> None:
        store(learning.fit_peer(motions_in(folder)[:, :: length // 100 + 1]), their_out)

    ours = command("learn", folder / "0000.csv", "--continue", paths[0], "-o", out, "--force")
    peer = f"{learning.PEER}, refit"
    yield case("learn --continue", shape_of(demos[0]), ours, continue_learning, peer)

    def retime() -> None:
        motion = planning.retime_with_toppra(fetch(pickles[0]), np.ones((2, dimension)))
        times = np.arange(0, motion.duration, 0.01)
        message = planning.make_message(times, [motion(times, order) for order in range(3)])
        their_out.write_text(json.dumps(message))

    limits = "--max-velocity", 1, "--max-acceleration", 1, "--duration", "shortest", "--vary-pace"
    names, arm_path = [f"joint{index}" for index in range(dimension)], draw.folder / "arm.json"
    named = [kinema.Trajectory(None, values, names) for values in demos[: (count + 1) // 2]]
    kinema.ProMP.fit(named, n_basis=basis).save(arm_path)
    ours = command("generate", arm_path, *limits, "--format", "joint-trajectory", "-o", table)
    yield case("generate --vary-pace", f"{dimension} × {basis}", ours, retime, "toppra")

    def report() -> None:
        motions = motions_in(folder)[:20, :: length // 150 + 1]
        their_out.write_text(svg_of(list(motions.T), fetch(pickles[0]).spread))

    ours = command("report", paths[0], folder, "-o", draw.folder / "page.html")
    yield case("report", shape, ours, report, "matplotlib")


def make_task_cases(draw: Draw) -> Iterator[Case]:
    routes = learning.draw_routes(draw)
    count, length, _ = routes.shape
    demos, frames = draw.motions(count, length, 3), learning.draw_frames(draw, count)
    directories = [draw.folder / name for name in ("routes", "insertions")]
    output, their_output, table = (draw.folder / name for name in ("task", "pickle", "motion"))
    write_folder(directories[0], routes)
    write_folder(directories[1], demos)
    np.savetxt(frames_path := draw.folder / "frames.txt", frames.reshape(len(frames), -1))

    def learn_mixture() -> None:
        store(learning.fit_peer_mixture(motions_in(directories[0])), their_output)

    def learn_in_frames() -> None:
        store(learning.fit_peer_in_frames(motions_in(directories[1]), frames), their_output)

    ours = command("learn", directories[0], "-o", output, "--force")
    yield case("learn, two routes", shape_of(routes), ours, learn_mixture, learning.PEER)
    options = "--frames", frames_path, "--position-columns", "x0,x1,x2"
    learn = command("learn", directories[1], *options, "-o", output, "--force")
    yield case("learn --frames", shape_of(demos), learn, learn_in_frames, learning.PEER)

    learn()
    model = kinema.ProMP.fit(demos)
    model.save(model_path := draw.folder / "reach.json")
    pickle_path = store(promp.DenseProMP.of(model), draw.folder / "reach.pickle")
    centre, radius = planning.make_obstacle(model)

    def generate(transform: Callable[[Any], Any]) -> None:
        times = np.linspace(0, 1, demos.shape[1])
        files.write_table(their_output, times, transform(fetch(pickle_path)).mean(times))

    poses = [f"--frame={','.join(map(str, frame.ravel()))}" for frame in frames[0]]
    theirs = partial(generate, lambda dense: promp.multiply_frames([dense] * 2, frames[0]))
    shape = shape_of(demos[0])
    yield case("generate --frame", shape, command("generate", output, *poses, "-o", table), theirs)
    obstacle = f"--obstacle={','.join(map(str, centre))}:{radius}"
    theirs = partial(generate, lambda dense: dense.avoid_sphere(centre, radius))
    ours = command("generate", model_path, obstacle, "-o", table)
    yield case("generate --obstacle", shape, ours, theirs)


def recognition_cases(draw: Draw) -> Iterator[Case]:
    kinds, each = draw.size((2, 3), (4, 6)), draw.size((5, 10), (20, 40))
    length, dimension = draw.size((30, 80), (100, 300)), draw.size((2, 3), (4, 8))
    series = np.concatenate([draw.motions(each, length, dimension) for _ in range(kinds)])
    labels, shape = np.arange(kinds).repeat(each).astype(str), shape_of(series)
    data = write_ts(draw.folder / "set.ts", series, labels)
    halves = [write_folder(draw.folder / f"half{start}", series[start::2]) for start in (0, 1)]
    begun = write_folder(draw.folder / "begun", series[:1, : length // 2]) / "0000.csv"
    session = write_folder(draw.folder / "session", [np.concatenate(series[::5])]) / "0000.csv"
    out, their_out = draw.folder / "result", draw.folder / "their_result"

    def read() -> tuple[Any, Any]:
        values, names = files.read_ts(data)
        return np.array(values, order="C"), np.array(names)

    def train() -> None:
        values, names = read()
        store(MiniRocketClassifier(random_state=0).fit(values.mT.copy(), names), their_out)

    def classify() -> str:
        return json.dumps(fetch(their_out).predict(read()[0].mT.copy()).tolist())

    def segment() -> str:
        recording = files.read_table(session)[1]
        return json.dumps(
            recognition.classify_windows(fetch(their_out), recording, length).tolist()
        )

    def features() -> None:
        np.savetxt(their_out, pysiglib.sig(read()[0], 3), "%.17g", ",")

    def compare() -> float:
        return recognition.two_sample_test(*map(motions_in, halves))

    def learn_library() -> None:
        store(recognition.SkillLibrary(*read()), their_out)

    def complete() -> None:
        mean, std = fetch(their_out).complete(files.read_table(begun)[1], length // 2)
        files.write_table(draw.folder / "their_rest.csv", np.arange(len(mean)), np.c_[mean, std])

    def trained(learn: Any, their_learn: Any, use: Any, their_use: Any) -> tuple[Any, Any]:
        return on_fitted(learn, lambda _: use()), on_fitted(their_learn, lambda _: their_use())

    training = command("train", data, "-o", out, "--force"), train
    yield case("train", shape, *training, "MiniRocket")
    using = trained(*training, command("classify", out, data, "--json"), classify)
    yield case("classify", shape, *using, "MiniRocket")
    using = trained(*training, command("segment", out, session, "--window", length / 100), segment)
    yield case("segment", shape_of(np.concatenate(series[::5])), *using, "MiniRocket")
    training = command("learn", data, "--model", "library", "-o", out, "--force"), learn_library
    yield case("learn --model library", shape, *training)
    using = trained(*training, command("complete", out, begun, "--skill", 0), complete)
    yield case("complete", shape, *using)
    ours = command("features", data, "-o", draw.folder / "features")
    yield case("features", shape, ours, features, "pysiglib")
    yield case("compare", shape, command("compare", *halves), compare)
    yield case(
        "group", shape, command("group", data), lambda: recognition.group(read()[0]), "SciPy"
    )


def cases(draw: Draw) -> Iterator[Case]:
    yield from primitive_cases(draw)
    yield from make_task_cases(draw)
    yield from recognition_cases(draw)
