"""Features and many fits on a local Dask cluster, from simulated recordings.

Recordings and models pickle exactly, so they go to and from workers as they are.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import kinema

PATHS = np.random.default_rng(0).normal(0, 0.1, (400, 100, 3)).cumsum(axis=1)
GENERATORS = kinema.random_generators(dimension=3, matrix_size=6, group="so", channels=2)
DEMOS = kinema.read_demonstrations(Path(__file__).parent / "data" / "reach")
FOLDS = [DEMOS[:left_out] + DEMOS[left_out + 1 :] for left_out in range(len(DEMOS))]


@contextmanager
def local_client() -> Iterator[Client]:
    """Two workers on loopback. Dask starts each with OMP_NUM_THREADS=1, which Kinema obeys."""
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def developments(client: Client) -> NDArray[np.float64]:
    parts = client.map(kinema.develop, np.array_split(PATHS, 8), generators=GENERATORS, group="so")
    return np.concatenate(client.gather(parts))


def fits(client: Client) -> list[kinema.ProMP]:
    return list(client.gather(client.map(kinema.ProMP.fit, FOLDS)))


if __name__ == "__main__":
    with local_client() as client:
        features, models = developments(client), fits(client)
    gap = np.abs(features - kinema.develop(PATHS, GENERATORS, "so")).max()
    print(f"{len(features)} developments, within {gap:.1e} of the serial ones")
    for model, demo in zip(models, DEMOS, strict=True):
        print(f"log-likelihood of the left-out demonstration: {model.log_likelihood(demo):.0f}")
