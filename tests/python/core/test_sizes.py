"""Requests past a size limit are refused before they take memory."""

import resource

import numpy as np
import pytest
from model_kinds import SAVED, SERIES, TIMES

import kinema

REFUSALS = {
    "learn few.npy --time none --basis 501 -o out": "from 2 to 500",
    "learn wide.npy --time none --columns 0- -o out": "the limit is 2000",
    "learn wide.npy --time none --columns 0- --model dmp -o out": "the limit is 2000",
    "generate saved/promp.json --rate 1e12": "the limit is 5e+07",
    "generate saved/promp.json --samples 9000000000000000000": "the limit is 5e+07",
    "generate saved/promp_cyclic.json --cycles 1000000000000": "the limit is 5e+07",
    "generate saved/dmp.json --duration 1e12": "the limit is 5e+07",
    "chain saved/promp.json saved/promp.json --pause 1e9 -o out": "the limit of 500",
    "complete saved/library.json begun.csv --rows 1000001": "2 to 1000000",
    "train gestures.ts --channels 16385 -o out": "at most 16384",
    "train gestures.ts --depth 9 -o out": "the limit is 1000000",
    "train gestures.ts --matrix-size 2048 -o out": "the limit is 5e+07",
    "features gestures.ts --depth 21": "the limit is 5e+07",
    "features begun.csv --transform development --matrix-size 2049": "the limit of 2048",
    "features gestures.ts --transform development --channels 1000000": "the limit is 5e+07",
    "features gestures.ts --transform development --channels 1000000 -o out.npy": "5e+08",
    "group many.npy --time none": "at most 5000",
    "compare gestures.ts gestures.ts --permutations 1000001": "from 19 to 1000000",
}


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (200 * 10**6, 200 * 10**6))


@pytest.mark.parametrize("line", REFUSALS)
def test_a_refusal_names_the_limit_and_takes_little_memory(
    line, command, examples, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saved").symlink_to(SAVED)
    (tmp_path / "gestures.ts").symlink_to(examples / "gestures_train.ts")
    kinema.Trajectory(TIMES[:20], SERIES[0].values[:20], ["x", "y"]).save("begun.csv")
    for name, shape in {"few": (3, 9, 2), "wide": (3, 9, 2001), "many": (5001, 5, 2)}.items():
        np.save(name, np.random.default_rng(0).normal(size=shape))
    result = command(*line.split(), "--threads", 2, check=False, preexec_fn=limit_memory)
    assert result.returncode == 1
    assert REFUSALS[line] in result.stderr.decode()
    assert not list(tmp_path.glob("out*"))
