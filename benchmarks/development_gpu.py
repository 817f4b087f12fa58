"""Times forward plus backward on a GPU, beside `torch.linalg.matrix_exp` and JAX."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import best_time

import kinema

SIZES, SHAPES, DIMENSION = (4, 8, 16, 32), ((256, 1000), (32, 200)), 4


def arrays(size: int, batch: int, length: int) -> tuple[Any, Any, Any]:
    """Simulated Brownian paths with steps of 0.2, generators, and the loss's gradient."""
    rng = np.random.default_rng(0)
    paths = rng.normal(0, 0.2 / DIMENSION**0.5, (batch, length, DIMENSION)).cumsum(1)
    weights = rng.normal(size=(batch, 1, size, size))
    generators = kinema.random_generators(DIMENSION, size)
    return paths.astype("f"), generators.astype("f"), weights.astype("f")


def seconds(call: Callable[[], object]) -> float:
    """The best of five runs after one to warm up. `call` must wait for the device."""
    call()
    return best_time(call, budget=0, at_least=5)


def with_torch(native: bool, *case: int) -> tuple[float, int]:
    import torch
    from plain import paths as baselines

    from kinema.torch import develop, use_cuda_kernels

    use_cuda_kernels()
    paths, generators, weights = (torch.from_numpy(x).cuda() for x in arrays(*case))
    generators.requires_grad_()

    def call() -> None:
        states = (
            develop(paths, generators, "so") if native else baselines.develop(paths, generators)
        )
        torch.autograd.grad(states, generators, weights)
        torch.cuda.synchronize()

    torch.cuda.reset_peak_memory_stats()
    return seconds(call), torch.cuda.max_memory_allocated()


def with_jax(*case: int) -> tuple[float, int]:
    """The fastest of two scans and an associative scan, in full float32."""
    import jax
    import jax_development

    jax.config.update("jax_default_matmul_precision", "highest")
    paths, generators, weights = jax.device_put(arrays(*case))

    def measure(develop: Callable[..., Any]) -> tuple[float, int]:
        def loss(theta: Any, x: Any, w: Any) -> Any:
            return (develop(x, theta[0], 1.0) * w[:, 0]).sum()

        compiled = jax.jit(jax.grad(loss)).lower(generators, paths, weights).compile()
        memory: Any = compiled.memory_analysis()
        duration = seconds(lambda: compiled(generators, paths, weights).block_until_ready())
        return duration, memory.temp_size_in_bytes + memory.argument_size_in_bytes

    return min(map(measure, [*jax_development.variants(False), jax_development.associative]))


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    subprocess.run(["nvidia-smi", "--list-gpus"], stdout=sys.stdout, check=True)
    print("| so(m), batch x length | Kinema | `matrix_exp` | JAX |\n|---|---|---|---|")
    for case in ((size, *shape) for shape in SHAPES for size in SIZES):
        results = with_torch(True, *case), with_torch(False, *case), with_jax(*case)
        cells = (
            f"{t * 1e3:.2f} ms ({t / results[0][0]:.1f}x), {b / 1e6:.0f} MB" for t, b in results
        )
        print(f"| {case[0]}, {case[1]} x {case[2]} |", " | ".join(cells), "|", flush=True)
