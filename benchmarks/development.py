"""Times the development through PyTorch, beside JAX and `torch.linalg.matrix_exp`.

Arguments name the tables to print: sizes, variants, scaling, mapping, frameworks, plain_path. With
none, it prints them all.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

# JAX sizes its thread pool by the cores that it may use, so this comes before it is imported.
ALL_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, {min(ALL_CORES)})

import jax  # noqa: E402
import jax_development  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from plain import paths as baselines  # noqa: E402
from timing import best_time  # noqa: E402

import kinema  # noqa: E402
import kinema.jax  # noqa: E402
import kinema.torch  # noqa: E402

jax.config.update("jax_enable_x64", True)


def seconds(call: Callable[[], object], budget: float = 0.15) -> float:
    """The best of at least two runs, after one to warm up."""
    call()
    return best_time(call, budget, at_least=2)


@dataclass(frozen=True)
class Case:
    """Simulated Brownian paths, and generators of unit scale."""

    size: int = 10
    batch: int = 64
    length: int = 200
    dimension: int = 8
    group: str = "so"
    dtype: str = "float32"
    sequence: bool = False
    path_gradient: bool = False
    ragged: bool = False
    step: float = 0.2

    def __str__(self) -> str:
        return f"{self.size}, {self.batch} x {self.length} x {self.dimension}"

    def arrays(self) -> tuple[Any, Any, Any, Any]:
        """Paths, generators, lengths and the loss's gradient."""
        rng = np.random.default_rng(0)
        steps = rng.normal(size=(self.batch, self.length, self.dimension))
        paths = (steps * self.step / self.dimension**0.5).cumsum(1).astype(self.dtype)
        generators = kinema.random_generators(self.dimension, self.size, self.group)
        scalar = np.result_type(self.dtype, "F" if np.iscomplexobj(generators) else "f")
        lengths = np.full(self.batch, self.length)
        if self.ragged:
            lengths = rng.integers(self.length // 2, self.length + 1, self.batch)
        instants = (self.batch, self.length) if self.sequence else (self.batch,)
        weights = rng.normal(size=(*instants, 1, self.size, self.size))
        return paths, generators.astype(scalar), lengths, weights.astype(scalar)

    def with_torch(self, develop: Callable[..., Any], backward: bool = True) -> Callable[[], Any]:
        paths, generators, lengths, weights = map(torch.from_numpy, self.arrays())
        generators.requires_grad_(backward)
        paths.requires_grad_(self.path_gradient)
        wanted = [generators, paths] if self.path_gradient else [generators]
        settings = (self.group, lengths if self.ragged else None, self.sequence)

        def call() -> Any:
            z = develop(paths, generators, *settings)
            return torch.autograd.grad(z, wanted, weights)[0] if backward else z

        return call

    def kinema_seconds(self, backward: bool = True) -> float:
        return seconds(self.with_torch(kinema.torch.develop, backward))

    def jax_seconds(self, backward: bool = True) -> float:
        paths, generators, lengths, weights = self.arrays()
        mask = (np.arange(1, self.length) < lengths[:, None])[..., None].astype(self.dtype)
        arguments = jax.device_put((paths, generators[0], mask, weights[..., 0, :, :]))
        expected = self.with_torch(kinema.torch.develop, backward)().numpy()

        def time_variant(develop: Callable[..., Any]) -> float:
            def loss(*inputs: Any) -> Any:
                return (develop(*inputs[:3]) * inputs[3]).real.sum()

            def forward(*inputs: Any) -> Any:
                return [develop(*inputs[:3])]

            gradient = jax.grad(loss, (1, 0) if self.path_gradient else (1,))
            compiled = jax.jit(gradient if backward else forward)
            result = np.asarray(compiled(*arguments)[0])
            if backward:
                result = kinema.project_generators(result[None].conj(), self.group)
            error = np.abs(result.reshape(expected.shape) - expected).max() / np.abs(expected).max()
            assert error < 1e-3, f"the results differ by {error}"
            return seconds(lambda: jax.block_until_ready(compiled(*arguments)))

        return min(map(time_variant, jax_development.variants(self.sequence)))


def develop_by_matrix_exp(paths: Any, generators: Any, group: str, *_defaults: object) -> Any:
    return baselines.develop(paths, kinema.torch.plain.project(generators, group))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*heads: str) -> None:
    print()
    row(*heads)
    row(*["---"] * len(heads))


