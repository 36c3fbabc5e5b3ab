"""Marginal means, as a result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.linear_predictor import RATIOS, Functions, with_antilogs
from bayespp._core.results.result import Block, Result
from bayespp._core.results.text import (
    INCONCLUSIVE,
    Table,
    and_more,
    cells_of,
    estimate,
    number,
    percent,
    ratio,
    strength,
)
from bayespp._selection.means.grid import ReferenceGrid, label
from bayespp._selection.means.margins import Member, against_zero, summarised

_MOST_CONTRASTS, _MOST_SHOWN = 5000, 45
_SCALES = {"logit": "log odds", "log": "log rate"}


def _cells(row: Any) -> list[str]:
    return cells_of({key: row[key] for key in ("mean", "sd", "lower", "upper")})


def _labels(key: Any) -> list[str]:
    return list(map(label, key if isinstance(key, tuple) else [key]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MarginalMeans(Result):
    """The mean response at each level of a variable, from `marginal_means`.

    Attributes:
        prob: The probability of the intervals.

    Example:
        >>> import bayespp as bp
        >>> data = {"feed": list("aaaabbbb"), "gain": [1.1, 0.7, 1.4, 0.8, 3.2, 2.9, 2.7, 3.2]}
        >>> fit = bp.fit(bp.models.regression("gain ~ feed", data))
        >>> list(bp.marginal_means(fit, "feed").contrasts().index)
        ['a - b']
    """

    prob: float
    _grid: ReferenceGrid
    _members: Sequence[Member]
    _functions: Functions
    _table: pd.DataFrame
    _source: str
    _stream: int

    _plot = "marginal_means"

    @property
    def table(self) -> pd.DataFrame:
        """The `mean`, `sd`, `lower` and `upper` of each cell, on the scale of the response.

        For a response `log(y)`, `geometric_mean` and its interval are on the scale of y. For
        several classes, each cell has a row for the probability of each.
        """
        return self._table.copy()

    @cached_property
    def _families(self) -> list[Array]:
        """The cells that are compared with each other: those of one level of `by`."""
        cells, by = self._grid.cells, self._grid.names[1:]
        codes = (
            cells.groupby(by, sort=False).ngroup().to_numpy() if by else np.zeros(len(cells), int)
        )
        return [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]

    @property
    def _pair_count(self) -> int:
        return sum(math.comb(len(cells), 2) for cells in self._families)

    @property
    def _ratio(self) -> str | None:
        predictor = self._grid.predictor
        return "ratio" if predictor.logged else RATIOS.get(predictor.link)

    @cached_property
    def _contrasts(self) -> pd.DataFrame:
        grid, rng = self._grid, np.random.default_rng(self._stream)
        if grid.predictor.classes:
            raise ModelError(
                "Several classes have no one contrast. Use hypothesis on their effects."
            )
        if not 0 < self._pair_count <= _MOST_CONTRASTS:
            raise ModelError(
                f"There are {self._pair_count:,} pairs, and contrasts needs from 1 to "
                f"{_MOST_CONTRASTS:,}. Choose the levels with at=."
            )
        pairs = [(*pair, len(own)) for own in self._families for pair in combinations(own, 2)]
        places = pd.factorize(grid.cells[grid.names[0]])[0]
        first, second, levels = np.transpose(
            sorted(pairs, key=lambda x: tuple(places[list(x[:2])]))
        )
        functions = {name: rows[first] - rows[second] for name, rows in self._functions.items()}
        for name, rows in self._functions.items():  # what differs by rounding alone is the same
            functions[name] *= np.abs(functions[name]) > 1e-12 * np.abs(rows).max(axis=0)
        _, base = grid.predictor.logged or ("", math.e)
        columns = summarised(self._members, functions, self.prob, rng)
        columns = with_antilogs(columns, self._ratio, base)
        values, errors = against_zero(self._members, functions, rng)
        # All the levels are alike with probability 1/2 (Westfall, Johnson and Utts 1997).
        log_prior_odds = -special.logit(0.5 ** (2 / levels))
        columns |= {"log_bayes_factor": values, "mcse": errors}
        columns["probability"] = special.expit(values + log_prior_odds)
        keys, names = grid.cells.iloc[first].copy(), list(map(label, grid.cells[grid.names[0]]))
        keys[grid.names[0]] = [
            f"{names[i]} - {names[j]}" for i, j in zip(first, second, strict=True)
        ]
        index = pd.MultiIndex.from_frame(keys) if grid.names[1:] else pd.Index(keys.iloc[:, 0])
        return pd.DataFrame(columns, index=index)

    def contrasts(self) -> pd.DataFrame:
        """The difference of each pair of levels, within each level of `by`, on the link's scale.

        Any ratio stands beside it: of odds, of rates, or of y for `log(y)`.
        `log_bayes_factor` is for a difference against
        none, and its `mcse` is NaN where it is only approximate. `probability` is that of a
        difference, under prior odds that allow for the number of pairs.
        """
        return self._contrasts.copy()

    @property
    def _shows_contrasts(self) -> bool:
        is_asked = not self._grid.is_numeric or self._grid.names[0] in self._grid.at
        return is_asked and not self._grid.predictor.classes and 0 < self._pair_count <= _MOST_SHOWN

    def _data(self) -> dict[str, Any]:
        def records(table: pd.DataFrame, key: str) -> list[dict[str, Any]]:
            keys = (x if isinstance(x, tuple) else (x,) for x in table.index)
            pairs = zip(keys, table.to_dict("records"), strict=True)
            return [{key: own[0], "by": own[1:], **row} for own, row in pairs]

        variable, *by = self._table.index.names
        found = {"variable": variable, "by": by, "prob": self.prob}
        contrasts = records(self._contrasts, "contrast") if self._shows_contrasts else None
        return found | {"means": records(self._table, "level"), "contrasts": contrasts}

    def _checked(self) -> str:
        return "The fit passed its checks. The means take the model as true."

    def _title(self) -> str:
        return (
            f"Marginal means of {self._grid.predictor.response} by {' and '.join(self._grid.names)}"
        )

    def _verdict(self) -> str:
        if not self._shows_contrasts:
            return f"{self._title()}."
        likely = int((self._contrasts["probability"] > 0.9).sum())
        return f"{likely} of {self._pair_count} pairs differ with a probability over 0.9."

    @property
    def _bounds(self) -> list[str]:
        return [percent(level) for level in ((1 - self.prob) / 2, (1 + self.prob) / 2)]

    def _contrast_blocks(self) -> list[Block]:
        link, rows = self._grid.predictor.link, []
        name = self._ratio
        for key, row in self._contrasts.iterrows():
            factor = "~" * bool(np.isnan(row["mcse"])) + ratio(row["log_bayes_factor"])
            ratios = [number(row[name], 3)] if name else []
            rows.append([*_labels(key), *_cells(row), *ratios, factor, f"{row['probability']:.3f}"])
        header = [*self._grid.names, "mean", "sd", *self._bounds]
        header += [*([name.replace("_", " ")] if name else []), "Bayes factor", "probability"]
        scale = "" if link == "identity" else f", in {_SCALES.get(link, link)}"
        rough = ["  ~ marks an approximation."] * bool(self._contrasts["mcse"].isna().any())
        return [f"Differences{scale}:", Table(header, rows), *rough]

    def _methods_in_words(self) -> Iterator[str]:
        yield (
            "Marginal means weighted the levels of the other factors equally. The Bayes factor of "
            "each pair is a Savage-Dickey ratio, and its prior odds allowed for the number of "
            "pairs (Westfall, Johnson and Utts 1997)."
        )

    def _blocks(self) -> list[Block]:
        shown = self._table.head(_MOST_SHOWN)
        rows = [[*_labels(key), *_cells(row)] for key, row in shown.iterrows()]
        header = [*map(str, shown.index.names), "mean", "sd", *self._bounds]
        if logged := self._grid.predictor.logged:
            header += [f"geometric mean of {logged[0]}", *self._bounds]
            for row, antilogs in zip(rows, shown.filter(like="geometric").to_numpy(), strict=True):
                row += map(number, antilogs)
        return [
            self._title(),
            f"  {'; '.join([self._source, *self._grid.conditions()])}.",
            Table(header, rows),
            *and_more(len(self._table) - len(rows)),
            *(self._contrast_blocks() if self._shows_contrasts else []),
        ]

    def _findings(self) -> list[str]:
        (variable, *by), predictor, found = self._grid.names, self._grid.predictor, []
        name = self._ratio
        for key, row in self._contrasts.iterrows() if self._shows_contrasts else ():
            pair, *levels = _labels(key)
            within = "".join(f", with {x} = {level}" for x, level in zip(by, levels, strict=True))
            keys = [name, f"{name}_lower", f"{name}_upper"] if name else ["mean", "lower", "upper"]
            what = name.replace("_", " ") if name else f"difference in {predictor.response}"
            if predictor.logged:
                what = f"ratio of the geometric means of {predictor.logged[0]}"
            size, value = estimate(row[keys], self.prob), row["log_bayes_factor"]
            factor = "roughly " * bool(np.isnan(row["mcse"])) + ratio(value)
            grade = f", which is {INCONCLUSIVE}," * (strength(value) == INCONCLUSIVE)
            found.append(
                f"For {variable} {pair}{within}, the {what} was {size}, with a Bayes factor of "
                f"{factor} for a difference{grade} and a posterior probability of "
                f"{row['probability']:.2f}."
            )
        return found
