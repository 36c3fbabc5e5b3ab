"""Draws as ArviZ data: writing them, reading them, and checking that they belong to a model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from arviz_base import from_dict

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.checks import refuse_sample_dims
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._numerics.stationarity import stationarity_score
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.priors import drawable_parameters

_FOREIGN = "These draws do not belong to this model"
_OTHER_DENSITY = (
    "the log density stored with them is not this model's. Its priors, likelihood, inputs or "
    "transforms differ from those that were fitted."
)
_COMPARED_DRAWS, _PROBES = 200, 12
_FOREIGN_Z = 8.0


def _fit(graph: ModelGraph, dims: list[str], shape: tuple[int, ...] | None) -> bool:
    pairs = zip(dims, shape or (), strict=False)
    return all(len(graph.coords[dim]) == length for dim, length in pairs if dim in graph.coords)


def to_idata(graph: ModelGraph, draws: Mapping[str, Array], chains: int) -> Any:
    """`draws` have their points last, one chain after another."""
    refuse_sample_dims(draws)
    posterior = {
        name: np.moveaxis(values, -1, 0).reshape(chains, -1, *values.shape[:-1])
        for name, values in draws.items()
    }
    observed = zip(graph.observed, graph.observations.arrays, strict=True)
    groups = {"posterior": posterior, "observed_data": {rv.name: x for rv, x in observed}}
    shapes = {name: values.shape[:-1] for name, values in draws.items()}
    # PyMC lets a Deterministic declare dimensions that it does not have.
    dims = {name: own for name, own in graph.dims.items() if _fit(graph, own, shapes.get(name))}
    return from_dict(
        {name: group for name, group in groups.items() if group},
        coords=graph.coords,
        dims=dims,
        sample_dims=["chain", "draw"],
    )


def group(idata: Any, name: str) -> Any:
    children = getattr(idata, "children", {})
    return children[name].to_dataset() if name in children else {}


def points_last(variable: Any) -> Array:
    values = variable.transpose(..., "chain", "draw").values
    return values.reshape(*values.shape[:-2], values.shape[-2] * values.shape[-1])


def read_draws(
    graph: ModelGraph, idata: Any, *, complete: bool = True
) -> tuple[dict[str, Array], int]:
    """Return the draws of the free variables, and the number of chains."""
    posterior = group(idata, "posterior")
    if not {"chain", "draw"} <= set(getattr(posterior, "sizes", ())):
        raise ModelError("idata must be what pm.sample returns: a posterior with chains and draws.")
    expected = graph.constrained(graph.layout.start[:, None])
    draws = {}
    for name, like in expected.items():
        if name not in posterior:
            raise ModelError(f"{_FOREIGN}: they lack {name!r}, and hold {list(posterior)}.")
        draws[name] = points_last(posterior[name])
        if draws[name].shape[:-1] != like.shape[:-1]:
            shapes = f"{draws[name].shape[:-1]} where the model has {like.shape[:-1]}"
            raise ModelError(f"{_FOREIGN}: {name!r} has the shape {shapes}.")
        if not draws[name].shape[-1] or (complete and not np.isfinite(draws[name]).all()):
            raise ModelError(f"The draws of {name!r} are empty or not all finite.")
    return draws, posterior.sizes["chain"]


def unconstrained_draws(graph: ModelGraph, idata: Any, draws: Mapping[str, Array]) -> Array:
    """Transform the draws, using stored values where one was rounded onto its bound."""
    layout = graph.layout
    x = graph.unconstrained([draws[p.name] for p in layout.parameters])
    for parameter in layout.parameters:
        rows = layout.slices[parameter]
        for stored in (group(idata, "posterior"), group(idata, "unconstrained_posterior")):
            if parameter.value.name in stored and not np.isfinite(x[rows]).all():
                values = points_last(stored[parameter.value.name])
                if values.size == x[rows].size:
                    x[rows] = values.reshape(x[rows].shape)
    return x


def check_observed(graph: ModelGraph, idata: Any) -> None:
    stored = group(idata, "observed_data")
    for rv, values in zip(graph.observed, graph.observations.arrays, strict=True):
        if rv.name in stored:
            theirs = np.ravel(stored[rv.name].values)
            if theirs.size != values.size or not np.allclose(theirs, values.ravel(), 1e-6, 0):
                raise ModelError(f"{_FOREIGN}: they were fitted to other values of {rv.name!r}.")


def _checksums(draws: Mapping[str, Array]) -> Array:
    """A number by which to know each draw again, however the draws are thinned or reordered."""
    each = (np.nan_to_num(x * 1.0).reshape(-1, x.shape[-1]).sum(axis=0) for x in draws.values())
    return np.atleast_1d(sum(each, 0.0))


def _log_densities(
    graph: ModelGraph, draws: Mapping[str, Array], order: Iterable[str], at: Array, with_prior: bool
) -> Array:
    start = graph.constrained(graph.layout.start[:, None])
    # An ML estimate has no value for the parameters that the likelihood does not read.
    some = [np.where(np.isnan(x := draws[name][..., at]), start[name], x) for name in order]
    density = graph.density(None if with_prior else graph.likelihood_names, jacobian=False)
    with np.errstate(all="ignore"):
        return density.value(graph.unconstrained(some))


def density_probes(
    graph: ModelGraph, draws: Mapping[str, Array], *, with_prior: bool
) -> list[list[float]]:
    """For a few draws, the checksum and the log density, in the parameters as they were written."""
    if not draws:
        return []
    sums, order = _checksums(draws), (p.name for p in graph.layout.parameters)
    at = np.unique(np.linspace(0, len(sums) - 1, _PROBES).astype(int))
    return np.c_[sums[at], _log_densities(graph, draws, order, at, with_prior)].tolist()


def check_probes(
    graph: ModelGraph, idata: Any, stored: Sequence[Sequence[float]], *, with_prior: bool
) -> None:
    """Refuse draws whose stored density is not this model's."""
    draws = read_draws(graph, idata, complete=False)[0]
    sums, pairs = _checksums(draws), [pair for pair in stored if np.isfinite(pair).all()]
    places = [np.flatnonzero(np.isclose(sums, total, 1e-13, 0)) for total, _ in pairs]
    # Draws of discrete variables may differ and share a sum, so a few of them are tried.
    found = [(at[:_COMPARED_DRAWS], value) for at, (_, value) in zip(places, pairs, strict=True)]
    if not (found := [pair for pair in found if 0 < len(pair[0]) < _COMPARED_DRAWS]):
        return
    every = np.concatenate([at for at, _ in found])

    def agree(order: Iterable[str]) -> bool:
        ours = _log_densities(graph, draws, order, every, with_prior)
        each = np.split(ours, np.cumsum([len(at) for at, _ in found])[:-1])
        pairs = zip(each, found, strict=True)
        return all(np.isclose(x, value, 1e-9, 1e-4).any() for x, (_, value) in pairs)

    if agree(draws):
        return
    # Version 0.1.0 took a formula's variables in the order of the file, and not of the model.
    try:
        if graph.model._family.matrices and agree(
            x for x in group(idata, "posterior") if x in draws
        ):
            return
    except (ValueError, IndexError) as error:  # it could not have written this order
        raise ModelError(f"{_FOREIGN}: {_OTHER_DENSITY}") from error
    raise ModelError(f"{_FOREIGN}: {_OTHER_DENSITY}")


