"""Develops two paths in SO(3), and computes a gradient with respect to the generators.

The paths have equal endpoints but opposite orders of steps, so their developments differ.
"""

import numpy as np

import kinema

paths = np.array([[[0.0, 0], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 1]]])  # (batch, time, dimension)
generators = kinema.random_generators(dimension=2, matrix_size=3, group="so")

developments = kinema.develop(paths, generators, "so")  # (batch, channel, 3, 3)
print("distance between the developments:", np.linalg.norm(developments[0] - developments[1]))

# The loss is the sum of all entries, so its gradient with respect to each entry is 1.
cotangents = np.ones_like(developments)
_, gradient = kinema.develop_backward(paths, generators, developments, cotangents, "so")
print("norm of the generators' gradient:", np.linalg.norm(gradient))
