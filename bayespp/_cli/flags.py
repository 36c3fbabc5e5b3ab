"""The commands and their flags."""

import argparse
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from bayespp._cli import model_files, predicting, selecting, terms
from bayespp._core.results.text import printable
from bayespp._inference import fitting
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.comparison.criteria import CRITERIA
from bayespp._selection.marginal_likelihood import jobs as marginal
from bayespp._selection.terms.selecting import MODEL_PRIORS
from bayespp.models._likelihoods.record import LIKELIHOODS, Likelihood
from bayespp.models._likelihoods.table import likelihood_of, of_the_mean

type Add = Callable[..., Any]

_EXIT_CODES = """exit codes:
  0 answered, 1 incomplete or a check failed, 2 bad input, 130 interrupted"""
_EXECUTED = (
    "FILE is Python code that defines `model`, or a dict `models`.\n"
    "It is executed, so give only files that you trust."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}. See {self.prog} --help.\n")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)


def _lines(text: str) -> list[int]:
    spans = [re.fullmatch(r"([1-9]\d{0,6})(?:-([1-9]\d{0,6}))?", part) for part in text.split(",")]
    ranges = [range(int(x[1]), int(x[2] or x[1]) + 1) if x else range(0) for x in spans]
    if not all(ranges):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of lines, such as 1-4,27")
    return [line for each in ranges for line in each]


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, as in draws=2000")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _likelihood(suits: Callable[[Likelihood], bool], text: str) -> str:
    try:
        return likelihood_of(text, suits).name
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).rstrip(".")) from None


