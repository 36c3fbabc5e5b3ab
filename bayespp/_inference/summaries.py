"""A posterior in numbers and tables: by parameter, or by hypothesis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.interfaces.family import Family
from bayespp._core.interfaces.linear_predictor import with_ratios
from bayespp._core.interfaces.posterior import Curved, Enumerated, Posterior
from bayespp._core.results.result import Block, FrozenDict, frozen
from bayespp._core.results.text import Table, and_more, cells_of, number
from bayespp._inference.prediction import Interval

_SHOWN = 30
_MOST_LISTED = 10_000


def element_name(name: str, index: tuple[int, ...], labels: Sequence[Sequence[Any]] = ()) -> str:
    places = [
        labels[k][i] if k < len(labels) and i < len(labels[k]) else i for k, i in enumerate(index)
    ]
    return f"{name}[{', '.join(map(str, places))}]" if index else name


def singles_first(names: Iterable[str], values: Mapping[str, Any]) -> list[str]:
    """So that no vector buries a single number."""
    return sorted(names, key=lambda name: np.ndim(values[name]) > 0)


class ParameterSummary:
    """One row for each element of each variable. A point estimate shows standard errors."""

    def __init__(self, posterior: Posterior, family: Family, *, is_point: bool) -> None:
        self.posterior, self.family, self.is_point = posterior, family, is_point

    @cached_property
    def mean(self) -> Mapping[str, Any]:
        return frozen(self.posterior.mean())

    @cached_property
    def sd(self) -> Mapping[str, Any]:
        return frozen(self.posterior.sd())

    @cached_property
    def _error_axes(self) -> Mapping[str, Array]:
        known = self.posterior.error_axes() if isinstance(self.posterior, Curved) else {}
        unknown = {name: np.full((*np.shape(x), 1), np.nan) for name, x in self.mean.items()}
        return {name: known.get(name, axes) for name, axes in unknown.items()}

    @cached_property
    def standard_errors(self) -> Mapping[str, Any]:
        return frozen({name: np.hypot.reduce(x, axis=-1) for name, x in self._error_axes.items()})

    def correlations(self) -> pd.DataFrame:
        labels, names, indexes = zip(*islice(self.elements(), _MOST_LISTED), strict=True)
        axes = [self._error_axes[name][index] for name, index in zip(names, indexes, strict=True)]
        rows = np.array(np.broadcast_arrays(*axes))
        with np.errstate(all="ignore"):
            rows /= np.hypot.reduce(rows, axis=1, keepdims=True)
        return pd.DataFrame((rows @ rows.T).clip(-1, 1), labels, labels)

    def interval(self, prob: float) -> Mapping[str, Interval]:
        tail = (1 - prob) / 2
        lower, upper = (frozen(self.posterior.quantile(level)) for level in (tail, 1 - tail))
        return FrozenDict({name: Interval(lower[name], upper[name]) for name in lower})

    def point(self) -> Mapping[str, Any]:
        """The point on which a point estimate has all its mass."""
        return self.mean

    def shares(self, count: int) -> dict[str, float] | None:
        """The probabilities of the leading hypotheses, where hypotheses have labels."""
        return None

    def elements(
        self, names: Sequence[str] | None = None
    ) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        """The label, the variable and the index of each number."""
        for name in names or singles_first(self.family.reported or self.mean, self.mean):
            labels = self.family.axis_labels(name)
            for index in np.ndindex(np.shape(self.mean[name])):
                yield element_name(name, index, labels), name, index

    def printed(self) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        """The same without the effects of groups."""
        return (each for each in self.elements() if each[1] not in self.family.by_group)

    def _rows(
        self, elements: Iterable[tuple[str, str, tuple[int, ...]]], prob: float, *, ratios: bool
    ) -> Iterator[tuple[str, dict[str, float]]]:
        columns: dict[str, Mapping[str, Any]] = {"estimate": self.mean}
        if self.is_point:
            columns["standard_error"] = self.standard_errors
        else:
            bounds, columns = self.interval(prob), {"mean": self.mean, "sd": self.sd}
            for side in Interval._fields:
                columns[side] = {name: getattr(pair, side) for name, pair in bounds.items()}
        for label, name, index in elements:
            row = {key: np.asarray(c[name])[index].item() for key, c in columns.items()}
            if ratios and not self.is_point:
                own = row if name in self.family.effects else dict.fromkeys(row, np.nan)
                row = with_ratios(own, self.family.link) | row
                row = {key: row[key] for key in (*columns, *row)}
            yield label, row

    def table(
        self, prob: float = 0.9, *, ratios: bool = False, names: Sequence[str] | None = None
    ) -> pd.DataFrame:
        rows = self._rows(self.elements(names), prob, ratios=ratios)
        return pd.DataFrame.from_dict(dict(rows), orient="index")

    def data(self) -> dict[str, Any]:
        errors = {"standard_errors": self.standard_errors} if self.is_point else {}
        return {"mean": self.mean, "sd": self.sd, **errors}

    def blocks(self) -> list[Block]:
        header = {"lower": "5%", "upper": "95%"}
        shown = [
            (label, {key: x for key, x in row.items() if not key.endswith(("_lower", "_upper"))})
            for label, row in self._rows(islice(self.printed(), _SHOWN), 0.9, ratios=True)
        ]
        names = [header.get(key, key.replace("_", " ")) for key in shown[0][1]] if shown else []
        cells = [[label, *cells_of(values)] for label, values in shown]
        sizes = {name: np.size(self.mean[name]) for name in self.family.reported or self.mean}
        grouped = sum(sizes.get(name, 0) for name in self.family.by_group)
        rest = [f"  The table has {grouped:,} effects of groups too."] if grouped else []
        return [
            Table(["", *names], cells),
            *and_more(sum(sizes.values()) - grouped - len(shown)),
            *rest,
        ]


class HypothesisSummary(ParameterSummary):
    """One row for each hypothesis that is still possible, the most probable first."""

    posterior: Any  # a Posterior that is also Enumerated

    def point(self) -> Mapping[str, Any]:
        return FrozenDict({self.posterior.variable: self.posterior.leading(1)[0][0]})

    def shares(self, count: int) -> dict[str, float]:
        return {str(label): share for label, share in self.posterior.leading(count)}

    def table(
        self, prob: float = 0.9, *, ratios: bool = False, names: Sequence[str] | None = None
    ) -> pd.DataFrame:
        rows = self.posterior.leading(len(self.posterior.shares))
        return pd.DataFrame(rows, columns=["hypothesis", "probability"]).set_index("hypothesis")

    def data(self) -> dict[str, Any]:
        return super().data() | {"probs": dict(self.posterior.leading(_MOST_LISTED))}

    def blocks(self) -> list[Block]:
        if self.is_point:
            return [f"  {self.posterior.leading(1)[0][0]}"]
        rows = [[str(label), number(share)] for label, share in self.posterior.leading(_SHOWN)]
        hidden = int(np.count_nonzero(self.posterior.shares)) - len(rows)
        return [Table(["hypothesis", "probability"], rows), *and_more(hidden)]


def summarise(posterior: Posterior, family: Family, *, is_point: bool) -> ParameterSummary:
    """Summarise a posterior in the terms that its family's users know."""
    view = family.interpret(posterior)
    kind = HypothesisSummary if isinstance(view, Enumerated) else ParameterSummary
    return kind(view, family, is_point=is_point)
