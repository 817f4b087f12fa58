"""Long commands show progress on a terminal, and only there."""

import os
import pty
import subprocess
import time

import pytest


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_is_drawn_and_wiped_only_on_a_terminal(on_terminal, program, tmp_path):
    os.mkfifo(slow := tmp_path / "slow.csv")  # The command waits until this is written.
    screen, errors = pty.openpty() if on_terminal else os.pipe()
    with subprocess.Popen([program, "inspect", slow], stdout=subprocess.PIPE, stderr=errors) as run:
        os.close(errors)
        with slow.open("w") as file:
            shown = os.read(screen, 1000) if on_terminal else b""
            time.sleep(0 if on_terminal else 0.4)
            file.write("t,x\n0,1\n0.1,2\n")
        assert b"rows      2" in run.stdout.read()
    while b"Time: " not in shown and (more := os.read(screen, 1000)):
        shown += more
    os.close(screen)
    assert shown.startswith(b"inspect " if on_terminal else b"Time: ")
    assert (b"\r\x1b[KTime: " in shown) == on_terminal
