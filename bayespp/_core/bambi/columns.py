"""The arrays that Bambi puts into its PyMC model, for the training rows and for a user's table."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.columns import column_names, complete_table
from bayespp._core.inputs.labels import place_of


def name_of(term: Any) -> str:
    """That of a term's variable in the PyMC model."""
    return term.alias or term.name


class _Column(NamedTuple):
    training: Array
    at: Callable[[pd.DataFrame], Any]


def _filled(value: float, rows: int) -> _Column:
    return _Column(np.full(rows, value), lambda table: np.full(len(table), value))


def _design(terms: list[Any], centred: bool) -> _Column:
    training = np.column_stack([term.data for term in terms])
    centre = training.mean(axis=0) if centred else 0

    def at(table: pd.DataFrame) -> Array:
        return np.column_stack([term.term.eval_new_data(table) for term in terms]) - centre

    return _Column(training - centre, at)


def _hsgp_inputs(term: Any, table: pd.DataFrame | None) -> Array:
    x = term.data_centered if table is None else term.term.eval_new_data(table) - term.mean
    return np.asarray(x) / (term.maximum_distance if term.scale_predictors else 1)


def _hsgp_basis(term: Any, table: pd.DataFrame | None) -> Array:
    return term.hsgp.prior_linearized(_hsgp_inputs(term, table))[0].eval(mode="FAST_COMPILE")


def _totals(response: Any, table: pd.DataFrame) -> Array:
    """The number of trials in each row of a multinomial."""
    if response.term.var_names <= set(table.columns):
        return np.sum(response.term.eval_new_data(table), axis=1)
    if np.ptp(totals := response.data.sum(axis=1)):
        raise ModelError(
            "The rows have different totals, so give the columns "
            f"{sorted(response.term.var_names)} too. Only their sum is read."
        )
    return np.full(len(table), totals[0])


def _factors(term: Any, table: pd.DataFrame) -> list[list[Any]]:
    parts = [
        table[part.name] if part.name in table else part.call.eval(table, part.env)
        for part in term.term.factor.components
    ]
    return [list(part if isinstance(part, pd.Series) else part.data) for part in parts]


def _depends_on_other_rows(name: str) -> ModelError:
    return ModelError(
        f"In {name}, a transform reads all the rows at once, as np.mean(x) does, so new rows would "
        "change the fitted model. Use center(x) or scale(x), or compute the column beforehand."
    )


def _group_labels(term: Any, rows: pd.DataFrame, both: pd.DataFrame) -> list[Any]:
    """Of the query, which follows the training `rows` in `both`. Bambi's labels are their text."""
    columns = []
    for known, labels in zip(_factors(term, rows), _factors(term, both), strict=True):
        find = place_of(levels := list(dict.fromkeys(known)))
        places = {label: find(label) for label in set(labels)}
        labels = [x if (place := places[x]) is None else levels[place] for x in labels]
        if labels[: len(known)] != known:
            raise _depends_on_other_rows(term.name)
        columns.append(labels[len(known) :])
    return [":".join(map(str, row)) for row in zip(*columns, strict=True)]


def after_the_training_rows(name: str, training: Array, both: Any) -> Array:
    """A transform sees the query after the training rows, which must keep their values."""
    old, new = np.split(np.asarray(both), [len(training)])
    slack = 1e-9 * np.ptp(training, axis=0).ravel()
    if not np.allclose(old.reshape(len(old), -1), training.reshape(len(old), -1), 1e-9, slack):
        raise _depends_on_other_rows(name)
    return new


