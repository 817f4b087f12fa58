"""What counts as an array, seen through a Trajectory's values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import kinema
from kinema._arrays import as_array


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    np.ndarray.tolist,
    unaligned,
    lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    lambda array: np.broadcast_to(array, array.shape),
    lambda array: array.astype(object),
]
DTYPES = st.sampled_from(["<f8", ">f8", "f4", "f2", "i8", ">i2", "u1"])


@pytest.mark.parametrize("layout", LAYOUTS)
@given(arrays(DTYPES, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 100)))
def test_any_layout_and_dtype_gives_the_same_values(layout, array):
    values = kinema.Trajectory(None, layout(array)).values
    assert values.dtype == np.float64
    assert values.tolist() == array.tolist()


def test_an_array_that_fits_is_not_copied():
    array = np.ones((3, 2))
    array.flags.writeable = False
    assert as_array(array, np.float64, "array") is array


def test_masked_entries_are_missing_and_the_callers_array_is_left_alone():
    masked = np.ma.array([1.0, 2.0, 3.0], mask=[False, True, False])
    np.testing.assert_array_equal(kinema.Trajectory(None, masked).values[:, 0], [1, np.nan, 3])
    assert masked.data.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.ones(3, complex), "complex128"),
        (np.arange(3).astype("timedelta64[ms]"), "timedelta"),
        (["1", "2"], "holds text"),
        ([[1, 2], [3]], "real numbers"),
        (None, "not None"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (1.0, r"shape \(\)"),
        ([], "empty"),
        ([0, np.inf], "infinite"),
    ],
)
def test_what_is_no_motion_is_refused_with_the_cause(values, cause):
    with pytest.raises(kinema.InvalidInput, match=f"the trajectory.*{cause}"):
        kinema.Trajectory(None, values)


def test_fractions_are_not_rounded_to_integers():
    with pytest.raises(kinema.InvalidInput, match="lengths must be an array of integers"):
        as_array([1.5], np.intp, "lengths")
