import os
from importlib import import_module
from unittest import mock

import numpy as np
import pytest

import kinema


@pytest.fixture
def example(examples, monkeypatch):
    """Imports an example, so that new processes can too. Dask leaves its settings in os.environ."""
    monkeypatch.syspath_prepend(examples.parent)
    with mock.patch.dict(os.environ):
        yield import_module


def test_two_processes_share_the_cores_and_get_the_gradients_of_one(example):
    torch = pytest.importorskip("torch")
    parallel = example("08_data_parallel")
    alone = parallel.gradients(*parallel.make_problem())
    assert len(alone) == 3 and all(gradient.abs().max() > 1e-3 for gradient in alone)

    (first, first_threads), (second, second_threads) = parallel.run_processes()
    torch.testing.assert_close(first, alone, rtol=0, atol=1e-6)
    torch.testing.assert_close(second, alone, rtol=0, atol=1e-6)
    assert first_threads + second_threads <= max(2, kinema.num_threads())


def test_dask_workers_use_one_thread_and_give_the_serial_results(example):
    pytest.importorskip("distributed")
    cluster = example("09_dask")
    with cluster.local_client() as client:
        features, models = cluster.developments(client), cluster.fits(client)
        assert list(client.run(kinema.num_threads).values()) == [1, 1]

    serial = kinema.develop(cluster.PATHS, cluster.GENERATORS, "so")
    np.testing.assert_allclose(features, serial, rtol=0, atol=1e-12)
    for model, fold in zip(models, cluster.FOLDS, strict=True):
        expected = kinema.ProMP.fit(fold)
        times = np.linspace(0, expected.duration, 20)
        np.testing.assert_allclose(model.mean(times), expected.mean(times), rtol=0, atol=1e-12)
        np.testing.assert_allclose(model.std(times), expected.std(times), rtol=0, atol=1e-12)
