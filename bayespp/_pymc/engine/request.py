"""What is asked of the engine, and the size of a run for it.

Sizes follow the work in one evaluation. A clock would make seeds unrepeatable.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bayespp._core.runtime.progress import Progress
from bayespp._numerics.budget import Budget
from bayespp._numerics.importance.estimator import DRAWS, EFFECTIVE_SHARE
from bayespp._numerics.target import Target

# Work is counted in array elements, each of which takes about a nanosecond.
_MOST_EVALUATIONS = 1e7
_TEMPERING_WORK = 4e11


@dataclass(frozen=True)
class Request:
    rng: np.random.Generator
    tolerance: float
    report: Progress
    method: Literal["auto", "smc"] = "auto"
    particles: int | None = None
    draws: int = DRAWS  # of importance sampling, of which most are effective
    collapses: bool = True  # whether a block may be integrated out
    most_tempered: float = np.inf  # dimensions, above which SMC declines
    every_labelling: bool = False  # for draws that are counted, and not summarised

    @property
    def one_labelling(self) -> bool:
        """Whether the draws of interchangeable parts are put in one order."""
        return self.method == "auto" and not self.every_labelling

    def with_options(self, options: Mapping[str, Any]) -> "Request":
        """Those of the user."""
        collapses = options.get("start") != "prior"
        return replace(self, particles=options.get("particles"), collapses=collapses)

    def budget(self, usual: Budget) -> Budget:
        """For importance sampling. Fewer draws than usual also need a less careful proposal."""
        if self.draws >= DRAWS:
            return replace(usual, effective=max(usual.effective, EFFECTIVE_SHARE * self.draws))
        return replace(
            usual,
            effective=EFFECTIVE_SHARE * self.draws,
            pilot=min(usual.pilot, max(self.draws // 4, 150)),
        )


def _search_starts(target: Target, work: float) -> int:
    slopes = 2 if target.terms and target.terms().gradient else target.dimension
    return int(max(min(6e6 / (work * slopes), 2000), np.clip(1e7 / (work * slopes), 6, 20)))


def plan(
    target: Target, work: float, particles: int | None = None, *, short: bool = False
) -> Budget:
    """A `short` run has a stage or two, so it can afford more particles, and needs fewer."""
    work += 40 * target.dimension + target.dimension**2 / 10 + 300
    affordable = int(np.clip(2e7 / work, 125, 4000))
    if short:
        fewest = np.clip(1e9 / work, 50, 125)
        usual = max(int(np.clip(1e8 / work, fewest, 500)), 2 * target.dimension + 40)
    else:
        usual = max(min(affordable, 500), 2 * target.dimension + 100)
    chosen = particles or usual
    evaluations = np.clip(1e10 / work, (30 if short else 100) * chosen, _MOST_EVALUATIONS)
    return Budget(
        chosen,
        max(chosen, affordable),
        _search_starts(target, work),
        float(evaluations),
        _TEMPERING_WORK / work * max(1, chosen / usual) ** 2,
        max(int(np.clip(5e7 / work, 150, 1000)), 15 * target.dimension),
        float(np.clip(2e7 / work, EFFECTIVE_SHARE * DRAWS, 2 * DRAWS)),
    )