def check_belonging(graph: ModelGraph, idata: Any, x: Array) -> list[Diagnostic]:
    """Refuse draws of another density, given their unconstrained values."""
    chosen = np.linspace(0, x.shape[1] - 1, min(_COMPARED_DRAWS, x.shape[1])).astype(int)
    ours = graph.density().value(x[:, chosen])
    if np.mean(np.isfinite(ours)) < 0.9:
        raise ModelError(f"{_FOREIGN}: its density is zero or undefined at many of them.")
    statistics = group(idata, "sample_stats")
    names = [name for name in ("lp", "logp") if name in statistics]
    # A compound step records its density before the discrete variables move.
    if names and not len(graph.layout.integers):
        theirs = points_last(statistics[names[0]])
        if theirs.shape == x.shape[1:]:
            gaps = (ours - theirs[chosen])[np.isfinite(ours)]
            spread = np.quantile(np.abs(gaps - np.median(gaps)), 0.8)
            if not spread <= 1e-4 and graph.corrections:
                raise ModelError(
                    f"PyMC's density of {next(iter(graph.corrections))!r} lacks a term in its "
                    "scale, so draws from pm.sample are of another posterior. Use bp.fit."
                )
            if not spread <= 1e-4 + 1e-9 * np.abs(np.median(ours)):
                raise ModelError(
                    f"{_FOREIGN}: {_OTHER_DENSITY} For a trace from Bambi, pass the Bambi model "
                    "itself."
                )
            return []
    target = Integral(graph, graph.layout, list(graph.terms), drawable_parameters(graph)).target
    score = stationarity_score(target, x, np.random.default_rng(0))
    if score is None:
        message = f"{x.shape[1]:,} draws are too few to test whether they belong to this model."
        return [note("not-checked", message)]
    if score > _FOREIGN_Z:
        raise ModelError(f"{_FOREIGN}: they lie away from its posterior.")
    return []