def milliseconds(duration: float) -> str:
    return f"{duration * 1e3:.{2 if duration < 0.01 else 0}f} ms"


def peak_flops() -> float:
    """The best rate of a large float32 matrix product in the three libraries."""
    a = np.ones((1536, 1536), np.float32)
    t, j = torch.from_numpy(a), jax.device_put(a)
    products = (lambda: a @ a, lambda: t @ t, lambda: (j @ j).block_until_ready())
    return 2 * len(a) ** 3 / min(map(seconds, products))


SHAPES = [
    (2, 128, 500, 3),
    (3, 128, 500, 3),
    (6, 50, 300, 5),
    (8, 64, 200, 4),
    (9, 64, 200, 4),
    (10, 64, 200, 8),
    (13, 40, 150, 3),
    (16, 32, 200, 4),
    (20, 32, 182, 4),
    (25, 24, 100, 6),
    (32, 32, 100, 8),
    (43, 16, 60, 4),
    (64, 16, 50, 4),
]


def sizes() -> None:
    peak = peak_flops()
    print(f"\nMeasured peak: {peak / 1e9:.0f} GFLOP/s")
    heads = ("Kinema", "JAX", "ratio", "forward ratio", "`matrix_exp` ratio", "share of peak")
    table("so(m), batch x length x d", *heads)
    for case in (Case(*shape) for shape in SHAPES):
        ours, theirs = case.kinema_seconds(), case.jax_seconds()
        forward = case.jax_seconds(backward=False) / case.kinema_seconds(backward=False)
        plain = seconds(case.with_torch(develop_by_matrix_exp)) / ours
        # The baseline's arithmetic: four products a step, and eight for their gradient.
        share = 12 * 2 * case.size**3 * case.batch * (case.length - 1) / ours / peak
        ratios = (f"{theirs / ours:.1f}x", f"{forward:.1f}x", f"{plain:.0f}x", f"{share:.0%}")
        row(case, milliseconds(ours), milliseconds(theirs), *ratios)


def variants() -> None:
    base = Case()
    groups = ("u", "su", "sp", "se", "hyperbolic", "sl", "gl")
    cases = {group: replace(base, group=group) for group in groups} | {
        "float64": replace(base, dtype="float64"),
        "sequence output": replace(base, sequence=True),
        "path gradient too": replace(base, path_gradient=True),
        "100 dimensions": replace(base, dimension=100),
        "ragged": replace(base, ragged=True),
        "steps of 0.02": replace(base, step=0.02),
        "avx2": base,
    }
    table(f"change from so, {base}", "Kinema", "JAX", "ratio")
    supported = kinema.supported_instruction_sets()
    for name, case in cases.items():
        if name == "avx2" and name not in supported:
            continue
        kinema.set_instruction_set(name if name in supported else supported[-1])
        ours, theirs = case.kinema_seconds(), case.jax_seconds()
        row(name, milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.1f}x")
    kinema.set_instruction_set(supported[-1])


def time_mappings(case: Case) -> dict[str, tuple[float, float]]:
    """For each use of `vmap`, its time and that of the batched call with as many steps."""
    paths, generators, _, weights = map(torch.from_numpy, case.arrays())
    stacked = generators.expand(case.batch, -1, -1, -1).contiguous()
    vmap = torch.func.vmap

    def develop(x: Any, theta: Any) -> Any:
        return kinema.torch.develop(x, theta, case.group)

    gradient = torch.func.grad(lambda theta, x, w: (develop(x, theta) * w).sum())
    calls: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "over paths": (
            lambda: vmap(develop, (0, None))(paths, generators),
            lambda: develop(paths, generators),
        ),
        "over generators": (
            lambda: vmap(develop, (None, 0))(paths[0], stacked[:, None]),
            lambda: develop(paths[0], stacked),
        ),
        "per-sample gradients": (
            lambda: vmap(gradient, (None, 0, 0))(generators, paths, weights),
            lambda: gradient(generators, paths, weights),
        ),
    }
    return {name: (seconds(mapped), seconds(batched)) for name, (mapped, batched) in calls.items()}


