"""Learns a ProMP from demonstrations, and adapts it to a new goal.

python examples/basic_promp.py examples/data/reach
"""

import sys

import numpy as np

import kinema

model = kinema.ProMP.fit(kinema.read_demonstrations(sys.argv[1:]))

goal = kinema.ViaPoint(model.duration, [0.55, 0.15, 0.12])
reach = model.adapt([goal])

times = np.linspace(0, reach.duration, 5)
mean, std = reach.mean(times), reach.std(times)  # (time, dimension)
print(f"mean:\n{mean}\nstandard deviation:\n{std}")
