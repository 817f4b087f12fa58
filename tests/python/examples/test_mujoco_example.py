import runpy
import sys

import numpy as np
import pytest

pytest.importorskip("mujoco")


def test_the_simulated_arm_reaches_a_moved_target_within_its_limits(
    examples, tmp_path, monkeypatch
):
    picture = tmp_path / "reach.png"
    monkeypatch.setattr(sys, "argv", ["example", str(picture)])
    names = runpy.run_path(str(examples.parent / "04_mujoco_reach.py"), run_name="__main__")
    run, (lowest, highest) = names["result"], names["ARM"].jnt_range.T

    assert np.linalg.norm(run["hand"][-1] - names["SECOND_TARGET"]) < 0.005
    assert np.all((lowest < run["position"]) & (run["position"] < highest))
    # Close to the limit, so that the limit is what held it.
    assert 0.9 < np.abs(run["velocity"]).max() / names["MAX_VELOCITY"] < 1
    assert np.abs(run["acceleration"]).max() < names["MAX_ACCELERATION"]
    assert picture.read_bytes().startswith(b"\x89PNG")
