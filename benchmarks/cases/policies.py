"""The policy heads, beside mp-pytorch's. Their bases differ, so the results are not compared."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from mp_pytorch.mp import MPFactory

import kinema
import kinema.torch
from cases import Case, Draw
from cases.layers import both_passes, leaf

PEER = "mp-pytorch"
PEER_OPTIONS = {
    "basis_bandwidth_factor": 2,
    "num_basis_outside": 0,
    "alpha": 25,
    "alpha_phase": 3,
    "dt": 0.01,
}
NOISE_STD = 0.1

logging.disable(logging.WARNING)  # mp-pytorch logs a line for each fit.


def make_head_cases(draw: Draw, name: str) -> Iterator[Case]:
    batch, length = draw.size((1, 4), (64, 256)), draw.size((10, 30), (50, 100))
    dimension, n_basis = draw.size((2, 4), (6, 9)), draw.size((4, 8), (8, 12))
    head = getattr(kinema.torch, name)(dimension, n_basis, 1.0)
    peer = MPFactory.init_mp(name.lower(), {"num_basis": n_basis, **PEER_OPTIONS}, dimension, 1.0)
    weights = leaf(draw.random.normal(size=(batch, *head.weight_shape)).astype("f"))
    times, std = torch.linspace(0, 1, length), torch.ones_like(weights)
    position, velocity = torch.randn(2, batch, dimension)
    state, peer_state = {}, {}
    if name == "ProDMP":
        state = {"initial_position": position, "initial_velocity": velocity}
        peer_state = {"init_time": torch.zeros(batch), "init_pos": position, "init_vel": velocity}
    shape = f"{batch} x {length} x {dimension}, {n_basis} bases"

    def update_peer(indices: Any = slice(None), is_random: bool = False) -> Any:
        root = torch.diag_embed(std.flatten(1)) if is_random else None
        peer.update_inputs(times[indices].expand(batch, -1), weights.flatten(1), root, **peer_state)
        return peer

    def compute_peer_likelihood() -> Any:
        mean = update_peer(indices, True).get_traj_pos(flat_shape=True)
        covariance = peer.get_traj_pos_cov() + NOISE_STD**2 * torch.eye(mean.shape[-1])
        gaussian = torch.distributions.MultivariateNormal(mean, covariance, validate_args=False)
        return gaussian.log_prob(motions[:, indices].mT.flatten(1))

    passes = partial(both_passes, shape=shape, leaves=[weights], peer=PEER, is_comparable=False)
    forward = partial(head, weights, times, **state)
    yield from passes(name, ours=forward, theirs=lambda: update_peer().get_traj_pos())
    # The peer's covariance is quadratic in the number of times.
    motions, indices = forward().detach(), slice(1, None, 5)
    arguments = {"mean": weights, "times": times[indices], "std": std, **state}
    ours = partial(head.log_likelihood, motions[:, indices], noise_std=NOISE_STD, **arguments)
    yield from passes(f"{name}.log_likelihood", ours=ours, theirs=compute_peer_likelihood)
    fit_peer = partial(peer.learn_mp_params_from_trajs, times.expand(batch, -1), **peer_state)
    calls: dict[str, Any] = {
        "fit": (partial(head.fit, motions, times, **state), partial(fit_peer, motions)),
        "sample": (
            partial(head.sample, count=4, **arguments),
            lambda: update_peer(indices, True).sample_trajectories(num_smp=4),
        ),
        "compute_std": (
            partial(head.compute_std, **arguments),
            lambda: update_peer(indices, True).get_traj_pos_std(),
        ),
    }
    for method, pair in calls.items():
        ours, theirs = map(torch.no_grad(), pair)
        yield Case(f"{name}.{method}", shape, ours, theirs, PEER, "PyTorch")
    if name == "ProDMP":
        basis = kinema.ProDMPBasis(n_basis, 1.0)
        arrays = [tensor.detach().double().numpy() for tensor in (weights[0], times, position[0])]
        first = {key: value[:1] for key, value in peer_state.items()}
        theirs = partial(peer.get_traj_pos, times[None], weights.detach()[:1].flatten(1), **first)
        ours = partial(basis.compute_motion, *arrays)
        yield Case("ProDMPBasis.compute_motion", f"{length} x {dimension}", ours, theirs, PEER)


def cases(draw: Draw) -> Iterator[Case]:
    for name in "ProDMP", "ProMP":
        yield from make_head_cases(draw, name)