class BambiColumns:
    """`spec` is a built Bambi model."""

    def __init__(self, spec: Any) -> None:
        self.spec, self.parts = spec, list(spec.conditional_parameters.values())
        self._predictors = dict(self._of_terms())
        self.columns = self._predictors | dict(self._of_response())
        used = self.names | spec.response_term.term.var_names.intersection(spec.data.columns)
        self.rows = spec.data.dropna(subset=sorted(used)) if spec.dropna else spec.data

    def _at(self, name: str, table: pd.DataFrame, both: pd.DataFrame) -> Array:
        column = self.columns[name]
        if name not in self._predictors:
            return np.asarray(column.at(table))
        return after_the_training_rows(name, column.training, column.at(both))

    def _after_training(self, table: pd.DataFrame) -> pd.DataFrame:
        names = sorted(self.names)
        training, query = self.rows[names], table[names].copy()
        for name in names:  # so that labels keep their types
            if training[name].dtype.kind in "iu" and query[name].dtype.kind == "f":
                is_whole = (query[name] % 1 == 0).all()
                query[name] = query[name].astype(int if is_whole else float)
        return pd.concat([training, query]).set_axis(range(len(training) + len(query)))

    def _processes(self) -> list[Any]:
        return [t for p in self.parts for t in p.hsgp_terms.values() if t.by_levels is None]

    def _of_terms(self) -> Iterator[tuple[str, _Column]]:
        for part in self.parts:
            if terms := list(part.common_terms.values()):
                centred = bool(part.intercept_term and self.spec.center_predictors)
                yield f"the predictors of {part.name}", _design(terms, centred)
            for term in part.offset_terms.values():
                yield term.name, _Column(term.data.squeeze(), term.term.eval_new_data)
            for term in part.group_specific_terms.values():
                yield (
                    f"the predictor of {term.name}",
                    _Column(term.predictor, term.term.expr.eval_new_data),
                )
        for term in self._processes():
            yield term.name, _Column(_hsgp_basis(term, None), partial(_hsgp_basis, term))

    def _of_response(self) -> Iterator[tuple[str, _Column]]:
        response, kind = self.spec.response_term, self.spec.family.likelihood.name
        rows = len(response.data)
        if response.term.kind == "proportion":
            yield "the trials", _Column(response.data[:, 1], response.term.eval_new_data)
        if kind in ("Multinomial", "DirichletMultinomial"):
            yield "the totals", _Column(response.data.sum(axis=1), partial(_totals, response))
        if kind in ("Multinomial", "Categorical"):  # Bambi pads these with a reference class
            yield from (("the ones", _filled(1.0, rows)), ("the zeros", _filled(0.0, rows)))
        if response.is_censored:  # a new observation is not
            y, status = response.data[:, 0], response.data[:, 1]
            for name, side in (("lower", -1), ("upper", 1)):
                free = _filled(side * np.inf, rows)
                yield (
                    f"the {name} bounds",
                    free._replace(training=np.where(status == side, y, free.training)),
                )

    def _table(self, inputs: Any) -> pd.DataFrame:
        others = [name for name in column_names(inputs) if name in self.rows]
        return complete_table(inputs, sorted(self.names), others).reset_index(drop=True)

    @property
    def names(self) -> set[str]:
        """The columns of the data that the predictors are made from."""
        terms = [term.term for part in self.parts for term in part.terms.values()]
        return {name for term in terms for name in term.var_names}.intersection(
            self.spec.data.columns
        )

    def encode(self, inputs: Any, dims: Mapping[str, Any]) -> dict[str, Any]:
        """Each array at these inputs, and the labels of each factor under its dimension's name."""
        both = self._after_training(table := self._table(inputs))
        try:
            arrays = {name: self._at(name, table, both) for name in self.columns}
        except ModelError:
            raise
        except KeyError as error:
            raise ModelError(
                f"Values are missing for {error}. Give every input of the model."
            ) from None
        except (ValueError, TypeError) as error:
            raise ModelError(
                f"The formula cannot be worked out at these inputs. {error}"
            ) from error
        for a, b in combinations(arrays, 2):  # the PyMC model is read by the arrays' values
            same = np.array_equal(
                self.columns[a].training.ravel(), self.columns[b].training.ravel()
            )
            if same and not np.array_equal(arrays[a].ravel(), arrays[b].ravel()):
                raise ModelError(f"The data cannot tell {a!r} from {b!r}, but these inputs do.")
        terms = [term for part in self.parts for term in part.group_specific_terms.values()]
        labels = {dims[name_of(term)][0]: _group_labels(term, self.rows, both) for term in terms}
        return {"__obs__": table.index, **arrays, **labels}

    def reaches(self, inputs: Any) -> Iterator[tuple[Array, Array]]:
        """For each HSGP, the training inputs and these ones, scaled to a boundary at -1 and 1."""
        for term in self._processes():
            trained, queried = _hsgp_inputs(term, None), _hsgp_inputs(term, self._table(inputs))
            centre = (trained.max(axis=0) + trained.min(axis=0)) / 2
            yield (trained - centre) / term.L[0], (queried - centre) / term.L[0]
