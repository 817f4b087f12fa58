import pickle

import numpy as np
import pytest

import kinema


@pytest.mark.parametrize("error_type", [kinema.InvalidInput, kinema.FileError, kinema.Overflow])
def test_options_survive_pickling(error_type):
    error = error_type("message")
    assert error.options == ()
    error.options = ("rate", "time")
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), str(restored)) == (error_type, "message")
    assert restored.options == ("rate", "time")


SERIES = [np.arange(8.0), -np.arange(8.0)] * 2


@pytest.mark.parametrize(
    ("arguments", "spelling", "options"),
    [
        ({"learning_rate": -1}, "learning_rate must", {"learning_rate"}),
        ({"mode": "random", "depth": 2}, 'mode="signature"', {"mode", "depth"}),
    ],
)
def test_options_are_spelled_as_keywords(arguments, spelling, options):
    with pytest.raises(kinema.InvalidInput, match=spelling) as raised:
        kinema.train_classifier(SERIES, "abab", **arguments)
    assert set(raised.value.options) == options


def test_a_flag_is_spelled_as_a_boolean():
    with pytest.raises(kinema.InvalidInput, match="signature=True") as raised:
        kinema.Encoder.fit(SERIES, depth=2)
    assert "signature" in raised.value.options


def test_a_numeric_placeholder_is_not_quoted(tmp_path):
    path = tmp_path / "motion.csv"
    path.write_text("time,x\n0,1\n0.2,2\n0.1,3\n")
    with pytest.raises(kinema.InvalidInput, match="rate=HZ") as raised:
        kinema.read(path)
    assert set(raised.value.options) >= {"rate", "time"}
