"""The arrays of a model that take new values in prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.family import Curve
from bayespp._pymc.internals import Constant, DenseTensorType, RandomVariable, ancestors
from bayespp._pymc.model.distributions import components, is_discrete
from bayespp._pymc.model.expressions import depends_on, is_integer
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.reshaping import Rebuilder, is_distribution, lengthened
from bayespp._pymc.predict.lookups import Lookup, find_lookups
from bayespp._pymc.predict.observed import Observed, choose_target, observed_variables

NEEDS_DATA = 'Wrap each input as x = pm.Data("x", values) and use that x in the likelihood.'


@dataclass(frozen=True, eq=False)
class Input:
    """An array with an entry for each row, or for each group, and the variables that hold it."""

    name: str
    variables: tuple[Any, ...]
    array: Array
    whole: bool = False  # data that happened to be whole numbers must still take fractions
    lookups: tuple[Lookup, ...] = ()  # those of which it is the source
    modelled: Observed | None = None  # for an input that has a distribution of its own

    @property
    def dim(self) -> str | None:
        """The dimension whose labels stand for this input's values."""
        dims = {lookup.dim for lookup in self.lookups} - {None}
        return dims.pop() if len(dims) == 1 else None

    @property
    def _dtype(self) -> str:
        if not self.whole:
            return "float64"
        return "bool" if self.array.dtype == bool else np.result_type(self.array.dtype, int).name

    def typed(self, values: Array) -> Array:
        return values.astype(self._dtype, copy=False)

    def placeholder(self) -> Any:
        own = self.variables[0].type.shape[1 : self.array.ndim]
        return pt.tensor(dtype=self._dtype, shape=(None, *own))

    def replacements(self, value: Any) -> dict[Any, Any]:
        return {v: pt.shape_padright(value, v.ndim - value.ndim) for v in self.variables}


def _variables_of(inputs: Sequence[Input]) -> set[Any]:
    return {variable for each in inputs for variable in each.variables}


def as_constants(arrays: Mapping[Input, Array]) -> dict[Any, Any]:
    """The replacements that give these inputs these values."""
    each = (own.replacements(pt.constant(own.typed(values))) for own, values in arrays.items())
    return {old: new for replacements in each for old, new in replacements.items()}


def parameter_inputs(graph: ModelGraph, rv: Any) -> list[Any]:
    """What a distribution, and those that it is built from, take as numbers."""
    found: dict[Any, None] = {}
    for variable in rv.owner.inputs:
        if is_distribution(variable) and variable not in graph.pymc.basic_RVs:
            found |= dict.fromkeys(parameter_inputs(graph, variable))
        elif isinstance(variable.type, DenseTensorType):
            found[variable] = None
    return list(found)


def _values_of(graph: ModelGraph, rv: Any) -> list[Any]:
    """The parameters of a distribution, without its size, which new rows replace."""
    parts = components(rv, [other for other in graph.pymc.basic_RVs if other is not rv])
    sizes = [
        part.owner.op.size_param(part.owner)
        for part in parts
        if isinstance(part.owner.op, RandomVariable) or "[size]" in _signature(part)
    ]
    steps = [v for part in parts if "(s)" in _signature(part) for v in part.owner.inputs]
    sizes += [v for v in steps if is_integer(v) and not v.ndim]
    return [v for v in parameter_inputs(graph, rv) if v not in sizes]


def _signature(rv: Any) -> str:
    return getattr(rv.owner.op, "extended_signature", None) or ""


