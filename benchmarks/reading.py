"""Times kinema.read and pandas.read_csv on a simulated 200 MB log, each on one thread."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

ROWS = 1_000_000
JOINTS = 20
READERS = {"kinema": "read", "pandas": "read_csv"}

# Each reader has a process of its own, so that the peak memory is its own too.
MEASURE = """
import resource, sys, time, {module}
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
before, seconds = peak(), []
for _ in range(3):
    start = time.process_time()
    {module}.{function}(sys.argv[1])
    seconds.append(time.process_time() - start)
print(f"{module:8}{{min(seconds):6.2f}} s {{peak() - before:6.0f}} MB")
"""


def write_log(path: Path, start: int) -> None:
    """A log at 1 kHz from `start` seconds, whose joints repeat every thousand rows."""
    random = Random(0)
    cycle = [",".join(f"{random.gauss(0, 1):.6f}" for _ in range(JOINTS)) for _ in range(1000)]
    with path.open("w") as file:
        file.write(",".join(["time", *(f"q{joint}" for joint in range(JOINTS))]) + "\n")
        for row in range(ROWS):
            file.write(f"{start + row // 1000}.{row % 1000:03},{cycle[row % 1000]}\n")


def main() -> None:
    """Print the least processor time of three, and the memory that reading added."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        write_log(path, start=1_700_000_000)
        numbers = 8 * ROWS * (JOINTS + 1)
        print(f"{path.stat().st_size / 1e6:.0f} MB of text, {numbers / 1e6:.0f} MB of numbers")
        for module, function in READERS.items():
            code = MEASURE.format(module=module, function=function)
            one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
            subprocess.run([sys.executable, "-c", code, path], env=one_thread, check=True)


if __name__ == "__main__":
    main()
