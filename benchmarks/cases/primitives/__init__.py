"""Movement primitives, beside movement-primitives or, where that is slower or has none, NumPy.

A dense NumPy model has nothing to prepare and changes its clock for free. So a constructor or a
change of timing is measured together with the use that follows it.
"""

from collections.abc import Iterator

from cases import Case, Draw
from cases.primitives import control, dmp, learning, planning, promp


def cases(draw: Draw) -> Iterator[Case]:
    for part in (learning, promp, planning, control, dmp):
        yield from part.cases(draw)