class ModelInputs:
    """`by_row` are the inputs that reach the target, directly or through its latent variables."""

    def __init__(self, graph: ModelGraph, target: Observed | str | None = None) -> None:
        self.graph, observed = graph, observed_variables(graph)
        self.target = (
            target if isinstance(target, Observed) else choose_target(graph, observed, target)
        )
        self.others = [each for each in observed.values() if each is not self.target]
        self.rows, self.name = len(np.atleast_1d(self.target.by_row)), self.target.name
        self.lookups = find_lookups(graph, self.target.rv)
        self.direct = self._chosen(self._reached([]))

    def _reached(self, through: Sequence[Any], rv: Any = None) -> set[Any]:
        """What the target, or `rv`, reads directly or `through` the priors of latent variables."""
        stops = [*self.graph.pymc.basic_RVs, *(each.variable for each in self.others)]
        found, waiting = set[Any](), [self.target.rv if rv is None else rv]
        while waiting:
            new = set(ancestors(_values_of(self.graph, waiting.pop()), blockers=stops)) - found
            found |= new
            waiting += new.intersection(through)
        return found

    def _candidates(self, reached: set[Any]) -> list[Input]:
        """Every stored array that has a name, of whatever length."""
        found = [
            self._modelled(each)
            for each in self.others
            if each.array.ndim and reached.intersection(self._modelled(each).variables)
        ]
        taken = _variables_of(found)
        found += [
            Input(variable.name, (variable,), self.graph.snapshot.evaluate([variable])[0])
            for variable in self.graph.data
            if variable in reached and variable not in taken
        ]
        return found + self._constant_inputs(reached, taken)

    def _modelled(self, observed: Observed) -> Input:
        """An observed input takes the name of its `pm.Data`, if one holds all of its values."""
        stores = [v for v in self.graph.data if depends_on([observed.value], [v])]
        own = stores if len(stores) == 1 and np.isfinite(observed.array).all() else []
        own = [
            v for v in own if np.array_equal(self.graph.snapshot.evaluate([v])[0], observed.array)
        ]
        name = own[0].name if own else observed.name
        return Input(name, (observed.variable, *own), observed.array, modelled=observed)

    def _constant_inputs(self, reached: set[Any], taken: set[Any]) -> list[Input]:
        """Constants are named by the dimension that they index, or else by the model's family."""
        constants = [
            v for v in reached if isinstance(v, Constant) and isinstance(v.type, DenseTensorType)
        ]
        found = []
        for dim in dict.fromkeys(lookup.dim for lookup in self.lookups if lookup.dim):
            sources: list[Any] = [lookup.source for lookup in self.lookups if lookup.dim == dim]
            own = [v for v in sources if v in constants]
            if own and all(np.array_equal(v.data, own[0].data) for v in own):
                found.append(Input(dim, tuple(own), own[0].data))
        for name, array in self.graph.model._family.training_arrays.items():
            held = taken | _variables_of(found)
            if own := [v for v in constants if v not in held and _holds(v.data, array)]:
                dtype = np.result_type(*(v.dtype for v in own))
                found.append(Input(name, tuple(own), array.astype(dtype)))
        return found

    def _described(self, each: Input) -> Input:
        indices = [lookup.index for lookup in self.lookups]
        tests = [v for v in ancestors(indices) if getattr(v.type, "dtype", "") == "bool"]
        indexes = not set(ancestors(indices, blockers=tests)).isdisjoint(each.variables)
        counts = [
            parameter
            for part in components(self.target.rv, self.graph.pymc.free_RVs)
            if is_discrete(part)
            for parameter in _values_of(self.graph, part)
            if is_integer(parameter)
        ]
        counted = bool(set(each.variables) & {*counts, *ancestors(counts)})
        whole = counted or (indexes and not np.any(each.array % 1))
        lookups = tuple(lookup for lookup in self.lookups if lookup.source in each.variables)
        return replace(each, whole=whole, lookups=lookups)

    def _chosen(self, reached: set[Any]) -> dict[str, Input]:
        found = {each.name: each for each in self._candidates(reached)}
        names = [name for name, each in found.items() if each.array.shape[:1] == (self.rows,)]
        if (wanted := self.graph.model.inputs) is not None:
            names = [name for name in wanted if name in names]
        return {name: self._described(found[name]) for name in names}

    @cached_property
    def latent_by_row(self) -> list[Any]:
        lengths = {self.rows, self.rows - 1}
        return [p.rv for p, shape in self.graph.shapes.items() if lengths & set(shape)]

    @cached_property
    def by_row(self) -> dict[str, Input]:
        return self._chosen(self._reached(self.latent_by_row)) | self.direct

    @cached_property
    def upstream(self) -> dict[str, Input]:
        """The inputs that reach the target only through a mediator, and serve to draw it."""
        found, waiting = dict(self.by_row), list(self.by_row.values())
        while waiting:
            if mediator := waiting.pop().modelled:
                more = self._chosen(self._reached([], mediator.rv))
                waiting += [each for name, each in more.items() if name not in found]
                found = more | found
        return {name: each for name, each in found.items() if name not in self.by_row}

    def curves(self) -> list[Curve]:
        """Along the only `pm.Data` input or, without any, along each constant array of numbers."""
        y, named = self.target.by_row, list(self.by_row.values())
        if y.ndim != 1 or self.lookups or len(named) > 1 or not np.isfinite(y).all():
            return []
        if named:
            arrays = [(named[0].name, named[0].array)]
        else:
            dense = (v for v in ancestors([self.target.rv]) if isinstance(v.type, DenseTensorType))
            arrays = [("x", v.data) for v in dense if isinstance(v, Constant)]
        return [
            Curve(x.ravel().astype(float), y, (name, self.name), fixed=not named)
            for name, x in arrays
            if x.size == len(y) and x.ndim and np.isfinite(x).all() and len(np.unique(x)) > 2
        ]

    def check_declared(self) -> None:
        for name in self.graph.model.inputs or ():
            if name not in self.by_row | self.upstream:
                raise self.unreached_error(name)

    @cached_property
    def everything(self) -> set[Any]:
        """All that the target depends on."""
        return self._reached(self.graph.pymc.free_RVs)

    def by_group(self, length: int) -> dict[str, Input]:
        """The arrays with an entry for each of `length` groups, which a new group must add to."""
        return {
            each.name: self._described(each)
            for each in self._candidates(self.everything)
            if each.array.shape[:1] == (length,) and each.name not in self.direct
        }

    def indices_at(
        self, arrays: Mapping[Input, Array], lookups: Sequence[Lookup] | None
    ) -> Iterator[tuple[str, Lookup, Array]]:
        """Each index that these inputs determine, with the name of one of them and its values."""
        for lookup in self.lookups if lookups is None else lookups:
            feeding = [each for each in arrays if depends_on([lookup.index], each.variables)]
            if feeding and lookup.source is not None:
                yield feeding[0].name, lookup, arrays[feeding[0]].astype(int) - lookup.offset
            elif feeding and not depends_on([lookup.index], self._outer_indices(lookup)):
                index = Rebuilder(self.graph.snapshot, as_constants(arrays))(lookup.index)
                yield feeding[0].name, lookup, self.graph.snapshot.evaluate([index])[0]

    def _outer_indices(self, lookup: Lookup) -> list[Any]:
        """An index that is itself looked up is in range if the first one is."""
        return [other.index for other in self.lookups if other.index is not lookup.index]

    def fixed_arrays(self, lengths: dict[int, int], known: Sequence[Input]) -> list[Any]:
        """The arrays of these old lengths that have no way to become longer."""
        held = _variables_of(known)
        stored = [
            v for v in self.everything - held if not v.owner and isinstance(v.type, DenseTensorType)
        ]
        arrays = self.graph.snapshot.evaluate(stored)
        return [v for v, x in zip(stored, arrays, strict=True) if lengthened(x, lengths) is None]

    @property
    def without_inputs(self) -> str:
        return f"No pm.Data feeds {self.name!r}, so it has no inputs to change. {NEEDS_DATA}"

    @property
    def across_rows(self) -> str:
        return (
            f"{self.name!r} depends on {list(self.by_row)} across rows, as through x.mean() "
            "inside the model, so new rows would change each other's predictions. Compute such "
            "statistics in NumPy beforehand: x - x_train.mean(). If one of these is not an input, "
            "list those that are with bp.Model(model, inputs=[...])."
        )

    def unreached_error(self, name: str) -> ModelError:
        return ModelError(
            f"The input {name!r} never reaches {self.name!r} row by row, so new values would "
            f"change nothing. Build the likelihood from what pm.Data({name!r}, ...) returns, "
            f"with one row for each of {self.name!r}."
        )


def _holds(constant: Array, array: Array) -> bool:
    """Whether a constant is this array, with perhaps some more axes of length 1."""
    alike = constant.shape[: array.ndim] == array.shape and constant.size == array.size
    return alike and np.allclose(constant.reshape(array.shape), array, rtol=1e-12, atol=1e-12)
