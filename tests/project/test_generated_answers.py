"""The generated problems' answers have converged, and belong to the models they come with."""

import itertools

import numpy as np
import pytest
from problems.generated import FAMILIES, REGIMES, draw, generate
from problems.generated.distributions import log_normal
from problems.generated.quadrature import FINE, STANDARD, integrate, integrate_plane
from pytensor.compile.mode import Mode
from scipy import optimize, special

# Small problems, which between them have every family and regime.
SEEDS = [0, 2, 12, 20, 22, 38, 42, 92, 104, 118, 120]


def gaussian_integral(log_f, x):
    """Finite differences and Laplace's method are both exact for a quadratic."""
    steps = np.eye(len(x))
    # The first rounds only move to the mode and whiten the steps, against rounding.
    for _ in range(3):
        here, up = log_f(x), np.array([log_f(x + step) for step in steps])
        curvature = np.empty_like(steps)
        for i, j in itertools.combinations_with_replacement(range(len(x)), 2):
            curvature[i, j] = curvature[j, i] = (
                up[i] + up[j] - here - log_f(x + steps[i] + steps[j])
            )
        values, vectors = np.linalg.eigh(curvature)
        x = x + np.linalg.solve(curvature, up - here + np.diag(curvature) / 2) @ steps
        steps = (vectors / np.sqrt(np.abs(values))).T @ steps
    return log_f(x) + np.linalg.slogdet(steps * np.sqrt(2 * np.pi))[1]


def separable_integral(log_f, x):
    """Brute force, one variable at a time, for variables that are independent."""
    total, t = log_f(x), np.linspace(-5, 5, 81)
    for axis in np.eye(len(x)):

        def along(step, axis=axis):
            return np.nan_to_num(log_f(x + step * axis), nan=-1e300, neginf=-1e300)

        mode = optimize.minimize_scalar(lambda step: -along(step), (0, 0.01), tol=1e-6).x
        width = 0.01 / np.sqrt(2 * along(mode) - along(mode - 0.01) - along(mode + 0.01))
        values = [along(step) for step in mode + width * np.sinh(t)]
        total += special.logsumexp(values, b=width * np.cosh(t) * (t[1] - t[0])) - along(0)
    return total


def model_log_joint(family, case, point):
    """PyMC's density at the point, with the model's remaining variables integrated out."""
    model = case.model
    logp = model.compile_logp(mode=Mode("py", None))
    names = [variable.name for variable in model.value_vars]
    fixed = {name: np.asarray(value) for name, value in zip(names, point, strict=False)}
    shapes = {name: value.shape for name, value in model.initial_point().items()}
    shapes = {name: shapes[name] for name in names[len(point) :]}
    if not shapes:
        return logp(fixed)
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])

    def log_f(x):
        parts = zip(shapes, np.split(x, ends[:-1]), strict=True)
        return float(logp(fixed | {name: part.reshape(shapes[name]) for name, part in parts}))

    gaussian = family in ("regression", "normal hierarchy") or "normal change" in case.description
    with np.errstate(all="ignore"):
        return (gaussian_integral if gaussian else separable_integral)(log_f, np.zeros(ends[-1]))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_density_is_the_models_and_its_integral_has_converged(seed):
    family, _, case = draw(seed)
    ours = case.log_joint(*(np.array([value]) for value in case.point))[0]
    assert ours == pytest.approx(model_log_joint(family, case, case.point), abs=1e-5)
    assert case.integrate(STANDARD) == pytest.approx(case.integrate(FINE), abs=1e-4)


def test_the_seeds_cover_every_family_and_regime():
    families, regimes, _ = zip(*map(draw, SEEDS), strict=True)
    assert (set(families), set(regimes)) == (set(FAMILIES), set(REGIMES))


def test_a_seed_always_gives_the_same_problem():
    assert generate(SEEDS[0])[1:5] == generate(SEEDS[0])[1:5]


def test_narrow_modes_are_found_away_from_any_break_point():
    def log_f(x, y):
        near = log_normal(x - 1, 1e-2) + log_normal(y - 2, 1e-3)
        return np.logaddexp(near, log_normal(x - 731, 1e-2) + log_normal(y + 377, 1e-3))

    breaks = np.array([-1e3, 0, 1e3])
    answer = integrate_plane(log_f, breaks, lambda _: breaks, STANDARD)
    assert answer == pytest.approx(np.log(2), abs=1e-5)


def test_a_range_that_cuts_off_mass_is_refused():
    with pytest.raises(ArithmeticError, match="beyond"):
        integrate(log_normal, [-3.0, 3.0], STANDARD)