def _layout(description: str, examples: Sequence[str]) -> dict[str, Any]:
    lines = "".join(f"  bayespp {example}\n" for example in examples)
    return {
        "description": description,
        "epilog": f"examples:\n{lines}\n{_EXIT_CODES}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _output_flags(command: argparse.ArgumentParser, *, options: bool = True) -> Add:
    add = command.add_argument
    add("--seed", type=_seed, metavar="N", help="makes the run repeatable")
    if options:
        add(
            "--option",
            type=_option,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a setting of the sampler, such as draws=2000 or particles=1000",
        )
    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON")
    add("--plot", type=Path, metavar="FILE", help="save a picture as .png, .pdf or .svg")
    add("--report", type=Path, metavar="FILE", help="save everything as one HTML page")
    add("--strict", action="store_true", help="exit with 1 if the result is in doubt")
    return add


def _tolerance_flag(add: Add) -> None:
    add(
        "--tolerance",
        type=float,
        default=TOLERANCE,
        metavar="NATS",
        help="the Monte Carlo error to work towards (%(default)s)",
    )


def _evidence_flags(add: Add, methods: Sequence[str]) -> None:
    add("--method", choices=methods, default="auto", metavar="NAME", help=", ".join(methods))
    _tolerance_flag(add)


def _number_or_name(text: str) -> int | str:
    return text if text.isidentifier() else int(text)


def _worker_flags(group: Any) -> None:
    group.add_argument(
        "--checkpoint",
        type=Path,
        metavar="DIR",
        help="keep each finished model here, to resume from",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--jobs", type=int, default=1, metavar="N", help="processes to spread the models over")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster to spread them over")


def _comparison_flags(command: argparse.ArgumentParser, *, files: bool = False) -> None:
    group = command.add_argument_group("comparison")
    add = group.add_argument
    add("--by", choices=CRITERIA, default="evidence", help="what to rank by (evidence)")
    add("--beside", choices=CRITERIA, nargs="*", help="what else to show (evidence)")
    _evidence_flags(add, (*marginal.METHODS, "nuts"))
    _worker_flags(group)
    add = command.add_argument_group(
        "cross-validation, which by default leaves one out"
    ).add_argument
    splitter = ", or the name of a splitter that the file defines" if files else ""
    add(
        "--folds",
        type=_number_or_name if files else int,
        metavar="K",
        help=f"a number of folds{splitter}",
    )
    add("--stratify", action="store_true", help="give each fold a like share of y's values")
    source = "a variable of the file, or a column of its `data`" if files else "a column"
    add("--groups", metavar="NAME", help=f"{source}, whose labels are held out together")
    add("--joint", action="store_true", help="give each group, or each fold, one score")
    add("--future", type=int, metavar="N", help="train on N rows, and predict each next one")
    add("--horizon", type=int, default=1, metavar="H", help="predict H rows of the future together")


def _polynomial_flags(command: argparse.ArgumentParser) -> Add:
    add = command.add_argument
    add("--max-degree", type=int, metavar="N", help="the highest degree to try (9)")
    add("--splines", action="store_true", help="also try regression splines")
    add("--check", action="store_true", help="also run SMC, and set it beside the closed form")
    _comparison_flags(command)
    return _output_flags(command)


def _likelihood_flag(add: Add, suits: Callable[[Likelihood], bool]) -> None:
    kind, choices = partial(_likelihood, suits), [k for k, x in LIKELIHOODS.items() if suits(x)]
    add("--likelihood", type=kind, default="normal", metavar="NAME", help=", ".join(choices))


def _data_file_flags(command: argparse.ArgumentParser, add: Add) -> None:
    """`add` is for the outputs."""
    add("--save", type=Path, metavar="FILE", help="save the result, for bayespp predict")
    add("--predict", type=Path, metavar="FILE", help="predict at the rows of this table")
    _table_flags(command, add)


def _table_flags(command: argparse.ArgumentParser, add: Add) -> None:
    add("--output", type=Path, metavar="FILE", help="save predictions as .csv, .tsv or .xlsx")
    add = command.add_argument_group("for a file that is ambiguous").add_argument
    add(
        "--missing",
        action="append",
        default=[],
        metavar="VALUE",
        help="a value that stands for none, as in --missing=-999",
    )
    add(
        "--label",
        action="append",
        default=[],
        metavar="TEXT",
        help="a level, such as NA, that is no gap",
    )
    add("--spellings", choices=["merge", "keep"], help="whether Aa and aa are one level, or two")
    for flag, kind in (("--skip", "are no rows, such as 1-4,27"), ("--include", "are rows")):
        add(
            flag,
            type=_lines,
            action="extend",
            default=[],
            metavar="LINES",
            help=f"lines that {kind}",
        )
    add("--row-names", action="store_true", help="the header has no name for the first column")
    add("--quotes", action=argparse.BooleanOptionalAction, help='whether a " encloses a cell')
    add(
        "--first-year",
        type=int,
        metavar="YEAR",
        help="the earliest that two digits can mean (1969)",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="the order of day, month and year")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 (utf-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _add_select(commands: Any) -> None:
    summary = "choose the degree of a polynomial, or among your own curves"
    examples = [
        "select data.csv --x speed --y distance --plot fit.png",
        "select data.xlsx --x date --y cases --likelihood poisson --report cases.html",
        "select data.csv --x speed --y distance --by cv --predict new.csv --output out.csv",
        "select data.csv --x t --y n --curve 'a*exp(-x/s)' --prior a=0,100 --prior s=0.1,50,log",
        "select - --x speed --y distance --check --seed 1 --json < data.tsv",
    ]
    command = commands.add_parser(
        "select", help=summary, **_layout(f"{summary.capitalize()}.", examples)
    )
    command.set_defaults(run=selecting.select)
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx, or - for standard input")
    add("--x", required=True, metavar="COL", help="the column of inputs, by name or number from 1")
    add("--y", required=True, metavar="COL", help="the column of targets")
    add("--error", metavar="COL", help="a column with the error bar, or sd, of each y")
    _likelihood_flag(add, of_the_mean)
    add = command.add_argument_group("your own curves, in place of the polynomials").add_argument
    add("--curve", action="append", default=[], metavar="TEXT", help="such as 'a * exp(-x / s)'")
    add(
        "--prior",
        action="append",
        default=[],
        metavar="NAME=RANGE",
        help="such as a=0,10 or s=0.1,50,log or c='normal(0,1)', for every curve with that name",
    )
    add = _polynomial_flags(command)
    _data_file_flags(command, add)

    layout = _layout("Run select --check on a noisy sine.", ["demo", "demo --report demo.html"])
    command = commands.add_parser("demo", help="run select --check on a noisy sine", **layout)
    _polynomial_flags(command)
    picture = Path("bayespp-demo.png")
    command.set_defaults(run=selecting.demo, likelihood="normal", check=True, seed=0, plot=picture)
    command.set_defaults(curve=[])


def _add_terms(commands: Any) -> None:
    summary = "find which terms of a formula matter"
    examples = [
        "terms data.csv 'y ~ .' --plot terms.png",
        "terms data.xlsx 'score ~ drug * C(dose) + (1 | person)' --report terms.html",
        "terms data.csv 'days ~ age * sex' --likelihood negative-binomial --means 'age|sex'",
        "terms data.csv 'sick ~ age + smoker + bmi' --likelihood bernoulli --keep age",
    ]
    layout = _layout(f"{summary.capitalize()}.", examples)
    command = commands.add_parser("terms", help=summary, **layout)
    command.set_defaults(run=terms.terms)
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx, or - for standard input")
    add("formula", metavar="FORMULA", help="the largest model, in quotes")
    _likelihood_flag(add, bool)
    add("--error", metavar="COL", help="a column with the error bar, or sd, of each response")
    add("--keep", action="append", default=[], metavar="TERM", help="a term for every model")
    add("--order", metavar="A,B,C", help="the classes of an ordinal response, from the lowest")
    add(
        "--means",
        action="append",
        default=[],
        metavar="FACTOR",
        help="also give its marginal means and contrasts, or with 'a|b' those of a within each b",
    )
    add("--prob", type=float, metavar="P", help="the probability of their intervals (0.9)")
    add("--prior-scale", type=float, metavar="R", help="the width of the priors of the effects")
    add(
        "--model-prior",
        choices=MODEL_PRIORS,
        default=MODEL_PRIORS[0],
        help="every size equally probable (the default), or every model",
    )
    add("--search", action=argparse.BooleanOptionalAction, help="use MCMC, or list every model")
    _tolerance_flag(add)
    _worker_flags(command)
    add = _output_flags(command, options=False)
    add("--new-groups", action="store_true", help="let --predict name groups that are new")
    _data_file_flags(command, add)


def _add_predict(commands: Any) -> None:
    summary = "predict from a saved result"
    layout = _layout(f"{summary.capitalize()}.", ["predict crop.nc new.csv --output out.csv"])
    command = commands.add_parser("predict", help=summary, **layout)
    command.set_defaults(run=predicting.predict, plot=None, report=None)
    add = command.add_argument
    add("saved", type=Path, metavar="SAVED", help="a file from --save, or from bp.save")
    add("file", type=Path, metavar="FILE", help="the new rows, as CSV, TSV or xlsx")
    add("--new-groups", action="store_true", help="let them name groups that are new")
    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON")
    add("--strict", action="store_true", help="exit with 1 if the result is in doubt")
    _table_flags(command, add)


def _add_model_commands(commands: Any) -> None:
    for name, summary, more, examples in (
        ("fit", "fit a model", "", ["--method map", "--save-draws draws.nc"]),
        ("evidence", "compute a model's log evidence", "", ["--json", "--draws draws.nc"]),
        (
            "compare",
            "rank models of the same data",
            "",
            ["other.py", "--by cv --folds 10 --jobs 2", "--by cv --groups site --joint"],
        ),
        (
            "map-vs-posterior",
            "see whether the MAP estimate will do",
            "\nIt may define `held_out = (inputs, y)`, on which to score predictions.",
            ["--report map.html"],
        ),
        (
            "check",
            "set the samplers against exact values",
            "\nUnless the model is from the catalogue, it must define `reference`, a dict"
            "\nwith the exact posterior of each variable to check.",
            ["--seed 1"],
        ),
    ):
        description = f"{summary[0].upper()}{summary[1:]}.\n\n{_EXECUTED}{more}"
        layout = _layout(description, [f"{name} model.py {flags}" for flags in examples])
        command = commands.add_parser(name, help=summary, **layout)
        command.set_defaults(run=getattr(model_files, name.replace("-", "_")))
        add = command.add_argument
        if name == "compare":
            add("files", type=Path, nargs="+", metavar="FILE", help="model files")
            _comparison_flags(command, files=True)
        else:
            add("file", type=Path, metavar="FILE", help="a model file")
            add("--model", metavar="LABEL", help="which of its `models` to use")
            add("--draws", type=Path, metavar="FILE", help="reuse draws from a netCDF file")
        if name == "fit":
            methods = fitting.METHODS
            add(
                "--method", choices=methods, default="auto", metavar="NAME", help=", ".join(methods)
            )
        if name == "evidence":
            _evidence_flags(add, marginal.METHODS)
        add = _output_flags(command)
        if name in ("fit", "compare"):
            add("--save", type=Path, metavar="FILE", help="save the result, for bp.load")
        if name not in ("compare", "check"):
            add("--save-draws", type=Path, metavar="FILE", help="save the draws as netCDF")


def parser() -> argparse.ArgumentParser:
    examples = [
        "demo",
        "select data.csv --x speed --y distance --plot fit.png",
        "terms data.csv 'yield ~ variety * site + rain'",
        "map-vs-posterior model.py",
        "compare line.py curve.py --report comparison.html",
    ]
    description = "Bayesian learning on PyMC. A model file is Python code, and is executed."
    top = _Parser("bayespp", **_layout(description, examples))
    top.add_argument("--version", action="version", version=f"bayespp {version('bayespp')}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    _add_select(commands)
    _add_terms(commands)
    _add_predict(commands)
    _add_model_commands(commands)
    return top
