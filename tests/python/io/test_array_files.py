"""The clocks, rates, episodes and axes of files of arrays. Each file is simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinema

ROWS = np.arange(60)
TIMES = ROWS / 50
VALUES = np.sin(np.outer(TIMES, [2, 3, 5]) + 0.3)


@pytest.fixture
def save(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "log.npz", **arrays)
        return tmp_path / "log.npz"

    return save


@pytest.mark.parametrize(
    "boundaries",
    [
        {"done": np.isin(ROWS, [24, 59])},
        {"truncations": ROWS == 24, "terminations": ROWS == 59},
        {"is_first": np.isin(ROWS, [0, 25])},
        {"episode_starts": [0, 25]},
        {"traj_lengths": [25, 35]},
    ],
)
def test_concatenated_episodes_are_split(boundaries, save):
    first, second = kinema.read_demonstrations(save(actions=VALUES, **boundaries))
    assert_array_equal(first.values, VALUES[:25])
    assert_array_equal(second.values, VALUES[25:])


@pytest.mark.parametrize(
    "arrays",
    [
        {"Ts": 0.02},
        {"timestep": 0.02},
        {"mocap_framerate": 50},
        {"t_imu": TIMES},
        {"log/t": TIMES, "other/t": TIMES},
        {"recorded": np.datetime64("2024-03-05") + ROWS * np.timedelta64(20, "ms")},
        {"q": np.c_[TIMES, VALUES], "Fs": 50},
    ],
)
def test_a_clock_or_rate_gives_the_times_and_no_value_column(arrays, save):
    motion = kinema.read(save(**{"q": VALUES, **arrays}))
    assert_allclose(motion.times, TIMES)
    assert_array_equal(motion.values, VALUES)


def test_a_start_position_does_not_split_the_motion(save):
    assert_array_equal(kinema.read(save(actions=VALUES, episode_start=[0.5, 7.5])).values, VALUES)


def test_a_measurement_that_is_named_like_a_clock_is_kept(save):
    motion = kinema.read(save(q=VALUES, t_x=TIMES**3, fps=50))
    assert_array_equal(motion.values, np.c_[VALUES, TIMES**3])


@pytest.mark.parametrize("owner", ["data", "data/demo_0/actions"])
def test_hdf5_rate_is_read_from_a_group_or_dataset_and_the_file_is_closed(owner, tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "log.h5", "w") as file:
        file["data/demo_0/actions"] = VALUES
        file[owner].attrs["sampling_rate"] = 50
    assert_allclose(kinema.read(tmp_path / "log.h5").times, TIMES)
    with pytest.raises(kinema.InvalidInput) as retained_error:
        kinema.read(tmp_path / "log.h5", columns="absent")
    h5py.File(tmp_path / "log.h5", "w").close()
    assert "absent" in str(retained_error.value)


def test_markers_are_not_read_as_samples(save, tmp_path):
    markers = VALUES[:, None] + np.random.default_rng(0).normal(size=(25, 3))
    np.save(tmp_path / "markers.npy", markers)
    for path in tmp_path / "markers.npy", save(keypoints=markers, fps=50):
        with pytest.raises(kinema.InvalidInput, match="along its first axis"):
            kinema.read_demonstrations(path)
    similar_motions = VALUES + 1e-4 * np.arange(25)[:, None, None]
    np.save(tmp_path / "motions.npy", similar_motions)
    for path in tmp_path / "motions.npy", save(q=similar_motions, fps=50):
        assert len(kinema.read_demonstrations(path)) == 25


@pytest.mark.parametrize("order", "CF")
def test_missing_and_infinite_values_are_found_in_either_memory_order(order, save):
    values = np.array(np.tile(VALUES, (3, 1)), order=order)
    values[130, 2] = np.nan
    (recording,) = kinema.inspect(save(t=np.arange(180) / 50, q=values))
    assert_array_equal(recording.trajectory.values, values)
    assert recording.missing_values == 1
    values[70, 1] = np.inf
    with pytest.raises(kinema.InvalidInput, match=r"row 70.*q\.1.*infinite"):
        kinema.read(save(t=np.arange(180) / 50, q=values))
