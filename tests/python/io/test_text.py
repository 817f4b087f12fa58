"""Users' names and labels stay text in whatever the commands write."""

import csv
import io
import json
import re

import pytest
from model_kinds import motion

import kinema

TEXTS = ["=1+A1", "@SUM(A1)", "-a", 'say "hi"', "a,b;c", "two\nlines", "<b>&amp;", "caf\udce9"]


@pytest.fixture(params=TEXTS, ids=ascii)
def text(request, tmp_path, monkeypatch):
    """A text that is the name of a column, a class and a directory."""
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        directory = tmp_path / "data" / (request.param, "plain")[number % 2]
        directory.mkdir(parents=True, exist_ok=True)
        motion(number, [request.param, "y"]).save(directory / f"{number}.csv")
    whole = motion(0)
    kinema.Trajectory(whole.times[:20], whole.values[:20], [request.param, "y"]).save("begun.csv")
    return request.param


def test_text_round_trips_through_recordings_and_models(text, command):
    assert kinema.read("begun.csv").names == [text, "y"]
    command("train", "data", "--depth", 2, "-o", "classifier")
    assert set(kinema.load("classifier").classes) == {text, "plain"}
    command("learn", "data", "--model", "library", "-o", "library")
    assert set(kinema.load("library").labels) == {text, "plain"}
    for kind in "promp", "dmp":
        command("learn", f"data/{text}", "--model", kind, "-o", kind)
        assert kinema.load(kind).names == [text, "y"]
        command("generate", kind, "-o", "generated.csv")
        assert kinema.read("generated.csv").names == [text, "y"]


def test_text_is_harmless_in_every_table_and_json(text, command):
    command("train", "data", "--depth", 2, "-o", "classifier")
    command("learn", "data", "--model", "library", "-o", "library")
    command("learn", f"data/{text}", "-o", "promp")
    both = [["classify", "classifier", "data"], ["group", "data"]]
    both.append(["complete", "library", "begun.csv", "--skill", "plain"])
    for line in [*both, ["generate", "promp", "--std", "--velocities"], ["features", "data"]]:
        table = command(*line).stdout.decode(errors="surrogateescape")
        rows = list(csv.reader(io.StringIO(table, newline=""), strict=True))
        assert len({len(row) for row in rows}) == 1
        cells = [cell for row in rows for cell in row]
        assert any(text in cell for cell in cells)
        assert not [cell for cell in cells if re.match(r"\s*([=+@]|-\D)", cell)]
    for line in [*both, ["inspect", "data"]]:
        document = json.loads(command(*line, "--json").stdout.decode())
        assert json.dumps(text.replace("\udce9", "\ufffd"))[1:-1] in json.dumps(document)
