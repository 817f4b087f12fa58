"""The PyTorch side of the GPU's kernels: on a GPU where there is one, and else on a stand-in."""

import ctypes

import numpy as np
import pytest

import kinema
from kinema import _kinema

torch = pytest.importorskip("torch")
from kinema.torch import Development, LinearCDE, cuda, develop, use_cuda_kernels  # noqa: E402

BUILT = hasattr(_kinema, "DeviceDevelopment")
needs_gpu = pytest.mark.usefixtures("gpu_kernels")
LENGTHS = torch.tensor([6, 1, 4], dtype=torch.int32)


@pytest.fixture
def gpu_kernels():
    if not (BUILT and torch.cuda.is_available()):
        pytest.skip("needs a GPU and its kernels")
    use_cuda_kernels()
    yield
    use_cuda_kernels(False)


def inputs(group, size, dtype=torch.float64):
    """Strided, and for a complex group a lazy conjugate."""
    torch.manual_seed(0)
    paths = 0.3 * torch.randn(2, 6, 3, dtype=dtype).permute(2, 1, 0)
    scalar = dtype.to_complex() if group == "su" else dtype
    return paths, (torch.randn(2, 2, size, size, dtype=scalar) / size).mH


def on(device, paths, generators, *settings):
    leaves = [x.detach().to(device).requires_grad_() for x in (paths, generators)]
    z = develop(*leaves, *settings)
    return [x.cpu() for x in (z, *torch.autograd.grad(z, leaves, z.detach().cos()))]


class HostStandIn:
    """Takes addresses as the kernels do, and computes with the CPU's."""

    def __init__(self, group, channels, d, m, is_complex, single, batch, length, sequence, *rest):
        real = np.dtype("f" if single else "d")
        self.scalar = np.result_type(real, "F") if is_complex else real
        self.shape = (batch, *[length] * sequence, channels, m, m)
        self.paths = self.at(rest[0], (batch, length, d), real)
        self.generators = self.at(rest[1], (channels, d, m, m), self.scalar)
        self.settings = group, self.at(rest[2], batch, np.dtype(np.int64)), sequence

    @staticmethod
    def at(address, shape, dtype):
        memory = (ctypes.c_char * (np.prod(shape) * dtype.itemsize)).from_address(address)
        return np.frombuffer(memory, dtype).reshape(shape)

    def workspace_bytes(self, backward):
        return 16

    def forward(self, result, workspace):
        z = kinema.develop(self.paths, self.generators, *self.settings)
        self.at(result, self.shape, self.scalar)[...] = z

    def backward(self, result, cotangent, *targets):
        given = (self.at(address, self.shape, self.scalar) for address in (result, cotangent))
        gradients = kinema.develop_backward(self.paths, self.generators, *given, *self.settings)
        for address, gradient in zip(targets, gradients, strict=False):
            self.at(address, gradient.shape, gradient.dtype)[...] = gradient


@pytest.mark.parametrize(("group", "sequence"), [("so", False), ("su", True)])
def test_tensors_reach_the_kernels_dense_and_in_order(group, sequence, monkeypatch):
    monkeypatch.setattr(_kinema, "DeviceDevelopment", HostStandIn, raising=False)
    monkeypatch.setattr(cuda, "_get_stream", lambda device: (0, 0))
    arguments = (*inputs(group, 4), LENGTHS, group, sequence, False)
    expected = on("cpu", *arguments[:2], group, LENGTHS, sequence)
    z = cuda.develop_forward(torch.empty_like(expected[0]).detach(), *arguments)
    gradients = cuda.develop_backward([True, True], z, z.cos(), *arguments)
    torch.testing.assert_close([z, *gradients], expected)


class ScanStandIn:
    """As `HostStandIn`, for the scan in float64."""

    def __init__(self, batch, length, channels, m, single, *addresses):
        self.shape = (batch, length, channels, m)
        self.shapes = (*self.shape, m), self.shape, (batch, channels, m)
        lengths = HostStandIn.at(addresses[3], batch, np.dtype(np.int64))
        self.arguments = (*self.read(addresses, self.shapes), lengths)

    @staticmethod
    def read(addresses, shapes):
        return [
            HostStandIn.at(*pair, np.dtype("d")) for pair in zip(addresses, shapes, strict=False)
        ]

    def workspace_bytes(self):
        return 16

    def forward(self, *addresses):
        self.read(addresses, [self.shape])[0][...] = kinema.scan_exponentials(*self.arguments)

    def backward(self, *addresses):
        states, cotangents, *targets = self.read(addresses, [self.shape, self.shape, *self.shapes])
        gradients = _kinema.scan_exponentials_backward(
            [True] * 3, states, cotangents, *self.arguments
        )
        for target, gradient in zip(targets, gradients, strict=True):
            target[...] = gradient


