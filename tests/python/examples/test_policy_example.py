import json
import runpy
import sys

import numpy as np
import pytest

pytest.importorskip("torch")
pyarrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")


def write_simulated_dataset(directory):
    """Five episodes of two oscillating joints, in LeRobot's layout."""
    feature = {"dtype": "float32", "shape": [2], "names": ["pan", "lift"]}
    features = {"action": feature, "observation.state": feature}
    (directory / "meta").mkdir(parents=True)
    (directory / "data/chunk-000").mkdir(parents=True)
    metadata = {"codebase_version": "v2.1", "fps": 10, "features": features}
    (directory / "meta/info.json").write_text(json.dumps(metadata))
    times = np.arange(100) / 10
    # The example pads an episode with its end rows, so the motions start and end at rest.
    envelope = 30 * np.sin(np.pi * times / 10)[:, None] ** 2
    for index in range(5):
        actions = envelope * np.sin(np.outer(times, [1.5, 2.5]) + index)
        table = {
            "action": actions.tolist(),
            "observation.state": np.vstack([actions[:1], actions[:-1]]).tolist(),
            "timestamp": times,
            "frame_index": np.arange(100),
            "episode_index": np.full(100, index),
        }
        path = directory / f"data/chunk-000/episode_{index:06d}.parquet"
        parquet.write_table(pyarrow.table(table), path)


def test_both_policies_learn_and_the_head_is_smoother(examples, tmp_path, monkeypatch):
    dataset, picture = tmp_path / "dataset", tmp_path / "policy.png"
    write_simulated_dataset(dataset)
    monkeypatch.syspath_prepend(examples.parent)
    arguments = [str(dataset), "--quick", "--epochs", "100", "--picture", str(picture)]
    monkeypatch.setattr(sys, "argv", ["example", *arguments])
    scores = runpy.run_path(str(examples.parent / "11_policy.py"), run_name="__main__")["results"]
    for policy in ("raw actions", "ProDMP head"):
        assert scores[policy]["chunk error"] < 0.3 * scores["hold"]["chunk error"]
        assert scores[policy]["played error"] < 5  # The amplitude is 30.
    assert scores["ProDMP head"]["chunk jerk"] < scores["raw actions"]["chunk jerk"]
    assert picture.read_bytes().startswith(b"\x89PNG")
