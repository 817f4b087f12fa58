"""Calls that would run for hours. Each is in a process of its own, which a failure cannot hang."""

import subprocess
import sys

import pytest

# The thread can send its signal only if the call has released the GIL.
PROGRAM = """
import os, signal, threading
import numpy as np, kinema
signal.signal(signal.SIGINT, signal.default_int_handler)
kinema.set_num_threads({threads})
motions = np.random.default_rng(0).normal(size=(64, 50, 3)).cumsum(axis=1)
try:
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    {call}
except KeyboardInterrupt:
    print("stopped, and then fitted", kinema.ProMP.fit(motions).dimension)
"""


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "call",
    [
        "kinema.ProMP.fit(motions, max_iterations=10**9, tolerance=0)",
        "kinema.train_classifier(motions, [0, 1] * 32, patience=10**9, max_epochs=10**9)",
    ],
)
def test_ctrl_c_stops_a_long_call_and_leaves_the_library_usable(call, threads):
    command = [sys.executable, "-c", PROGRAM.format(call=call, threads=threads)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stdout == "stopped, and then fitted 3\n", result.stderr
