"""The quick modes of the examples that repeat the paper's experiments."""

import runpy
import sys

import pytest

pytest.importorskip("torch")
pytestmark = pytest.mark.slow


@pytest.fixture
def run(examples, monkeypatch):
    def results(script, *arguments):
        monkeypatch.syspath_prepend(examples.parent)
        monkeypatch.setattr(sys, "argv", [script, "--quick", *map(str, arguments)])
        return runpy.run_path(str(examples.parent / script), run_name="__main__")["results"]

    return results


def test_every_model_learns_the_simulated_gestures(run, examples):
    table = run("05_characters.py", examples / "gestures_train.ts", examples / "gestures_test.ts")
    assert len(table) == 4
    assert all(row["0% dropped"] > 60 for row in table.values())  # Chance is 33.
    assert table["development"]["50% dropped"] > 60


def test_only_the_bare_lstm_leaves_the_sphere(run):
    table = run("06_sphere.py")
    error, off = table["LSTM + SO(3)"]
    assert error < 0.3  # Staying at the pole gives about 0.65.
    assert off < 1e-5
    assert table["LSTM"][1] > 0.01


def test_both_models_of_the_bodies_beat_constant_velocity(run):
    table = run("07_n_body.py")
    assert max(table["LSTM"], table["LSTM + SE(2)"]) < table["constant velocity"]


def test_the_linear_cde_tracks_the_product_far_past_its_training_length(examples, monkeypatch):
    script = examples.parent / "12_word_problem.py"
    monkeypatch.setattr(sys, "argv", [script.name, "--lengths", "10000"])
    assert runpy.run_path(str(script), run_name="__main__")["results"][10_000] > 0.99
