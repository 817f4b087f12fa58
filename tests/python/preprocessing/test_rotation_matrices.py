import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinema import InvalidInput, ProMP

TIMES = np.linspace(0, 1, 60)


def make_poses(final_angles):
    """Simulated: a position, then the nine entries of a rotation matrix."""
    rotations = [
        Rotation.from_rotvec(np.outer(angle * TIMES, [0.6, 0, 0.8])) for angle in final_angles
    ]
    return [np.c_[TIMES**2, rotation.as_matrix().reshape(-1, 9)] for rotation in rotations]


def test_matrices_whose_mean_is_not_a_rotation_are_refused():
    poses = make_poses([0.4, 0.8, 1.2, 1.6, 2])
    with pytest.raises(InvalidInput, match=r"1 to .*9 hold a rotation matrix") as error:
        ProMP.fit(poses)
    assert error.value.options == ("plain",)
    for plain in (1, "*"):
        assert np.linalg.det(ProMP.fit(poses, plain=plain).mean(1.0)[1:].reshape(3, 3)) < 0.8


def test_similar_matrices_and_other_columns_are_accepted():
    model = ProMP.fit(make_poses([1, 1.05, 1.1]))
    assert np.linalg.det(model.mean(1.0)[1:].reshape(3, 3)) == pytest.approx(1, abs=0.01)
    assert ProMP.fit(2 * np.array(make_poses([0.4, 0.8, 1.2, 1.6, 2]))).dimension == 10
