"""Times every public operation beside a peer or plain NumPy, on a small and a large input.

The seed draws the shapes, so a new seed gives inputs that nothing was tuned to. Both sides have
one thread. A command is timed as a whole process; its peer runs in this one, and is charged only
for starting Python and NumPy. The exit status is 1 if a case raises or its results disagree.
"""

import argparse
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["MKL_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["NUMBA_THREADING_LAYER"] = "workqueue"  # Its TBB layer hangs at exit on one core.

import cases
import numpy as np
from timing import best_time, shown, side_by_side

AREAS = [module.name for module in pkgutil.iter_modules(cases.__path__)]
TARGET = 2
CASE_COLUMNS = "operation", "interface", "shape", "Kinema", "peer", "its time", "ratio"


class Measurement(NamedTuple):
    area: str
    peer: str
    ratio: float
    row: str


def format_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def format_header(*titles: str) -> str:
    return f"{format_row(*titles)}\n{'|---' * len(titles)}|"


def drawn_cases(area: str, seed: int) -> Iterator[cases.Case]:
    for large in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            draw = cases.Draw(np.random.default_rng([seed, large]), large, Path(folder))
            yield from import_module(f"cases.{area}").cases(draw)


def measure_case(area: str, case: cases.Case, python_start: float) -> Measurement:
    results = case.ours(), case.theirs()  # These calls also warm both up.
    if case.check:
        case.check(*results)
    ours, theirs = side_by_side(case.ours, case.theirs, budget=0.02)
    if case.interface == "CLI":
        theirs += python_start
    cells = case.operation, case.interface, case.shape, shown(ours), case.peer, shown(theirs)
    ratio = theirs / ours
    row = format_row(*cells, f"{ratio:,.{1 if ratio >= 1 else 2}f}x")
    return Measurement(area, case.peer.partition(",")[0], ratio, row)


def print_summary(measurements: list[Measurement]) -> None:
    print("\n" + format_header("area", "peers", "cases", "median ratio", f"under {TARGET}x"))
    for area in dict.fromkeys(item.area for item in measurements):
        selected = [item for item in measurements if item.area == area]
        peers = ", ".join(dict.fromkeys(item.peer for item in selected))
        ratios = np.array([item.ratio for item in selected])
        median = f"{np.median(ratios):.1f}x"
        print(format_row(f"`{area}`", peers, len(ratios), median, np.sum(ratios < TARGET)))
    slow_rows = [item.row for item in measurements if item.ratio < TARGET]
    median = f"{np.median([item.ratio for item in measurements]):.1f}x"
    print(f"\n{len(measurements)} cases, {len(slow_rows)} under {TARGET}x; the median is {median}.")
    print("", format_header(*CASE_COLUMNS), *slow_rows, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern that the operation's name must match")
    options = parser.parse_args()

    # XLA and Arrow have thread pools that OMP_NUM_THREADS does not limit.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    python_start = best_time(lambda: subprocess.run([sys.executable, "-c", "import numpy"]), 0.3)
    print(f"Starting Python and NumPy takes {shown(python_start)}.\n")
    print(format_header(*CASE_COLUMNS))
    measurements, failures = [], []
    for area in options.areas or AREAS:
        for case in drawn_cases(area, options.seed):
            if not re.search(options.only, case.operation):
                continue
            try:
                measurements.append(measure_case(area, case, python_start))
                print(measurements[-1].row, flush=True)
            except Exception as error:
                failures.append(f"{case.operation} ({case.interface}, {case.shape}): {error!r}")
    if measurements:
        print_summary(measurements)
    if failures:
        sys.exit("\n".join(["\nThese cases failed:", *failures]))


if __name__ == "__main__":
    main()
