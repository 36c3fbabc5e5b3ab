"""A model with new rows appended, as a function of what was fitted and of standard normals."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.backend import BatchedFunction, Stream, generators
from bayespp._pymc.internals import toposort
from bayespp._pymc.model.expressions import depends_on
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.reshaping import Rebuilder, of_any_length
from bayespp._pymc.model.series import later_normals, series_of, whitened
from bayespp._pymc.predict.growth import NormalInnovations, grown
from bayespp._pymc.predict.inputs import Input, ModelInputs, as_constants, parameter_inputs
from bayespp._pymc.predict.likelihood import Arguments, RowLikelihood, draw_count
from bayespp._pymc.predict.queries import NewRows
from bayespp._pymc.predict.regression import FreeDraws

type Growth = Mapping[Parameter, tuple[int, ...]]  # the new shape of each variable that grows


class Extension:
    """The first `kept` training rows and then the `new` ones. Some latent variables grow."""

    def __init__(
        self,
        model: ModelInputs,
        inputs: Mapping[str, Input],
        kept: int,
        new: NewRows | None,
        lengths: Mapping[int, int],
        growth: Growth,
    ) -> None:
        self.model, self.graph, self.target = model, model.graph, model.target
        self.kept, self.rows, self.growth = kept, new.rows if new else 0, growth
        self.innovations, self.lengths = NormalInnovations(), lengths
        self._slots = {p: p.rv.type() for p in self.graph.layout.parameters}
        self._fitted = Rebuilder(self.graph.snapshot, {p.rv: v for p, v in self._slots.items()})
        self._rebuild = Rebuilder(self.graph.snapshot, {}, lengths)
        self._priors: list[Any] = []
        self._put_in_data(inputs, new)
        self._put_in_variables({each.variables[0]: each for each in inputs.values()}, new)

    def _put_in_data(self, inputs: Mapping[str, Input], new: NewRows | None) -> None:
        arrays = {
            each: [each.array[: self.kept], *([new.arrays[name]] if new else [])]
            for name, each in inputs.items()
            if not each.modelled
        }
        arrays |= {each: [each.array, more] for each, more in (new.by_group if new else {}).items()}
        self._rebuild.made |= as_constants({k: np.concatenate(x) for k, x in arrays.items()})

    def _put_in_variables(self, inputs: Mapping[Any, Input], new: NewRows | None) -> None:
        """Each in its turn, so that a prior is built from the longer values of its parents."""
        parameters = {p.rv: p for p in self._slots}
        others = {each.variable: each for each in self.model.others}
        made = self._rebuild.made
        made |= {p.rv: slot for p, slot in self._slots.items() if p not in self.growth}
        # The target may read a mediator's data, and not the mediator. Each is in the model's order.
        roots = [each.variable for each in self.model.others if each.variable in inputs]
        nodes = (node for root in (*roots, self.target.rv) for node in toposort([root]))
        for node in dict.fromkeys(nodes):
            for variable in node.outputs:
                if variable in others and variable in inputs:
                    made |= inputs[variable].replacements(self._modelled(inputs[variable], new))
                elif variable in others:
                    made[variable] = self._fitted(others[variable].value)
                elif variable in parameters and parameters[variable] in self.growth:
                    made[variable] = self._latent(parameters[variable])

    def _prior(self, rv: Any) -> Any:
        """A distribution with longer parameters. `rv` itself stays free to be replaced."""
        self._priors += map(self._rebuild, parameter_inputs(self.graph, rv))
        prior = self._rebuild(rv)
        del self._rebuild.made[rv]
        return prior

    def _latent(self, parameter: Parameter) -> Any:
        prior, old = self._prior(parameter.rv), self._slots[parameter]
        known, shape = self.graph.shapes[parameter], self.growth[parameter]
        if shape == known:
            return old
        return grown(parameter.name, prior, old, known, shape, self.innovations)

    def _modelled(self, each: Input, new: NewRows | None) -> Any:
        """An input with a distribution of its own, from which its missing values are drawn."""
        assert each.modelled
        old = self._fitted(each.modelled.value)[: self.kept]
        if new is None:
            return old
        given = new.arrays[each.name]
        missing, rv = np.isnan(given), each.modelled.rv
        shares_a_latent = depends_on([rv], [p.rv for p in self.growth])
        if not missing.all() and (shares_a_latent or (missing.any() and each.modelled.is_joint)):
            raise ModelError(
                f"New values of {each.name!r} would tell of other new values in the model, which "
                f"needs a new fit. Add the rows to the data, with {self.model.name!r} missing."
            )
        values = pt.constant(each.typed(np.nan_to_num(given)))
        if missing.any():
            known = each.array.shape
            shape = (self.kept + self.rows, *known[1:])
            prior = Rebuilder(self.graph.snapshot, self._rebuild.made, self.lengths)(rv)
            drawn = grown(each.name, prior, old, known, shape, self.innovations)
            values = pt.switch(missing, drawn[self.kept :], values)
        return pt.concatenate([old, values])

    def function(self, outputs: Sequence[Any]) -> BatchedFunction:
        inputs = [*self._slots.values(), self.innovations.z]
        return BatchedFunction(inputs, self.graph.snapshot.freeze(outputs))

    def given(self, draws: FreeDraws, z: Array) -> list[Array]:
        return [*(draws[p.name] for p in self._slots), z]

    def simulate(
        self, function: BatchedFunction, draws: FreeDraws, count: int, rng: np.random.Generator
    ) -> list[Array]:
        """Under each of `count` draws, or that often under one."""
        z = rng.standard_normal((self.innovations.size, count))
        return function(*self.given(draws, z), stream=Stream(rng, count))

    def distributions(self, draws: FreeDraws) -> list[Array]:
        """The parameters of the target and of the priors of what grows, at a few draws."""
        own = map(self._rebuild, parameter_inputs(self.graph, self.target.rv))
        function = self.function([*own, *self._priors])
        return self.simulate(function, draws, draw_count(draws), np.random.default_rng(0))

    @cached_property
    def _joint(self) -> tuple[Any, Any]:
        """For a target that joins its rows: a distribution for the new ones, and a draw of them."""
        rv, old = self._rebuild(self.target.rv), self._fitted(self.target.value)
        if series := series_of(rv):
            old, known = series.time_first(old), self.target.by_row.shape
            path = series.continued(old, known, self.rows, self.innovations)
            return series.one_step(pt.concatenate([old, path])), path
        mean, factor, white = whitened(rv, old, self.kept)
        noise = pt.random.normal(size=self.rows, rng=pt.random.shared_rng(seed=0))
        path = mean[self.kept :] + pt.dot(factor[self.kept :], pt.concatenate([white, noise]))
        return later_normals(rv, old, self.kept), path

    @cached_property
    def path(self) -> BatchedFunction:
        return self.function([self._joint[1]])

    def noise_variances(self) -> BatchedFunction:
        """With each new row given twice, noise is the variance that its copies do not share."""
        rv, half = self._rebuild(self.target.rv), self.rows // 2
        covariance, rows = rv.owner.op.dist_params(rv.owner)[1], self.kept + np.arange(half)
        return self.function([covariance[rows, rows] - covariance[rows, rows + half]])

    def target_parameters(self) -> tuple[Any, dict[Any, Any]]:
        """A distribution whose last rows are the new ones, and a graph for each of its inputs."""
        if self.target.is_joint:
            rv = self._joint[0]
            return rv, {v: v for v in rv.owner.op.dist_params(rv.owner)}
        inputs = parameter_inputs(self.graph, self.target.rv)
        return self.target.rv, {v: self._rebuild(v) for v in inputs}

    def varies(self, value: Any) -> bool:
        """Whether a graph can differ from one draw to another."""
        unknowns = [*self._slots.values(), self.innovations.z]
        return depends_on([value], unknowns) or bool(generators([value]))


class NewLikelihood:
    """The distribution of the new rows, cut from its parameters so that those are computed once.

    `by_row` says which of the parameters have an entry for each row.
    """

    def __init__(self, extension: Extension, by_row: Sequence[bool]) -> None:
        self.extension, graph = extension, extension.graph
        rv, values = extension.target_parameters()
        replacements, outputs, self._by_row = {}, {}, set()
        for place, ((variable, value), rowwise) in enumerate(
            zip(values.items(), by_row, strict=True)
        ):
            if not (rowwise or extension.varies(value)):
                replacements[variable] = pt.constant(graph.snapshot.evaluate([value])[0])
                continue
            replacements[variable] = of_any_length(value, (0,) if rowwise else ())
            outputs[str(place)] = variable, value[-extension.rows :] if rowwise else value
            self._by_row |= {str(place)} if rowwise else set()
        placeholders = {name: replacements[variable] for name, (variable, _) in outputs.items()}
        event = extension.target.by_row.shape[1:]
        name = extension.model.name
        self.likelihood = RowLikelihood(graph, name, rv, replacements, placeholders, event)
        self.outputs = [outputs[name][1] for name in self.likelihood.placeholders]
        self.function = extension.function(self.outputs)

    def arguments(self, values: Sequence[Array], rows: int | None = None) -> Arguments:
        """From the results of `function`."""
        named = dict(zip(self.likelihood.placeholders, values, strict=True))
        by_row = {name: x for name, x in named.items() if name in self._by_row}
        shared = {
            name: x[..., :1] if np.all(x == x[..., :1]) else x
            for name, x in named.items()
            if name not in by_row
        }
        return Arguments(by_row, shared, rows or self.extension.rows)
