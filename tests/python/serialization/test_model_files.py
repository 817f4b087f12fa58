import json
import pickle
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from model_kinds import (
    KINDS,
    SAVED,
    SERIES,
    TIMES,
    get_format_version,
    grasp,
    make_frames,
    motion,
    outputs,
)

import kinema

# The files of each format version, which are never written again.
SAVED_BY_VERSION = {1: SAVED} | {
    int(path.name.removeprefix("version_")): path for path in sorted(SAVED.glob("version_?"))
}
SAVED_FILES = [
    (path.stem, version)
    for version, directory in SAVED_BY_VERSION.items()
    for path in sorted(directory.glob("*.json"))
]


def assert_saved_outputs(model: kinema.Model, kind: str, directory: Path) -> None:
    expected = json.loads((directory / f"{kind}.expected").read_text())
    is_float32 = kind.startswith(("classifier", "regressor", "encoder", "library"))
    tolerance = 1e-4 if is_float32 else 1e-8
    np.testing.assert_allclose(outputs(model), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_loads_and_pickles_exactly(kind, tmp_path):
    model = KINDS[kind]()
    model.save(tmp_path / "first.json")
    for copy in kinema.load(tmp_path / "first.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(outputs(copy), outputs(model))
        copy.save(tmp_path / "second.json")
        assert (tmp_path / "second.json").read_bytes() == (tmp_path / "first.json").read_bytes()


@pytest.mark.parametrize(("kind", "version"), SAVED_FILES)
def test_a_saved_model_gives_its_saved_outputs(kind, version, instruction_set):
    path = SAVED_BY_VERSION[version] / f"{kind}.json"
    assert json.loads(path.read_text())["version"] == version
    assert_saved_outputs(kinema.load(path), kind, path.parent)


def test_each_earlier_format_version_has_saved_files():
    assert set(range(1, get_format_version())) <= {version for _, version in SAVED_FILES}


def test_version_3_keeps_the_ends_at_rest():
    assert kinema.load(SAVED_BY_VERSION[3] / "promp_events.json").rest == "both"


def test_version_3_frames_move_the_goal():
    model = kinema.load(SAVED_BY_VERSION[3] / "promp_frames.json").with_frames(make_frames(10))
    np.testing.assert_allclose(model.mean(2), motion(10).values[-1], atol=0.01)


@pytest.mark.parametrize(
    ("kind", "simulate", "numbers"),
    [("promp", motion, (0, 2, 4, 6)), ("promp_events", grasp, (0, 2, 4))],
)
def test_a_version_3_training_state_accepts_demonstrations(kind, simulate, numbers):
    model = kinema.load(SAVED_BY_VERSION[3] / f"{kind}.json")
    result = model.add_demonstrations([simulate(8), simulate(10)])
    demos = [simulate(number) for number in (*numbers, 8, 10)]
    refit = kinema.ProMP.fit(demos, n_basis=model.n_basis, rest=result.rest)
    np.testing.assert_allclose(result.mean(TIMES), refit.mean(TIMES), atol=0.005)
    np.testing.assert_allclose(np.ravel(result.events), np.ravel(refit.events), atol=0.01)


@pytest.mark.parametrize("kind", ["promp", "promp_via_point", "dmp", "classifier_signature"])
def test_a_version_1_pickle_gives_its_saved_outputs(kind):
    model = pickle.loads((SAVED / "version_1_pickles" / f"{kind}.pickle").read_bytes())
    assert_saved_outputs(model, kind, SAVED)


@pytest.mark.parametrize(("kind", "version"), SAVED_FILES)
def test_a_damaged_file_is_refused_with_the_cause(kind, version, tmp_path):
    text = (SAVED_BY_VERSION[version] / f"{kind}.json").read_text()
    cases = [
        (text[:size], "cut short.* line ") for size in range(1, len(text) - 2, len(text) // 20)
    ]
    head, _, tail = text.rpartition("0.")
    other_version = 2 if version == 1 else 1  # Its checksum has another definition.
    cases += [
        (f"{head}1.{tail}", "edited or damaged"),
        (text.replace(f'"version": {version}', '"version": 99'), "newer Kinema"),
        (text.replace(f'"version": {version}', f'"version": {other_version}'), "edited or damaged"),
        (text.replace('"kind": "', '"kind": "new ', 1), "unknown kind"),
        ("[" * 100_000, "cut short"),
        ("[" * 100_000 + "]" * 100_000, "nested more than 32"),
        ("{}", "not a Kinema model"),
    ]
    for content, cause in cases:
        (tmp_path / "model.json").write_text(content)
        with pytest.raises(kinema.InvalidInput, match=f"model.json .*{cause}"):
            kinema.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("kind", "version"),
    [case for case in SAVED_FILES if case[0] in ("promp_pose", "classifier_random", "mixture")],
)
def test_a_reformatted_file_loads(kind, version, tmp_path):
    path = SAVED_BY_VERSION[version] / f"{kind}.json"
    text = json.dumps(json.loads(path.read_text(), parse_int=float), indent="\t", sort_keys=True)
    (tmp_path / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    loaded = kinema.load(tmp_path / "model.json"), kinema.load(path)
    np.testing.assert_array_equal(*map(outputs, loaded))


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """The working directory, with an input for each command."""
    monkeypatch.chdir(tmp_path)
    for index, series in enumerate(SERIES):
        (tmp_path / f"data/{index % 2}").mkdir(parents=True, exist_ok=True)
        series.save(f"data/{index % 2}/{index}.csv")
    kinema.Trajectory(SERIES[0].times[:20], SERIES[0].values[:20], ["x", "y"]).save("begun.csv")
    for kind in "promp", "promp_via_point", "classifier_random", "library":
        shutil.copy(SAVED / f"{kind}.json", kind)
    return tmp_path


@pytest.mark.parametrize("kind", [k for k in KINDS if k.startswith(("promp", "dmp", "mixture"))])
def test_the_command_line_generates_what_python_does(kind, command):
    path = SAVED_BY_VERSION[dict(reversed(SAVED_FILES))[kind]] / f"{kind}.json"
    rows = command("generate", path).stdout.decode().splitlines()
    table, model = np.loadtxt(rows[1:], delimiter=","), kinema.load(path)
    evaluate = model.rollout if kind.startswith("dmp") else model.mean
    np.testing.assert_array_equal(table[:, 1:], evaluate(table[:, 0]))


@pytest.mark.parametrize("mode", ["random", "signature", "trained"])
def test_the_command_line_and_python_train_and_use_one_classifier(mode, command, directory):
    series, labels = kinema.read_labelled_trajectories("data")
    model = kinema.train_classifier(series, labels, mode=mode)
    model.save("python.json")
    command("train", "data", "--mode", mode, "-o", "command.json")
    assert (directory / "python.json").read_bytes() == (directory / "command.json").read_bytes()
    printed = json.loads(command("classify", "python.json", "data", "--json").stdout)
    np.testing.assert_array_equal(printed["probabilities"], model.classify(series).probabilities)


def test_the_command_line_and_python_learn_one_model(command, directory):
    demos = kinema.read_demonstrations("data/0")
    for kind, data, model in [
        ("promp", "data/0", kinema.ProMP.fit(demos)),
        ("dmp", "data/0", kinema.DMP.fit(demos)),
        ("library", "data", kinema.SkillLibrary.fit(*kinema.read_labelled_trajectories("data"))),
    ]:
        model.save("python.json")
        command("learn", data, "--model", kind, "-o", "command.json")
        assert (directory / "python.json").read_bytes() == (directory / "command.json").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "generate library",
        "classify promp data",
        "complete promp begun.csv",
        "chain promp library -o o",
    ],
)
def test_a_model_of_the_wrong_kind_is_named(line, command, directory):
    result = command(*line.split(), check=False)
    assert result.returncode == 1
    assert b"holds a model of kind" in result.stderr


# Each command that writes a file, and files that it reads.
OUTPUT_COMMANDS = {
    "learn data/0": ["data/0/2.csv"],
    "learn data/0/0.csv --model dmp": ["data/0/0.csv"],
    "learn data --model library": ["data/1/3.csv"],
    "generate promp": ["promp"],
    "blend promp promp_via_point": ["promp", "promp_via_point"],
    "chain promp promp_via_point": ["promp", "promp_via_point"],
    "train data": ["data/1/3.csv"],
    "classify classifier_random data": ["classifier_random", "data/1/3.csv"],
    "features begun.csv data/1": ["begun.csv", "data/1/3.csv"],
    "group data/0 data/1": ["data/1/3.csv"],
    "complete library begun.csv --json": ["library", "begun.csv"],
}


@pytest.mark.parametrize("line", OUTPUT_COMMANDS)
def test_no_output_replaces_an_input_even_through_a_link(line, command, directory):
    for index, name in enumerate(OUTPUT_COMMANDS[line]):
        before = (directory / name).read_bytes()
        (directory / f"soft{index}").symlink_to(name)
        (directory / f"hard{index}").hardlink_to(name)
        (directory / f"here{index}").symlink_to(directory)
        for output in name, f"soft{index}", f"hard{index}", f"here{index}/data/../{name}":
            result = command(*line.split(), "-o", output, check=False)
            assert result.returncode == 1
            assert b"would replace the input" in result.stderr
            assert (directory / name).read_bytes() == before


@pytest.mark.parametrize("line", OUTPUT_COMMANDS)
def test_an_output_replaces_only_its_own_kind(line, command, directory):
    for other in "begun.csv", "classifier_random" if line.startswith("learn") else "promp":
        shutil.copy(other, "other")
        result = command(*line.split(), "-o", "other", check=False)
        assert result.returncode == 1
        assert b"left as it is" in result.stderr
        assert (directory / "other").read_bytes() == (directory / other).read_bytes()

    (directory / "out").touch()
    command(*line.split(), "-o", "out")
    command(*line.split(), "-o", "out")
    assert (directory / "out").read_bytes() in command(*line.split(), "-o", "/dev/stdout").stdout


@pytest.mark.parametrize(
    "line",
    [
        "classify classifier_random data --json -o out",
        "classify classifier_random begun.csv --json -o out",
        "complete library begun.csv --skill arc -o out",
        "features data --transform log-signature -o out",
        "features data --transform development -o out",
        "features begun.csv --transform development --group u -o out",
        "features data -o out.npy",
    ],
)
def test_every_form_of_result_can_be_overwritten(line, command, directory):
    command(*line.split())
    command(*line.split())


def test_features_does_not_overwrite_the_first_file_of_a_glob(command, directory):
    for name in "ab":
        np.save(f"{name}.npy", SERIES[0].values)
        (directory / f"{name}.csv").write_text("series,label,x\n1,up,0.5\n1,up,0.7\n")
    for kind in "npy", "csv":
        result = command("features", "-o", f"a.{kind}", f"b.{kind}", check=False)
        assert b"not an earlier output of kinema features" in result.stderr
        assert (directory / f"a.{kind}").read_bytes() == (directory / f"b.{kind}").read_bytes()


def test_redirected_standard_output_is_appended_to(program, directory):
    (directory / "log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run([program, "features", "data", "-o", "/dev/stdout"], stdout=log, check=True)
    assert (directory / "log").read_text().startswith("earlier\nseries,label,")


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("line", OUTPUT_COMMANDS)
def test_a_full_disk_leaves_the_old_file_and_nothing_else(line, command, directory):
    command(*line.split(), "-o", "out")
    with open("out", "a") as file:
        file.write("old")
    old, before = (directory / "out").read_bytes(), set(directory.iterdir())
    result = command(*line.split(), "-o", "out", "--force", check=False, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert b"cannot write out" in result.stderr
    assert (directory / "out").read_bytes() == old
    assert set(directory.iterdir()) == before


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(directory):
    (directory / "out").write_text("old")
    # The system ends the process at the hundredth byte, and no clean-up runs.
    program = """
from resource import *
from signal import *
import kinema
signal(SIGXFSZ, SIG_DFL)
setrlimit(RLIMIT_CORE, (0, 0))
setrlimit(RLIMIT_FSIZE, (100, 100))
kinema.load("promp").save("out")
"""
    set_path = f"import sys; sys.path[:0] = {sys.path!r}"
    result = subprocess.run([sys.executable, "-c", set_path + program], check=False)
    assert result.returncode == -signal.SIGXFSZ
    assert (directory / "out").read_text() == "old"


def test_a_file_past_the_size_limit_is_not_read(command, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2 * 10**9 + 1)  # A sparse file.
    with pytest.raises(kinema.InvalidInput, match="larger than the limit"):
        kinema.load(tmp_path / "huge.json")
    assert b"larger than the limit" in command("generate", file.name, check=False).stderr