def test_the_scan_reaches_the_kernels_dense_and_in_order(monkeypatch):
    monkeypatch.setattr(_kinema, "DeviceScan", ScanStandIn, raising=False)
    monkeypatch.setattr(cuda, "_get_stream", lambda device: (0, 0))
    torch.manual_seed(0)
    shapes = (3, 6, 2, 4, 4), (3, 6, 4, 2), (3, 4, 2)
    leaves = [torch.randn(x, dtype=torch.float64).mT.requires_grad_() for x in shapes]
    expected = kinema.torch.scan_exponentials(*leaves, LENGTHS)
    states = cuda.scan_forward(*leaves, LENGTHS)
    gradients = cuda.scan_backward([True] * 3, states, states.cos(), *leaves, LENGTHS)
    torch.testing.assert_close(states, expected)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected, leaves, states.cos()))


@needs_gpu
@pytest.mark.parametrize(("group", "size"), [("so", 2), ("so", 4), ("gl", 7), ("se", 16)])
def test_linear_cde_on_the_gpu_agrees_with_the_cpu(group, size):
    torch.manual_seed(0)
    layer = LinearCDE(2, 5 * size, size, group, dtype=torch.float64)
    results = []
    for device in "cpu", "cuda":
        states = layer.to(device)(inputs("so", 2)[0].to(device), LENGTHS)
        gradients = torch.autograd.grad(states.sin().sum(), list(layer.parameters()))
        results.append([x.cpu() for x in (states, *gradients)])
    torch.testing.assert_close(*results)


@pytest.mark.skipif(BUILT, reason="this build has the kernels")
def test_a_build_without_kernels_says_how_to_get_them():
    with pytest.raises(kinema.Error, match="KINEMA_CUDA=ON"):
        use_cuda_kernels()


@pytest.mark.skipif(not BUILT, reason="needs a build with -DKINEMA_CUDA=ON")
def test_a_failed_cuda_call_is_an_error():
    no_such_device = 10_000
    call = _kinema.DeviceDevelopment(
        "so", 1, 2, 3, False, True, 1, 5, False, 0, 0, 0, no_such_device, 0, False, False
    )
    with pytest.raises(kinema.Error, match="CUDA failed to"):
        call.forward(0, 0)


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("size", [3, 4, 8, 16, 32, 70])
@pytest.mark.parametrize(("group", "sequence"), [("so", False), ("su", True), ("gl", True)])
def test_the_gpu_agrees_with_the_cpu_on_a_side_stream(group, sequence, size, dtype):
    arguments = (*inputs(group, size, dtype), group, LENGTHS, sequence)
    with torch.cuda.stream(torch.cuda.Stream()):
        actual = on("cuda", *arguments)
    tolerance = 1e3 * torch.finfo(dtype).eps
    torch.testing.assert_close(actual, on("cpu", *arguments), rtol=tolerance, atol=10 * tolerance)


@needs_gpu
@pytest.mark.parametrize(
    ("group", "size", "batch", "length", "dimension"),
    [("so", 3, 300, 500, 2), ("so", 7, 70, 900, 11), ("se", 4, 5, 3000, 3), ("u", 12, 9, 300, 40)],
)
def test_many_long_ragged_paths_agree_with_the_cpu(group, size, batch, length, dimension):
    torch.manual_seed(0)
    paths = (0.05 * torch.randn(batch, length, dimension, dtype=torch.float64)).cumsum(1)
    generators = Development(dimension, size, group, 3, dtype=torch.float64).generators
    arguments = paths, generators, group, torch.randint(1, length + 1, (batch,))
    torch.testing.assert_close(on("cuda", *arguments), on("cpu", *arguments))


@needs_gpu
def test_an_empty_batch_has_a_gradient_of_zero():
    z, _, gradient = on("cuda", torch.zeros(0, 5, 2), torch.ones(1, 2, 6, 6), "so")
    assert z.shape == (0, 1, 6, 6)
    assert not gradient.any()


@needs_gpu
@pytest.mark.parametrize("way", ["graph", "compile", "func"])
def test_the_layer_can_be_captured_and_transformed(way):
    torch.manual_seed(0)
    layer = Development(3, 8, device="cuda")
    first, paths = 0.1 * torch.randn(2, 5, 40, 3, device="cuda")

    def loss(weight):
        return develop(paths, weight, "so").sin().sum()

    if way == "func":
        actual = torch.func.grad(loss)(layer.weight)
    else:
        graph = way == "graph"
        faster = (
            torch.cuda.make_graphed_callables(layer, (first,))
            if graph
            else torch.compile(layer, backend="aot_eager", fullgraph=True)
        )
        (actual,) = torch.autograd.grad(faster(paths).sin().sum(), layer.weight)
    torch.testing.assert_close(actual, *torch.autograd.grad(loss(layer.weight), layer.weight))
