"""The `select` and `demo` commands."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayespp._cli.curves import curve_models
from bayespp._cli.outputs import check_outputs, deliver
from bayespp._cli.workers import comparison_options
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp._core.results.result import Block, Result
from bayespp._core.results.text import Table, with_error
from bayespp._selection.comparison.degrees import DEFAULT_MAX_DEGREE, select_polynomial
from bayespp._selection.comparison.plan import compare
from bayespp._selection.comparison.result import Comparison
from bayespp.models._designs.curves import MOST_DEGREE
from bayespp.models._likelihoods.table import likelihood_of

_MOST_Z = 4.0
_NOT_OF_SMC = ("lead-within-error", "misfit", "better-degree")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Agreement(Result):
    """SMC beside the closed form, degree by degree."""

    rows: list[dict[str, Any]]

    def _data(self) -> dict[str, Any]:
        return {"passed": self.reliable, "models": self.rows}

    def _checked(self) -> str:
        return "SMC agrees with the closed form, within its errors."

    def _blocks(self) -> list[Block]:
        rows = [
            [
                str(r["label"]),
                f"{r['exact']:.3f}",
                with_error(r["smc"], r["mcse"]),
                f"{r['z']:+.1f}",
            ]
            for r in self.rows
        ]
        errors = np.array([row["smc"] - row["exact"] for row in self.rows])
        return [
            "Check: SMC on the PyMC model, against the closed form",
            Table(["degree", "closed form", "SMC", "z"], rows),
            f"RMS difference: {np.sqrt(np.mean(errors**2)):.3f} nats.",
        ]


def _agreement(exact: Comparison, smc: Comparison) -> Agreement:
    rows, found = (
        [],
        [d for d in smc.diagnostics if d.level == "doubt" and d.code not in _NOT_OF_SMC],
    )
    for degree, score in smc.scores.items():
        known = exact.scores[degree].log_evidence
        z = (score.log_evidence - known) / score.mcse
        rows.append(
            {"label": degree, "exact": known, "smc": score.log_evidence, "mcse": score.mcse, "z": z}
        )
        if abs(z) > _MOST_Z:
            message = f"At degree {degree}, SMC is {abs(z):.1f} errors away from the closed form."
            found.append(graded("cross-check", message, abs(z), _MOST_Z, bad=True))
    return Agreement(rows=rows, diagnostics=tuple(found))


def _select(
    arguments: Namespace,
    x: Any,
    y: Any,
    groups: Any = None,
    errors: Any = None,
    new_rows: Any = None,
    new_errors: Any = None,
    notes: Sequence[Diagnostic] = (),
) -> int:
    more: dict[str, Result] = {}
    with comparison_options(arguments, groups=groups) as options:
        model = {
            "likelihood": arguments.likelihood,
            "noise_sd": errors,
            "splines": arguments.splines,
        }
        highest = DEFAULT_MAX_DEGREE if arguments.max_degree is None else arguments.max_degree
        run = partial(select_polynomial, x, y, highest, **model)
        if arguments.curve:
            models, remarks = curve_models(arguments, x, y, errors)
            ranking, notes = compare(models, **options), (*notes, *remarks)
        else:
            ranking = run(**options)
        if arguments.check and not ranking.failures:
            smc = ranking
            if (arguments.by, arguments.method) != ("evidence", "smc"):
                shared = {name: options[name] for name in ("random_seed", "executor", "checkpoint")}
                smc = run(method="smc", **shared)
            is_exact = arguments.by == "evidence" and arguments.method in ("auto", "exact")
            more["check"] = _agreement(ranking if is_exact else run(), smc)
    ranking, writers = replace(ranking, diagnostics=(*notes, *ranking.diagnostics)), {}
    if "file" in arguments and not ranking.failures:
        more["fit"] = ranking._best_fit()
    if new_rows is not None and not ranking.failures:
        from bayespp._cli.forecasts import forecast_rows

        more["predictions"] = predicted = forecast_rows(ranking, new_rows, [x.name], new_errors)
        writers["output"] = predicted.encoded
    failed = bool(ranking.failures) or ("check" in more and not more["check"].reliable)
    return deliver(arguments, ranking, more, writers, failed=failed)


def select(arguments: Namespace) -> int:
    checks.whole("--max-degree", arguments.max_degree or 0, 0, MOST_DEGREE)
    if arguments.prior and not arguments.curve:
        raise ModelError("--prior is for the parameters of a --curve.")
    if arguments.check and not likelihood_of(arguments.likelihood).is_conjugate:
        raise ModelError("--check needs a closed form, and only the normal likelihood has one.")
    check_outputs(arguments, [arguments.file, arguments.predict])
    from bayespp._cli.observations import read_data

    return _select(arguments, *read_data(arguments))


def demo(arguments: Namespace) -> int:
    check_outputs(arguments, [])
    if arguments.groups:
        raise ModelError("The demo's data have no column for --groups.")
    rng = np.random.default_rng(arguments.seed)
    x = rng.uniform(0, 1, 40)
    y = np.sin(2 * np.pi * x) + rng.normal(0, 0.25, len(x))
    if not arguments.json:
        print("Which polynomial do 40 noisy points of sin(2 pi x) support?\n")
    return _select(arguments, x, y)
