"""Two paths with equal signatures up to a depth, which a 3 x 3 development tells apart.

Start from one step along x and one along y. If two paths A and B have equal signatures up to depth
k, then "A then B" and "B then A" have up to depth k + 1. The smallest signature that can tell them
apart doubles in size with each round; the development keeps its nine entries.
"""

import numpy as np

import kinema

DEPTH = 6

first, second = np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]])
for _ in range(DEPTH):
    first, second = np.vstack([first, second]), np.vstack([second, first])
paths = np.stack([np.vstack([[0.0, 0.0], steps]).cumsum(0) for steps in (first, second)])

signatures = kinema.signature(paths, DEPTH)
signature_gap = np.abs(signatures[0] - signatures[1]).max() / np.abs(signatures).max()

# A ball that rolls along the path: each step turns it by one radian about one axis.
generators = np.zeros((1, 2, 3, 3))
generators[0, 0, 0, 2] = generators[0, 1, 1, 2] = 1
generators -= generators.swapaxes(-1, -2).copy()
rotations = kinema.develop(paths, generators, "so")
development_gap = np.abs(rotations[0] - rotations[1]).max()

print(f"{signatures.shape[1]} terms of the signatures differ by {signature_gap:.1e} of the largest")
print(f"9 entries of the developments differ by up to {development_gap:.2f}")