def mapping() -> None:
    table("so(m), batch x length x d", "`vmap`", "time", "batched call", "ratio")
    for case in (Case(4, 256, 500, 3), Case(8, 256, 200, 4), Case(16, 64, 200, 4)):
        for name, (mapped, batched) in time_mappings(case).items():
            row(case, name, milliseconds(mapped), milliseconds(batched), f"{mapped / batched:.2f}")


def time_frameworks(name: str, arrays: list[Any], *settings: Any) -> list[tuple[float, float]]:
    """The times in JAX and in PyTorch of the forward pass, and of both passes."""
    leaves = [torch.from_numpy(x).requires_grad_() for x in arrays]
    inputs = jax.device_put(arrays)

    def run_torch() -> Any:
        return getattr(kinema.torch, name)(*leaves, *settings)

    def run_jax(*values: Any) -> Any:
        return getattr(kinema.jax, name)(*values, *settings)

    weights = torch.randn_like(run_torch())
    cotangent = jax.device_put(weights.numpy())
    forward = jax.jit(run_jax)

    @jax.jit
    def both(w: Any, *values: Any) -> Any:
        result, pull_back = jax.vjp(run_jax, *values)
        return result, pull_back(w)

    return [
        (seconds(lambda: jax.block_until_ready(forward(*inputs))), seconds(run_torch)),
        (
            seconds(lambda: jax.block_until_ready(both(cotangent, *inputs))),
            seconds(lambda: torch.autograd.grad(run_torch(), leaves, weights)),
        ),
    ]


def frameworks() -> None:
    table("call, 256 x 500 x 4", "pass", "`kinema.jax`", "`kinema.torch`", "ratio")
    small, large = (list(Case(size, 256, 500, 4).arrays()[:2]) for size in (4, 16))
    cases = {
        "develop, so(4)": time_frameworks("develop", small, "so"),
        "develop, so(4), sequence": time_frameworks("develop", small, "so", None, True),
        "develop, so(16)": time_frameworks("develop", large, "so"),
        "signature, depth 5": time_frameworks("signature", small[:1], 5),
        "log_signature, depth 5": time_frameworks("log_signature", small[:1], 5),
    }
    for name, times in cases.items():
        for passes, (ours, theirs) in zip(("forward", "both"), times, strict=True):
            row(name, passes, milliseconds(ours), milliseconds(theirs), f"{ours / theirs:.2f}")


def plain_path() -> None:
    table("so(m), batch x length x d", "plain path", "`matrix_exp`", "ratio", "forward ratio")
    functions = kinema.torch.plain.develop, develop_by_matrix_exp
    for case in (Case(*shape) for shape in SHAPES if shape[0] in (2, 3, 6, 8, 16, 32)):
        ours, theirs = (seconds(case.with_torch(develop)) for develop in functions)
        forward = [seconds(case.with_torch(develop, backward=False)) for develop in functions]
        ratios = f"{theirs / ours:.1f}x", f"{forward[1] / forward[0]:.1f}x"
        row(case, milliseconds(ours), milliseconds(theirs), *ratios)


def scaling() -> None:
    os.sched_setaffinity(0, ALL_CORES)
    table("so(m), batch x length x d", "a step of one path of a million, to batched", "two threads")
    for case in (Case(*shape) for shape in SHAPES if shape[0] in (3, 10, 16)):
        one = case.kinema_seconds()
        long = replace(case, batch=1, length=1_000_001).kinema_seconds() / 1e6
        use_threads(2)
        two = case.kinema_seconds()
        use_threads(1)
        row(case, f"{long / one * case.batch * (case.length - 1):.2f}", f"{one / two:.2f}x")

    paths, generators, _, _ = Case(3, 1, 10, 2).arrays()
    tiny = seconds(lambda: [kinema.develop(paths, generators, "so") for _ in range(1000)])
    print(f"\nOne path of 10 samples in so(3), from NumPy: {tiny * 1e3:.1f} µs")


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    kinema.set_num_threads(count)


if __name__ == "__main__":
    use_threads(1)
    tables = {
        section.__name__: section
        for section in (sizes, variants, mapping, frameworks, plain_path, scaling)
    }
    for name in sys.argv[1:] or tables:
        tables[name]()
