import numpy as np
import pytest
from scipy.optimize import minimize

import kinema
from kinema import ProMP, condition_in_task_space

T = np.linspace(0, 1, 80)
LINKS = np.array([0.4, 0.3, 0.2])


def hand(joints):
    angles = np.cumsum(joints)
    return np.array([LINKS @ np.cos(angles), LINKS @ np.sin(angles)])


def jacobian(joints):
    angles = np.cumsum(joints)
    return np.array([-LINKS * np.sin(angles), LINKS * np.cos(angles)]) @ np.tri(3)


@pytest.fixture(scope="module")
def model():
    rng, rise = np.random.default_rng(0), T**2 * (3 - 2 * T)
    return ProMP.fit(
        [
            rng.normal([0.1, 0.5, 0.4], 0.05) + np.outer(rise, rng.normal([0.8, 0.4, -0.2], 0.2))
            for _ in range(7)
        ]
    )


def smooth_covariance(model, time):
    return model.covariance(time) - np.diag(model.position_noise)


@pytest.mark.parametrize("target", [[0.1, 0.7], [0.5, 0.3], [-0.4, 0.2]])
@pytest.mark.parametrize("variance", [0, 1e-3])
def test_finds_the_most_probable_posture_and_its_covariance(model, target, variance):
    moved = condition_in_task_space(model, [(1, target, variance)], hand, jacobian)
    mean, prior = model.mean(1), smooth_covariance(model, 1)

    def miss(q):
        return hand(q) - target

    def cost(q):
        own = (q - mean) @ np.linalg.solve(prior, q - mean)
        return own + (miss(q) @ miss(q) / variance if variance else 0)

    exactly = [] if variance else [{"type": "eq", "fun": miss}]
    best = minimize(cost, mean, method="SLSQP", constraints=exactly, tol=1e-12).x
    np.testing.assert_allclose(moved.mean(1), best, atol=1e-4)
    if not variance:
        np.testing.assert_allclose(hand(moved.mean(1)), target, atol=1e-9)

    j = jacobian(moved.mean(1))
    gain = prior @ j.T @ np.linalg.inv(j @ prior @ j.T + variance * np.eye(2))
    np.testing.assert_allclose(smooth_covariance(moved, 1), prior - gain @ j @ prior, atol=1e-10)


def test_meets_several_targets_and_keeps_earlier_via_points(model):
    started = model.condition(0, position=[0, 0.4, 0.5], velocity=[0, 0, 0])
    points = [(0.5, [None, 0.75]), (1, [0.1, 0.7])]
    moved = condition_in_task_space(started, points, hand, jacobian)
    assert hand(moved.mean(0.5))[1] == pytest.approx(0.75, abs=1e-9)
    np.testing.assert_allclose(hand(moved.mean(1)), [0.1, 0.7], atol=1e-9)
    np.testing.assert_allclose(moved.mean(0), [0, 0.4, 0.5], atol=1e-9)


def test_takes_a_task_value_that_the_joints_cannot_change(model):
    in_space = (lambda q: [*1e3 * hand(q), 5], lambda q: np.r_[1e3 * jacobian(q), [[0, 0, 0]]])
    moved = condition_in_task_space(model, [(1, [100, 700, 5])], *in_space)
    np.testing.assert_allclose(hand(moved.mean(1)), [0.1, 0.7], atol=1e-9)
    with pytest.raises(kinema.InvalidInput, match="missed by 1 in value 2"):
        condition_in_task_space(model, [(1, [100, 700, 6])], *in_space)


@pytest.mark.parametrize(
    ("point", "slopes", "words"),
    [
        ((1, [0, 1.5]), jacobian, "at 1 s is missed by .* out of reach"),
        ((1, [0.1, 0.7]), lambda q: -jacobian(q), "Jacobian does not match"),
        ((1, [0.1, 0.7]), lambda q: jacobian(q).T, "must be 2 x 3"),
        ((1, [0.1, 0.7, 0]), jacobian, "3 values, but the kinematics give 2"),
        ((2, [0.1, 0.7]), jacobian, "outside the motion"),
    ],
)
def test_names_what_cannot_be_done(model, point, slopes, words):
    with pytest.raises(kinema.InvalidInput, match=words):
        condition_in_task_space(model, [point], hand, slopes)
