"""The `terms` command."""

from argparse import Namespace
from dataclasses import replace

from bayespp._cli.outputs import check_outputs, deliver
from bayespp._cli.workers import executor_of
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.inputs import checks
from bayespp._core.results.result import Result
from bayespp._selection.means.estimating import marginal_means
from bayespp._selection.terms.selecting import select_terms
from bayespp.models._likelihoods.table import likelihood_of


def terms(arguments: Namespace) -> int:
    check_outputs(arguments, [arguments.file, arguments.predict])
    if arguments.new_groups and not arguments.predict:
        raise ModelError("--new-groups is for the rows of --predict.")
    if arguments.prob is not None and not arguments.means:
        raise ModelError("--prob is for the intervals of --means.")
    if arguments.order and likelihood_of(arguments.likelihood).holds != "ranks":
        raise ModelError("--order is for --likelihood ordinal.")
    prob = 0.9 if arguments.prob is None else checks.probability("--prob", arguments.prob)
    from bayespp._cli.forecasts import forecast_rows
    from bayespp._cli.formula_data import read_formula_data

    table, new_rows, notes = read_formula_data(arguments)
    names = (
        "likelihood",
        "prior_scale",
        "keep",
        "model_prior",
        "search",
        "tolerance",
        "checkpoint",
    )
    with executor_of(arguments) as executor:
        settings = {name: getattr(arguments, name) for name in names}
        ranking = select_terms(
            arguments.formula,
            table,
            noise_sd=arguments.error,
            executor=executor,
            random_seed=arguments.seed,
            **settings,
        )
    ranking, writers = replace(ranking, diagnostics=(*notes, *ranking.diagnostics)), {}
    more: dict[str, Result] = {}
    inputs = ranking._listing.submodels.design.inputs
    spelled = {name.casefold(): name for name in inputs} | {name: name for name in inputs}
    for place, text in enumerate(arguments.means, 1):
        names = tuple(name.strip().strip("`") for name in text.split("|"))
        variable, *by = (spelled.get(name) or spelled.get(name.casefold(), name) for name in names)
        with errors_prefixed(f"--means {text}"):
            means = marginal_means(ranking, variable, by=by, prob=prob, random_seed=ranking._seed)
        more["means" if place == 1 else f"means_{place}"] = means
    more["fit"] = ranking._best_fit()
    if new_rows is not None:
        more["predictions"] = predicted = forecast_rows(
            ranking, new_rows, inputs, new_groups=arguments.new_groups
        )
        writers["output"] = predicted.encoded
    return deliver(arguments, ranking, more, writers)
