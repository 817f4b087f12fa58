"""The layers with PyTorch's module utilities, and with arguments of uncommon types."""

from functools import partial

import numpy as np
import pytest

import kinema

torch = pytest.importorskip("torch")
from torch.nn.utils import parametrizations, prune  # noqa: E402

from kinema.torch import Development, LinearCDE, develop, plain  # noqa: E402

LAYER_FACTORIES = [
    partial(Development, 3, 4),
    partial(Development, 3, 4, "su"),
    partial(LinearCDE, 3, 8),
    partial(LinearCDE, 3, 8, window=5),
]


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("make_layer", LAYER_FACTORIES)
def test_assigned_generators_pass_through_a_parametrization(make_layer):
    layer, expected = parametrizations.weight_norm(make_layer()), make_layer().generators
    parameter_ids = [id(parameter) for parameter in layer.parameters()]
    layer.generators = expected
    torch.testing.assert_close(layer.generators, expected)
    assert [id(parameter) for parameter in layer.parameters()] == parameter_ids


@pytest.mark.parametrize("make_layer", LAYER_FACTORIES)
def test_a_pruned_layer_refuses_assigned_generators(make_layer):
    layer = prune.identity(make_layer(), "weight")
    with pytest.raises(kinema.InvalidInput, match="before adding the hook"):
        layer.generators = make_layer().generators


@pytest.mark.parametrize("make_layer", LAYER_FACTORIES)
def test_a_state_dict_on_the_meta_device_loads(make_layer):
    state = {name: value.to("meta") for name, value in make_layer().state_dict().items()}
    layer = make_layer()
    layer.load_state_dict(state, assign=True)
    assert layer.weight.is_meta


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint32, np.uint64])
def test_lengths_may_have_any_integer_type_and_strides(dtype):
    inputs, lengths = 0.1 * torch.randn(3, 300, 3), np.array([1, 5, 120], dtype)[::-1]
    functions = [make_layer() for make_layer in LAYER_FACTORIES]
    for function in [*functions, partial(plain.signature, depth=2)]:
        expected = function(inputs, lengths=[120, 5, 1])
        assert torch.equal(function(inputs, lengths=lengths), expected)
        assert torch.equal(function(inputs, lengths=torch.tensor(lengths.copy())), expected)


@pytest.mark.parametrize(("bias", "coordinate_count"), [(np.True_, 4), (2, 4), (None, 3)])
def test_bias_is_converted_to_bool(bias, coordinate_count):
    layer = LinearCDE(3, 8, bias=bias)
    assert layer.weight.shape[1] == coordinate_count
    assert layer(torch.randn(5, 3)).shape == (5, 8)


def test_a_group_that_is_not_a_string_is_refused():
    with pytest.raises(kinema.InvalidInput, match="group must be one of"):
        LinearCDE(3, 8, group=3)


@pytest.mark.parametrize("group", ["so", "se", "hyperbolic", "sl"])
@pytest.mark.parametrize("make_layer", [partial(LinearCDE, 3, 8, 1), partial(Development, 3, 1)])
def test_a_trivial_algebra_is_refused(make_layer, group):
    with pytest.raises(kinema.InvalidInput, match="every generator is 0"):
        make_layer(group)
    assert make_layer("gl").generators.any()


def test_a_block_size_of_1_defaults_to_a_diagonal_model():
    layer = LinearCDE(3, 8, block_size=1)
    states = layer(torch.randn(4, 500, 3))
    states.square().sum().backward()
    assert layer.group == "gl" and layer.weight.grad.all()
    assert 0.3 < states.square().mean().sqrt() < 2


@pytest.mark.parametrize("shape", [(2, 4, 3, 3), (3, 3, 3), (2, 3, 3, 4)])
def test_the_log_ode_method_reports_the_given_generator_shape(shape):
    with pytest.raises(kinema.InvalidInput, match=r"\(channels, 3, m, m\)") as error:
        develop(torch.randn(9, 3), torch.randn(shape), "so", window=3)
    assert str(shape) in str(error.value)
