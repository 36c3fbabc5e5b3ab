"""Bridge sampling from Markov chains that someone else has run."""

from collections.abc import Callable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.bridge.annealing import MOST_STEPS, WANTED_OVERLAP, AnnealingPath
from bayespp._numerics.bridge.estimator import Bridge, solve_bridge
from bayespp._numerics.kernels.mutation import MutationKernel
from bayespp._numerics.kernels.state import ChainState
from bayespp._numerics.proposals.adaptation import fit_proposal
from bayespp._numerics.target import Particles, Target, as_particles, dequantise

_JACKKNIFE_BLOCKS = 16
_FITTED_PER_DIMENSION = 30
_FEWEST_FITTED = 500
_USUALLY_ENOUGH = 2000
_TUNING_MOVES = 4


def _variance_of_mean(terms: Array, mcmc_ess: Callable[[Array], float]) -> float:
    """The larger of what the autocorrelation and a block jackknife give."""
    flat = terms.ravel()
    blocks = np.array([block.mean() for block in np.array_split(flat, _JACKKNIFE_BLOCKS)])
    by_autocorrelation = np.nan_to_num(flat.var() / mcmc_ess(terms))
    return float(max(by_autocorrelation, blocks.var(ddof=1) / len(blocks)))


def _fit_path(
    target: Target, x: Array, kernel: MutationKernel, rng: np.random.Generator
) -> AnnealingPath:
    count = x.shape[1]
    every = max(1, count // max(_FEWEST_FITTED, _FITTED_PER_DIMENSION * target.dimension))
    sample = dequantise(target, x[:, ::every], rng)
    unused = np.zeros(sample.shape[1])
    transform, mixture, _ = fit_proposal(
        target,
        Particles(sample, unused, unused),
        np.ones(len(unused)),
        1.0,
        iterations=1,
        patience=0,
        independent=min(len(unused), count / 2),
    )
    return AnnealingPath(transform, mixture, kernel)


def _shared_noise(paths: list[AnnealingPath], draws: Particles) -> float:
    """The correlation between the errors of the two halves, given the first half's draws.

    Each half's sampling error enters twice, through its own terms and through the other's
    proposal. That matters as far as the proposals' misfit is noise, on which they differ.
    """
    elsewhere = paths[1].transform.forward(paths[0].transform.inverse(draws))
    ratios = [
        x.log_target - path.mixture.log_density(x.points)
        for path, x in zip(paths, (draws, elsewhere), strict=True)
    ]
    own, other = (np.nan_to_num(np.tanh((r - np.nanmedian(r)) / 2)) for r in ratios)
    return float(np.clip(np.var(own - other) / (2 * np.var(own) + 1e-300), 0, 1))


def bridge_from_chains(
    target: Target,
    chains: Array,
    rng: np.random.Generator,
    *,
    tolerance: float,
    evaluations: float,
    mcmc_ess: Callable[[Array], float],
    log_target: Array | None = None,
) -> Bridge:
    """Cross-fitting: fit a proposal on half of the chains, bridge on the others, and swap.

    `chains` has the shape (dimension, chains, draws), and `mcmc_ess` takes the last two. Where
    the target is a noisy estimate, `log_target` must give the estimates that go with the draws.
    """
    dimension, count, length = chains.shape
    if log_target is not None:  # it travels as one more row
        chains = np.concatenate([chains, log_target[None]])
    if count == 1:
        count, length = 2, length // 2
        chains = chains[..., : 2 * length].reshape(-1, count, length)
    halves, kernel = np.split(chains, [count // 2], axis=1), MutationKernel()
    paths = [
        _fit_path(target, x[:dimension].reshape(dimension, -1), kernel, rng)
        for x in reversed(halves)
    ]

    def held_out(every: int) -> list[Particles]:
        points = (x[..., ::every].reshape(len(x), -1) for x in halves)
        return [
            s.transform.forward(as_particles(target, x[:dimension], rng, *x[dimension:]))
            for s, x in zip(paths, points, strict=True)
        ]

    def solve(draws: list[Particles], steps: int) -> Bridge:
        sides = list(zip(paths, draws, strict=True))
        from_proposal = [path.from_proposal(rng, own.size, steps) for path, own in sides]
        from_density = [path.from_density(rng, own, steps) for path, own in sides]
        shared = 0 if steps else _shared_noise(paths, draws[0])

        def variance(terms: Array) -> float:
            total = _variance_of_mean(terms, mcmc_ess)
            from_proposal_alone = terms.var() / terms.size / 2
            return total + shared * max(total - from_proposal_alone, 0)

        return solve_bridge(
            np.concatenate(from_proposal).reshape(count, -1),
            np.concatenate(from_density).reshape(count, -1),
            variance,
        )

    every = max(1, count * length // _USUALLY_ENOUGH)
    bridge = solve(draws := held_out(every), 0)
    if bridge.mcse > tolerance and every > 1:
        bridge = solve(draws := held_out(1), 0)
    # The draws are fixed, so only annealing between them and the proposal can reduce the error now.
    steps = 0
    while steps < MOST_STEPS and (bridge.mcse > 2 * tolerance or bridge.overlap < WANTED_OVERLAP):
        if not steps:
            state = ChainState(paths[0].transform, draws[0], paths[0].mixture)
            for _ in range(_TUNING_MOVES):
                kernel.move(state, rng, 1.0, adapt=True)
        steps = max(4, 4 * steps)
        evaluations -= 2 * steps * count * length * kernel.cost(paths[0])
        if evaluations < 0:
            break
        bridge = solve(draws, steps)
    return bridge
