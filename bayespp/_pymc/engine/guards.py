"""Refusing densities that are undefined where the prior has mass, and naming the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._numerics.smc.tempering import NoSupportError
from bayespp._numerics.target import SamplingError
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.backend import CALL
from bayespp._pymc.engine.integral import DivergentMassError, Integral
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.hierarchy import RESOLUTION
from bayespp._pymc.model.objective import feasible_start

_EXAMINED = 25
_FAR_OUT = 15.0
_PRESSED_SHARE = 0.003


def check_densities(
    integral: Integral, rng: np.random.Generator, count: int
) -> tuple[list[Diagnostic], bool]:
    """Look at draws of the prior for NaN, +inf and zero likelihood. Say if any is possible."""
    with np.errstate(all="ignore"):
        x = integral.draw(rng, count, np.repeat(integral.layout.start[:, None], count, axis=1))
        x = x[:, np.isfinite(x).all(axis=0)]
        if not x.size:
            raise ModelError(
                f"Draws from the prior of {[p.name for p in integral.drawable]} overflow, or have "
                "NaN among their parameters. Check the prior's parameters."
            )
        terms = integral.density.raw(x)
        base, rest = terms[integral.is_drawn].sum(axis=0), terms[~integral.is_drawn].sum(axis=0)
    possible = np.isfinite(base)
    undefined = np.flatnonzero(possible & ~(rest < np.inf))
    if len(undefined):
        function = integral.density.function
        points = [integral.layout.unpack(x[:, [index]]) for index in undefined[:_EXAMINED]]
        genuine = [point for point in points if not function.overflows(*point)]
        share = len(undefined) / count * len(genuine) / len(points)
        if share > 0.002 and len(genuine) > 1:  # a lone draw says nothing of the share
            values = np.concatenate(function(*genuine[0]))
            culprit = int(np.argmin(values < np.inf))
            name = integral.names[culprit]
            cause = (
                "Look for a NaN input, or a log or root of a negative number: restrict the "
                f"prior of {[p.name for p in integral.graph.parents([name])]}."
                if np.isnan(values[culprit])
                else "An observation on the edge of the support is the usual cause: treat it "
                "as censored, or choose a likelihood that is finite there."
            )
            raise ModelError(
                f"The log density of {name!r} is {values[culprit]:+} on about {share:.0%} of the "
                f"prior. {cause}".replace("+nan", "NaN")
            )
    lost = 1 - int(np.sum(possible & np.isfinite(rest))) / count
    if lost == 1 and feasible_start(integral.density, rng) is None:
        raise no_support_error(integral, rng, count)
    # A Potential may be a wall of the prior, and a reference is no prior at all.
    walled = integral.graph.potentials and integral.graph.observed
    # Data rule out most settings of discrete variables, as where a species was seen.
    if lost < 0.01 or walled or len(integral.rows) or len(integral.layout.integers):
        return [], lost < 1
    message = (
        f"The likelihood is zero, or beyond floating point, on {lost:.0%} of the prior, which "
        "counts against the model. Check that the priors keep every parameter in its range."
    )
    return [note("zero-likelihood", message, lost)], lost < 1


def _against_a_bound(integral: Integral, x: Array) -> Array:
    further = x.copy()
    bounded = integral.layout.transformed
    further[bounded] *= np.where(np.abs(x[bounded]) > _FAR_OUT, 1.15, 1)
    pressed = further != x
    if (moved := pressed.any(axis=0)).any():
        density = integral.priors if integral.graph.cost.calls_are_dear else integral.density
        pressed[:, moved] &= np.isneginf(density.value(further[:, moved]))
    return pressed


def _against_a_location(integral: Integral, x: Array) -> Array:
    pressed = np.zeros(x.shape, dtype=bool)
    if (hierarchy := integral.hierarchy).priors:
        location, log_scale = hierarchy.location_and_log_scale(x)
        pressed[hierarchy.rows] = np.exp(log_scale) < 100 * RESOLUTION * np.abs(location)
    return pressed


def check_rounding(integral: Integral, x: Array) -> list[Diagnostic]:
    """Look for posterior draws so near a limit that the mass beyond them rounds onto it."""
    with np.errstate(all="ignore"):
        pressed = _against_a_bound(integral, x) | _against_a_location(integral, x)
    if (share := pressed.any(axis=0).mean()) <= _PRESSED_SHARE:
        return []
    message = (
        f"The posterior of {integral.layout.names(np.flatnonzero(pressed.any(axis=1)))} has mass "
        "closer to a bound, or to its prior's centre, than floating point can resolve, and that "
        "mass is left out. Use a prior that is less concentrated there."
    )
    return [graded("rounded-away", message, share, _PRESSED_SHARE, bad=True)]


def no_support_error(integral: Integral, rng: np.random.Generator, tried: int) -> ModelError:
    with np.errstate(all="ignore"):
        values = integral.density.raw(integral.draw(rng, integral.graph.cost.points(200, 20)))
    name = integral.names[int(np.argmin([np.isfinite(term).mean() for term in values]))]
    return ModelError(
        f"The density of {name!r} is zero at all, or nearly all, of {tried:,} draws from the "
        "prior. Check that the data lie in the likelihood's support and that no input is NaN, "
        "or move the prior to where the data are possible."
    )


def with_a_reference(integral: Integral, rng: np.random.Generator) -> Integral:
    try:
        return integral.around_a_mode(rng)
    except DivergentMassError as error:
        raise ModelError(
            f"The posterior is improper: the data do not confine {error.names}. Give those "
            "variables proper priors."
        ) from None


@contextmanager
def explaining_failures(integral: Integral, rng: np.random.Generator) -> Iterator[None]:
    """For the time that a route runs."""
    try:
        with one_blas_thread(), np.errstate(all="ignore"):
            yield
    except NoSupportError as error:
        raise no_support_error(integral, rng, error.tried) from None
    except SamplingError as error:
        raise ModelError(f"SMC failed: {error}. Use narrower priors.") from None
    except DeclinedError as reason:
        raise ModelError(f"No route could weigh this model, since {reason}.") from None


def evaluation_notes(density: Density) -> list[Diagnostic]:
    found = []
    if looped := sorted(density.function.looped - {CALL}):
        message = f"{', '.join(looped)} cannot take many points at once, so this was slow."
        found.append(note("not-batched", message, len(looped)))
    if reason := density.function.unchecked:
        message = f"The batched density could not be compared with PyMC's own. {reason}"
        found.append(note("not-checked", message))
    return found
