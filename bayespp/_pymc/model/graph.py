"""Reading a PyMC model once: its parameters, its data and the terms of its density."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.data_signature import Observations
from bayespp._core.model import Model
from bayespp._core.turns import turn
from bayespp._pymc.backend import BatchedFunction, generators, has_call
from bayespp._pymc.internals import (
    Cast,
    MinibatchRandomVariable,
    SimulatorRV,
    ancestors,
    make_initial_point_expression,
)
from bayespp._pymc.model.copies import (
    CustomRules,
    custom_rules,
    detached_copy,
    restore_rules,
    storable_labels,
    with_counts_untransformed,
)
from bayespp._pymc.model.cost import Cost
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.distributions import is_angle, is_discrete, missing_log_constant
from bayespp._pymc.model.expressions import Snapshot, depends_on, simplified, substitute
from bayespp._pymc.model.layout import Layout, Parameter
from bayespp._pymc.model.singular import with_defined_gradients


class ModelGraph:
    """A model as it stood when it was read. Terms are functions of the value variables."""

    @turn()
    def __init__(self, model: Model, snapshot: Snapshot | None = None) -> None:
        self.snapshot, self.changed = snapshot or Snapshot(), dict[str, Any]()
        self._read(with_counts_untransformed(detached_copy(model.to_pymc())))
        self.model = model._labelled_by(self.pymc)
        if (mended := with_defined_gradients(self.pymc, self._near_the_start)) is not self.pymc:
            self._read(mended)

    def _near_the_start(self, expressions: list[Any]) -> list[Array]:
        """Not at the start itself, which has zeros and ties."""
        x = self.layout.start + 0.3 * np.cos(np.arange(self.layout.dimension))
        function = BatchedFunction(self.layout.values, self.of_values(expressions))
        return function(*self.layout.unpack(x[:, None]))

    def _read(self, pymc_model: Any) -> None:
        self.pymc = pymc_model
        self.observed = list(self.pymc.observed_RVs)
        self.potentials = list(self.pymc.potentials)
        self.deterministics = list(self.pymc.deterministics)
        self.data = list(self.pymc.data_vars)
        self.coords = {
            name: storable_labels(labels)
            for name, labels in self.pymc.coords.items()
            if labels is not None
        }
        self.dims = {k: list(v) for k, v in self.pymc.named_vars_to_dims.items() if None not in v}
        for rv in self.observed:
            if isinstance(rv.owner.op, MinibatchRandomVariable):
                raise ModelError(f"{rv.name!r} is observed in minibatches. Give it all the data.")
        for rv in self.pymc.basic_RVs:
            if isinstance(rv.owner.op, SimulatorRV):
                raise ModelError(
                    f"{rv.name!r} is a pm.Simulator, which has no likelihood. Use pm.sample_smc "
                    "for its approximate posterior."
                )
            if not isinstance(rv.type, pt.TensorType):
                raise ModelError(
                    f"{rv.name!r} is from pymc.dims. Use pm.Normal(..., dims=) instead."
                )
        self.snapshot.freeze([*self.pymc.named_vars.values(), *self.pymc.values_to_rvs])
        self.layout = Layout(self._parameters())
        self.observations = self._observations()

    def __getstate__(self) -> tuple[dict[str, Any], CustomRules]:
        return vars(self), custom_rules(self.pymc)

    def __setstate__(self, state: tuple[dict[str, Any], CustomRules]) -> None:
        vars(self).update(state[0])
        restore_rules(state[1])

    def _parameters(self) -> list[Parameter]:
        model = self.pymc
        if not model.free_RVs:
            return []
        expressions = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=dict(model.rvs_to_initial_values),
            jitter_rvs=set(),
            return_transformed=True,
        )
        parameters = []
        for rv, start in zip(model.free_RVs, self.snapshot.evaluate(expressions), strict=True):
            # An ordered variable without an initval starts with gaps of zero.
            start = np.nan_to_num(start, posinf=0, neginf=0)
            value, transform = model.rvs_to_values[rv], model.rvs_to_transforms[rv]
            parameters.append(Parameter(rv.name, rv, value, transform, start))
        return parameters

    def _observations(self) -> Observations:
        values = [self.pymc.rvs_to_values[rv] for rv in self.observed]
        arrays = self.snapshot.evaluate(values)
        discrete = [is_discrete(rv) for rv in self.observed]
        for rv, value, array in zip(self.observed, values, arrays, strict=True):
            if value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast):
                (given,) = self.snapshot.evaluate(value.owner.inputs)
                if array.dtype.kind in "iub" and np.any(given != array):
                    raise ModelError(
                        f"{rv.name!r} has a discrete likelihood, but its data include "
                        f"{given[given != array].flat[0]:g}, which PyMC would truncate. "
                        "Give whole numbers, or use a continuous likelihood."
                    )
            if not np.isfinite(array).all():
                raise ModelError(
                    f"The data of {rv.name!r} include {array[~np.isfinite(array)].flat[0]}. "
                    "Remove those rows."
                )
        return Observations(arrays, discrete=discrete)

    @cached_property
    def roles(self) -> dict[str, str]:
        """Whether each Potential is "prior" or "likelihood"."""
        names = [potential.name for potential in self.potentials]
        roles = dict(self.model.potentials)
        if len(names) == 1 and not self.observed:
            roles.setdefault(names[0], "likelihood")
        if unknown := [name for name in names if name not in roles]:
            raise ModelError(
                f"The Potential {', '.join(map(repr, unknown))} could belong to the prior or to "
                "the likelihood, and the answer depends on which. Say so with "
                f"bp.Model(model, potentials={dict.fromkeys(unknown, 'prior')}), or 'likelihood'."
            )
        return roles

    def potentials_in(self, role: str) -> list[str]:
        return [p.name for p in self.potentials if self.roles[p.name] == role]

    @property
    def likelihood_names(self) -> list[str]:
        return [rv.name for rv in self.observed] + self.potentials_in("likelihood")

    @cached_property
    def terms(self) -> dict[str, Any]:
        """The log density of each variable and Potential, with Jacobians."""
        return self._terms(jacobian=True)

    @cached_property
    def terms_without_jacobian(self) -> dict[str, Any]:
        return self._terms(jacobian=False) | self.changed

    def with_likelihood(self, terms: Mapping[str, Any]) -> "ModelGraph":
        """With these terms in place of its own, as for some of the rows."""
        other = copy.copy(self)
        other.changed = self.changed | dict(terms)
        other.terms = self.terms | other.changed
        vars(other).pop("terms_without_jacobian", None)
        return other

    @cached_property
    def missing_constants(self) -> dict[str, Any]:
        """What PyMC's log density lacks, by variable. The terms include it."""
        found = {
            rv.name: missing_log_constant(rv, self.snapshot.evaluate) for rv in self.pymc.basic_RVs
        }
        return {name: constant for name, constant in found.items() if constant is not None}

    @property
    def corrections(self) -> dict[str, Any]:
        """The missing constants that depend on parameters, and so change the posterior."""
        free = self.pymc.free_RVs
        return {name: c for name, c in self.missing_constants.items() if depends_on([c], free)}

    @turn()
    def _terms(self, *, jacobian: bool) -> dict[str, Any]:
        variables = [*(p.rv for p in self.layout.parameters), *self.observed, *self.potentials]
        try:
            densities = self.pymc.logp(variables, jacobian=jacobian, sum=False)
        except NotImplementedError as error:
            raise ModelError(f"PyMC has no density for a part of this model: {error}") from error
        densities = self.snapshot.freeze(densities)
        terms = {v.name: term for v, term in zip(variables, densities, strict=True)}
        for name, constant in self.missing_constants.items():
            terms[name] = terms[name] + self.of_values([constant])[0]
        for parameter in self.layout.parameters:
            if parameter.discrete:
                terms = _within_support(terms, parameter)
        return terms

    def density(self, names: Iterable[str] | None = None, *, jacobian: bool = True) -> Density:
        """The sum of the named terms, or of all, as a function of unconstrained points."""
        terms = self.terms if jacobian else self.terms_without_jacobian
        return Density(
            self.layout, terms if names is None else {name: terms[name] for name in names}
        )

    @cached_property
    def cost(self) -> Cost:
        return Cost(has_call([*self.observed, *self.potentials]))

    @property
    def is_differentiable(self) -> bool:
        """Whether all parameters are continuous and the density has a gradient, as NUTS needs."""
        density = Density(self.layout, self.terms, rough=True)
        return not len(self.layout.integers) and density.gradient_function is not None

    def of_values(self, expressions: Sequence[Any]) -> list[Any]:
        """Rewrite expressions of the random variables in terms of the value variables."""
        if not expressions:
            return []
        return self.snapshot.freeze(self.pymc.replace_rvs_by_values(list(expressions)))

    def shape_of(self, expression: Any) -> tuple[int, ...]:
        """The shape of an expression of the random variables."""
        function = BatchedFunction(self.layout.values, self.of_values([expression]))
        return function.at_once(*self.layout.unpack(self.layout.start[:, None]))[0].shape[:-1]

    def parents(self, names: Sequence[str]) -> list[Parameter]:
        """The parameters on which these terms depend, at any remove."""
        reached = set(ancestors([self.pymc.named_vars[name] for name in names]))
        return [p for p in self.layout.parameters if p.rv in reached]

    def reads(self, expression: Any, variables: Sequence[Any]) -> set[Any]:
        """Those of the variables that an expression takes directly, and not through another."""
        return set(ancestors([expression], blockers=variables)).intersection(variables)

    @property
    def likelihood_parameters(self) -> list[Parameter]:
        """The parameters that the likelihood reads directly. The others are hyperparameters."""
        terms = [self.pymc.named_vars[name] for name in self.likelihood_names]
        read = set(ancestors(terms, blockers=[p.rv for p in self.layout.parameters]))
        return [p for p in self.layout.parameters if p.rv in read]

    @cached_property
    def _constrain(self) -> BatchedFunction:
        variables = [p.rv for p in self.layout.parameters]
        return BatchedFunction(self.layout.values, simplified(self.of_values(variables)))

    def constrained(self, x: Array) -> dict[str, Array]:
        """The free variables as the user wrote them, with points last."""
        values = self._constrain(*self.layout.unpack(x))
        return {p.name: value for p, value in zip(self.layout.parameters, values, strict=True)}

    @cached_property
    def shapes(self) -> dict[Parameter, tuple[int, ...]]:
        """The shape of each free variable as the user wrote it."""
        values = self.constrained(self.layout.start[:, None])
        return {p: values[p.name].shape[:-1] for p in self.layout.parameters}

    def as_rows(self, x: Array) -> Array:
        """The `constrained` variables, stacked with a row for each of their elements."""
        return np.vstack([own.reshape(-1, x.shape[1]) for own in self.constrained(x).values()])

    def from_rows(self, rows: Array) -> Array:
        """The inverse of `as_rows`."""
        shapes = self.shapes.values()
        parts = np.split(rows, np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1])
        return self.unconstrained([x.reshape(*s, -1) for x, s in zip(parts, shapes, strict=True)])

    @cached_property
    def angles(self) -> set[str]:
        """The free variables that lie on a circle."""
        parameters = self.layout.parameters
        return {
            p.name
            for p in parameters
            if getattr(p.transform, "name", "") == "circular"
            or is_angle(p.rv, [other.rv for other in parameters if other is not p])
        }

    def derived(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        """The Deterministics, given the free variables."""
        inputs = {p.rv: p.rv.type() for p in self.layout.parameters}
        outputs = self.given(self.deterministics, inputs)
        if generators(outputs):
            raise ModelError("A Deterministic draws random numbers. Make those a model variable.")
        values = BatchedFunction(list(inputs.values()), outputs)(
            *(draws[p.name] for p in self.layout.parameters)
        )
        return {v.name: value for v, value in zip(self.deterministics, values, strict=True)}

    def unconstrained(self, draws: Sequence[Array]) -> Array:
        """The inverse of `constrained`, given one array for each free variable."""
        inputs = {p.rv: p.rv.type() for p in self.layout.parameters}
        function = BatchedFunction(
            list(inputs.values()), self.forward(self.layout.parameters, inputs)
        )
        return self.layout.pack(function(*draws))

    def forward(self, parameters: Sequence[Parameter], given: dict[Any, Any]) -> list[Any]:
        """Unconstrained forward draws of these parameters, with some random variables given."""
        outputs = [
            p.rv if p.transform is None else p.transform.forward(p.rv, *p.rv.owner.inputs)
            for p in parameters
        ]
        return self.given(outputs, given)

    def given(self, outputs: Sequence[Any], given: dict[Any, Any]) -> list[Any]:
        data = {rv: self.pymc.rvs_to_values[rv] for rv in self.observed}
        return self.snapshot.freeze(substitute(outputs, given | data))


def _within_support(terms: dict[str, Any], parameter: Parameter) -> dict[str, Any]:
    """Hide impossible values of a discrete variable from other terms, which may index with them.

    Its own term still gives such a point zero density.
    """
    own, value = terms[parameter.name], parameter.value
    possible = own > -np.inf
    if possible.ndim != value.ndim:
        possible = possible.all()
    safe = pt.switch(possible, value, parameter.start).astype(value.dtype)
    others = [name for name in terms if name != parameter.name]
    guarded = substitute([terms[name] for name in others], {value: safe})
    return terms | dict(zip(others, guarded, strict=True))
