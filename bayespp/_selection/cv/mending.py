"""Scoring an entry that draws cannot score, as a ratio of two evidences.

p(held out | kept) = p(held out and kept) / p(kept). SMC finds each side, wherever its mass lies.
"""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import note
from bayespp._core.results.text import counted
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import Progress
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.solve import solve
from bayespp._pymc.model.pointwise import Pointwise
from bayespp._selection.cv.split import Scored

MOST_REFITS = 1000
_MOST_MENDED_ROWS = 25  # with more, folds cost less
_TOLERANCE, _DRAWS = 0.04, 400  # the error of a sum of many scores hardly notices that


class Suspect(NamedTuple):
    """The rows of an entry, and a mask of the rows that it is predicted from."""

    test: Array
    kept: Array

    @property
    def both(self) -> Array:
        return self.kept | np.isin(np.arange(len(self.kept)), self.test)


def _log_evidence(
    problem: Problem,
    pointwise: Pointwise,
    kept: Array,
    tolerance: float,
    rng: np.random.Generator,
    report: Progress,
) -> tuple[float, float]:
    """Up to a constant that no row changes, with its Monte Carlo error."""
    if not pointwise.can_keep(kept):
        raise ModelError("Those rows of a series cannot be fitted alone.")
    if (
        run := solve(
            problem.keeping(pointwise, kept), Request(rng, tolerance, report, draws=_DRAWS)
        )
    ).doubts:
        raise ModelError(run.doubts[0].message)
    return run.log_z, run.mcse


def can_afford(count: int, *, joint: bool) -> bool:
    return 0 < count <= (MOST_REFITS if joint else _MOST_MENDED_ROWS)


@dataclass(frozen=True)
class Mender:
    """What the further fits of one cross-validation share."""

    problem: Problem
    pointwise: Pointwise
    rng: np.random.Generator
    executor: Executor | None
    report: Progress

    def mend(
        self, scored: Scored, suspects: Mapping[int, Suspect]
    ) -> tuple[Scored, dict[int, str]]:
        """The scores with those of the suspects replaced, and the reason for each that was not."""
        masks = {x.tobytes(): x for each in suspects.values() for x in (each.both, each.kept)}
        uses = Counter(x.tobytes() for each in suspects.values() for x in (each.both, each.kept))
        # The error of an evidence that many scores share adds up over them.
        tolerances = [_TOLERANCE / min(uses[key], 4) for key in masks]
        work = zip(masks.values(), tolerances, self.rng.spawn(len(masks)), strict=True)
        tasks = {
            k: partial(_log_evidence, self.problem, self.pointwise, *task)
            for k, task in enumerate(work)
        }
        ended = dict(parallel.outcomes(tasks, self.executor, self.report, "refit"))
        outcomes = {key: ended[number] for number, key in enumerate(masks)}
        scores, signs, failures = scored.pointwise.copy(), Counter[bytes](), {}
        for entry, each in suspects.items():
            both, kept = (outcomes[x.tobytes()] for x in (each.both, each.kept))
            if errors := [x for x in (both, kept) if isinstance(x, BaseException)]:
                if not isinstance(errors[0], ModelError):
                    raise errors[0]
                failures[entry] = f"A new fit did not help. {errors[0]}"
                continue
            scores[entry] = both[0] - kept[0]
            signs.update({each.both.tobytes(): 1, each.kept.tobytes(): -1})
        variance = scored.mcse**2 + sum((n * outcomes[key][1]) ** 2 for key, n in signs.items())
        found = list(scored.diagnostics)
        if count := len(suspects) - len(failures):
            message = f"The draws could not give {counted(count, 'score')}, so new fits did."
            found.append(note("refitted", message, count))
        return scored._replace(pointwise=scores, mcse=variance**0.5, diagnostics=found), failures
