"""PyMC's own samplers, run on a copy of the model."""

import logging
import multiprocessing
import numbers
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.mcmc.units import in_natural_units, natural_units
from bayespp._pymc.model.expressions import is_integer
from bayespp._pymc.model.graph import ModelGraph

_NO_COMMA = "\N{REVERSED COMMA}"


@contextmanager
def quiet() -> Iterator[None]:
    """What PyMC would log, the result's diagnostics say."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            yield
    finally:
        logger.setLevel(level)


def _settings(rng: np.random.Generator, options: Mapping[str, Any], **usual: Any) -> dict[str, Any]:
    seed = int(rng.integers(2**31))
    # A worker of a cluster may not start processes of its own.
    usual |= {"cores": 1} if multiprocessing.current_process().daemon else {}
    return {
        "chains": 4,
        "random_seed": seed,
        "compute_convergence_checks": False,
        **usual,
        **options,
    }


def _copy_for_pymc(graph: ModelGraph) -> Any:
    """With the data that were read, labels that can be stored, and what PyMC's density lacks."""
    parts = graph.pymc, graph.corrections, list(graph.snapshot.changed().items())
    model, corrections, changed = cloudpickle.loads(cloudpickle.dumps(parts))
    for variable, values in changed:
        variable.set_value(values)
    model.coords.update({name: tuple(labels) for name, labels in graph.coords.items()})
    for name, correction in corrections.items():
        pm.Potential(f"{name}_normaliser", correction, model=model)
    return model


def _without_commas(model: Any) -> Any:
    """nutpie joins the names of dimensions by commas, and makes such names from variables' own."""

    def safe(name: Any) -> Any:
        if isinstance(name, list | tuple):
            return tuple(map(safe, name))
        return name and name.replace(",", _NO_COMMA)

    model = cloudpickle.loads(cloudpickle.dumps(model))
    for variable in {*model.named_vars.values(), *model.value_vars}:
        variable.name = safe(variable.name)
    for table in (model.named_vars, model.named_vars_to_dims, model.coords, model.dim_lengths):
        items = [(safe(name), value) for name, value in table.items()]
        table.clear()
        table.update(items)
    model.named_vars_to_dims.update({k: safe(v) for k, v in model.named_vars_to_dims.items()})
    return model


def _with_commas(group: Any) -> Any:
    names = {*group.variables, *group.dims}
    return group.rename({name: name.replace(_NO_COMMA, ",") for name in names if _NO_COMMA in name})


def _refuse_hidden_counts(graph: ModelGraph) -> None:
    for parameter in graph.layout.parameters:
        if parameter.discrete and not is_integer(parameter.value):
            raise ModelError(
                f"PyMC's samplers take the count {parameter.name!r} for a real number. Use "
                "method='smc'."
            )


def sample_nuts(
    graph: ModelGraph, rng: np.random.Generator, options: Mapping[str, Any], *, progressbar: bool
) -> Any:
    """`pm.sample` picks nutpie, unless discrete variables or a missing gradient rule it out."""
    if not graph.layout.dimension:
        raise ModelError("The model has no free variables, so there is nothing to sample.")
    if graph.cost.calls_are_dear:
        raise ModelError("NUTS needs a gradient, and a black box has none. Use method='auto'.")
    _refuse_hidden_counts(graph)
    plain_labels = all(
        isinstance(label, str | numbers.Real)
        for labels in graph.pymc.coords.values()
        for label in labels or ()
    )
    is_ready = plain_labels and not graph.corrections and not graph.snapshot.changed()
    model = graph.pymc if is_ready else _copy_for_pymc(graph)
    if "step" not in options:  # which is tied to the model's own variables
        model = in_natural_units(model, graph.layout, *natural_units(graph))
    if has_comma := any("," in name for name in (*model.named_vars, *model.coords)):
        model = _without_commas(model)
    try:
        with quiet():
            idata = pm.sample(model=model, **_settings(rng, options, progressbar=progressbar))
    except (ValueError, TypeError, RuntimeError, AttributeError) as error:
        reason = str(error).strip().splitlines()[0] if str(error).strip() else repr(error)
        raise ModelError(f"pm.sample failed: {reason}") from error
    return idata.map_over_datasets(_with_commas) if has_comma else idata


def sample_stock_smc(
    graph: ModelGraph, rng: np.random.Generator, options: Mapping[str, Any], *, progressbar: bool
) -> tuple[Any, Array]:
    """Return the draws and each chain's log evidence."""
    _refuse_hidden_counts(graph)
    model = _copy_for_pymc(graph)
    # An initval would start every particle at the same point.
    model.rvs_to_initial_values = dict.fromkeys(model.rvs_to_initial_values)
    settings = _settings(rng, options, progressbar=progressbar, cores=1)
    try:
        with quiet():
            idata = pm.sample_smc(model=model, **settings)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ModelError(f"pm.sample_smc failed: {error}. Use method='smc'.") from error
    # One entry for each stage, NaN but for the last, in a layout that varies.
    stages = idata.sample_stats["log_marginal_likelihood"].values.ravel()
    values = np.concatenate([np.ravel(entry).astype(float) for entry in stages])
    del idata["sample_stats"]  # ragged, so it cannot be stored
    return idata, values[~np.isnan(values)]
