import pytest

from kinema import InvalidInput

torch = pytest.importorskip("torch")

from kinema.torch import CharacteristicDistance, characteristic_distance  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def walks(count, length=6):
    return torch.randn(count, length, 2, dtype=torch.float64).cumsum(1) / length**0.5


def test_one_by_one_generators_give_the_classical_characteristic_function():
    a, b, frequencies = walks(7), walks(5, 9), torch.randn(3, 2, dtype=torch.float64)
    angles = ((x[:, -1] - x[:, 0]) @ frequencies.T for x in (a, b))
    first, second = (torch.exp(1j * angle).mean(0) for angle in angles)
    distance = characteristic_distance(a, b, 1j * frequencies[..., None, None], unbiased=False)
    torch.testing.assert_close(distance, (first - second).abs().square().mean())


def test_the_estimate_is_the_u_statistic_of_the_kernel():
    a, b, frequencies = walks(7), walks(5, 9), torch.randn(3, 2, dtype=torch.float64)

    def average_kernel(first, second):
        ends = [paths[:, -1] - paths[:, 0] for paths in (first, second)]
        kernel = ((ends[0][:, None] - ends[1]) @ frequencies.T).cos().mean(-1)
        return (
            kernel[~torch.eye(len(first), dtype=bool)].mean() if first is second else kernel.mean()
        )

    expected = average_kernel(a, a) + average_kernel(b, b) - 2 * average_kernel(a, b)
    distance = characteristic_distance(a, b, 1j * frequencies[..., None, None])
    torch.testing.assert_close(distance, expected)


def test_equal_distributions_have_a_mean_of_zero():
    loss = CharacteristicDistance(2, channels=4)
    values = torch.stack([loss(walks(3), walks(5)) for _ in range(200)])
    assert values.mean().abs() < 3 * values.std() / 200**0.5


@pytest.mark.parametrize("group", ["u", "so"])
def test_gradients_agree_with_finite_differences(group):
    loss = CharacteristicDistance(2, 3, group, 2, lead_lag=True, dtype=torch.float64)
    inputs = walks(2, 3), walks(3, 3), loss.development.weight.clone()

    def distance(a, b, weight):
        return torch.func.functional_call(loss, {"development.weight": weight}, (a, b))

    assert torch.autograd.gradcheck(distance, [x.requires_grad_() for x in inputs])


def test_padding_is_ignored_and_zero_has_a_gradient():
    a = walks(4).requires_grad_()
    padded = torch.cat([a.detach(), torch.full((4, 3, 2), torch.nan)], 1)
    distance = CharacteristicDistance(2, unbiased=False)(a, padded, lengths_b=[6] * 4)
    distance.backward()
    assert distance < 1e-20
    assert a.grad.abs().max() < 1e-10


def test_descent_finds_an_offset_and_leaves_fixed_generators_alone():
    loss, paths, offset = CharacteristicDistance(2), walks(16), torch.zeros(2, requires_grad=True)
    optimiser = torch.optim.Adam([offset], 0.05)
    for _ in range(80):
        optimiser.zero_grad()
        loss(paths + offset, paths + 0.5).backward()
        optimiser.step()
    assert (offset - 0.5).abs().max() < 0.05
    assert loss.development.weight.grad is None


def test_a_critic_widens_the_distance():
    critic, a, b = CharacteristicDistance(2, trainable=True), walks(32), 2 * walks(32)
    optimiser = torch.optim.Adam(critic.parameters(), 0.05, maximize=True)
    before = critic(a, b).item()
    for _ in range(20):
        optimiser.zero_grad()
        critic(a, b).backward()
        optimiser.step()
    assert critic(a, b) > 1.5 * before


def test_bad_batches_are_named():
    for a, message in ((walks(0), "not empty"), (walks(3)[..., :1], "a has 1 dimensions")):
        with pytest.raises(InvalidInput, match=message):
            CharacteristicDistance(2)(a, walks(3))
    with pytest.raises(InvalidInput, match="unbiased=False"):
        CharacteristicDistance(2)(walks(1), walks(3))
    with pytest.raises(InvalidInput, match="needs the group"):
        CharacteristicDistance(2, group="gl")(walks(3), walks(3))
