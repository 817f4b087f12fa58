import runpy
import sys

import numpy as np
import pytest
from scipy.linalg import expm


def test_basic_promp_reaches_its_goal(examples, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["basic_promp.py", str(examples / "reach")])
    variables = runpy.run_path(str(examples.parent / "basic_promp.py"))
    assert variables["mean"][-1] == pytest.approx([0.55, 0.15, 0.12], abs=1e-8)


def test_basic_development_multiplies_the_steps_in_order(examples):
    variables = runpy.run_path(str(examples.parent / "basic_development.py"))
    x_step, y_step = map(expm, variables["generators"][0])
    expected = np.stack([x_step @ y_step, y_step @ x_step])
    assert not np.allclose(*expected)
    np.testing.assert_allclose(variables["developments"][:, 0], expected, atol=1e-6)
    assert variables["gradient"].shape == variables["generators"].shape
