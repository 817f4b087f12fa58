"""Times kinema.torch.ProDMP beside mp-pytorch's, on one thread and in float32.

Needs `pip install torch mp-pytorch`. The two have different Gaussians, so their values differ.
"""

import logging
from collections.abc import Iterator
from typing import Any

import torch
from mp_pytorch.mp import MPFactory
from timing import Call, shown, side_by_side
from torch import Tensor

import kinema.torch

BATCH_SIZE, DIMENSION, N_BASIS, LENGTH, DURATION = 256, 7, 10, 100, 2.0
NOISE_STD = 0.1

HEAD = kinema.torch.ProDMP(DIMENSION, N_BASIS, DURATION)
PEER_OPTIONS = {
    "num_basis": N_BASIS,
    "basis_bandwidth_factor": 2,
    "num_basis_outside": 0,
    "alpha": 25,
    "alpha_phase": 3,
    "dt": 0.01,
    "weights_scale": 1.0,
    "goal_scale": 1.0,
}
PEER = MPFactory.init_mp("prodmp", PEER_OPTIONS, num_dof=DIMENSION, tau=DURATION)
WEIGHTS = torch.randn(BATCH_SIZE, *HEAD.weight_shape, requires_grad=True)
STD = torch.rand_like(WEIGHTS).add(0.5).requires_grad_()
ROOT = (torch.diag_embed(STD.detach().flatten(1)) + 0.01).tril().requires_grad_()
POSITION, VELOCITY = torch.randn(2, BATCH_SIZE, DIMENSION)
PEER_STATE = {"init_time": torch.zeros(BATCH_SIZE), "init_pos": POSITION, "init_vel": VELOCITY}


def make_motion_calls(times: Tensor) -> tuple[Call, Call]:
    gradient = torch.randn(BATCH_SIZE, LENGTH, DIMENSION)

    def run_peer() -> Any:
        PEER.update_inputs(times.expand(BATCH_SIZE, -1), WEIGHTS.flatten(1), **PEER_STATE)
        return torch.autograd.grad(PEER.get_traj_pos(), WEIGHTS, gradient)

    return (
        lambda: torch.autograd.grad(HEAD(WEIGHTS, times, POSITION, VELOCITY), WEIGHTS, gradient),
        run_peer,
    )


def make_fit_calls(times: Tensor) -> tuple[Call, Call]:
    motions = HEAD(WEIGHTS.detach(), times, POSITION, VELOCITY)
    return (
        lambda: HEAD.fit(motions, times, POSITION, VELOCITY),
        lambda: PEER.learn_mp_params_from_trajs(
            times.expand(BATCH_SIZE, -1), motions, **PEER_STATE
        ),
    )


def make_likelihood_calls(times: Tensor, is_diagonal: bool) -> tuple[Call, Call]:
    """mp-pytorch has no likelihood, so its mean and covariance go to PyTorch's Gaussian."""
    motions = HEAD(WEIGHTS.detach(), times, POSITION, VELOCITY)
    inputs = (WEIGHTS, STD if is_diagonal else ROOT)
    spread: dict[str, Any] = {"std": STD} if is_diagonal else {"scale_tril": ROOT}

    def run_head() -> Any:
        arguments = (motions, WEIGHTS, times, POSITION, VELOCITY)
        density = HEAD.log_likelihood(*arguments, noise_std=NOISE_STD, **spread)
        return torch.autograd.grad(density.sum(), inputs)

    def run_peer() -> Any:
        root = torch.diag_embed(STD.flatten(1)) if is_diagonal else ROOT
        PEER.update_inputs(times.expand(BATCH_SIZE, -1), WEIGHTS.flatten(1), root, **PEER_STATE)
        mean = PEER.get_traj_pos(flat_shape=True)
        covariance = PEER.get_traj_pos_cov() + NOISE_STD**2 * torch.eye(mean.shape[-1])
        gaussian = torch.distributions.MultivariateNormal(mean, covariance, validate_args=False)
        return torch.autograd.grad(gaussian.log_prob(motions.mT.flatten(1)).sum(), inputs)

    return run_head, run_peer


def list_cases() -> Iterator[tuple[str, tuple[Call, Call]]]:
    shared = torch.linspace(0, DURATION, LENGTH)
    separate = shared * (1 - 0.1 * torch.rand(BATCH_SIZE, 1))
    for label, times in (("shared times", shared), ("times for each element", separate)):
        yield f"forward and backward, {label}", make_motion_calls(times)
        yield f"fit, {label}", make_fit_calls(times)
    for label, times in (("2 times", shared[[30, 70]]), (f"{LENGTH} times", shared)):
        for kind in ("diagonal", "full"):
            calls = make_likelihood_calls(times, kind == "diagonal")
            yield f"likelihood and its gradient, {kind}, {label}", calls


if __name__ == "__main__":
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)  # mp-pytorch logs a line for each fit.
    print("| operation | Kinema | mp-pytorch | ratio |\n|---|---|---|---|")
    for name, pair in list_cases():
        ours, theirs = side_by_side(*pair, budget=0.3)
        print(f"| {name} | {shown(ours)} | {shown(theirs)} | {theirs / ours:.1f} |", flush=True)
