"""The commands that work on a Python file with a model in it."""

import os
import runpy
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from bayespp._analysis import adequacy, checking
from bayespp._cli.outputs import check_outputs, deliver
from bayespp._cli.workers import comparison_options
from bayespp._core.errors import ModelError
from bayespp._core.results.result import Result
from bayespp._inference import fitting
from bayespp._inference.fitted import Fit
from bayespp._selection.comparison import plan as comparing
from bayespp._selection.marginal_likelihood import jobs as marginal


def _at_line(path: Path, error: BaseException) -> ModelError:
    """Point to the last line of the user's file that the error passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.lineno, frame.line) for frame in frames if frame.filename == str(path)]
    reason = " ".join(str(error).split())[:500]
    if isinstance(error, SyntaxError) and error.filename == str(path):
        places, reason = [(error.lineno, error.text)], error.msg
    line, source = places[-1] if places else (None, None)
    place = f"{path}, line {line}" if line else str(path)
    found = ModelError(f"{place}: {type(error).__name__}: {reason}")
    if source:
        found.add_note(f"    {source.strip()}")
    return found


@contextmanager
def _files_opened() -> Iterator[list[Path]]:
    """Those that Python opens meanwhile. A hook cannot be removed, so it falls silent."""
    opened, is_on = list[Path](), True

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if is_on and event == "open" and isinstance(details[0], str | os.PathLike):
            opened.append(Path(details[0]).absolute())

    sys.addaudithook(hook)
    try:
        yield opened
    finally:
        is_on = False


def _execute(path: Path, arguments: Namespace) -> dict[str, Any]:
    """What the file reads is an input too, and no output may replace it."""
    if not path.is_file():
        raise ModelError(f"{path}: No such file.")
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".ipynb"):
        raise ModelError(f"{path} is not a Python file. For a table of data, use bayespp select.")
    sys.path.insert(0, str(path.resolve().parent))  # as when Python runs it
    try:
        # What it prints must not spoil the JSON.
        with redirect_stdout(sys.stderr), _files_opened() as opened:
            defined = runpy.run_path(str(path), run_name="__bayespp__")
    except (Exception, SystemExit) as error:
        raise _at_line(path, error) from None
    check_outputs(arguments, opened)
    return defined


def _models(path: Path, defined: Mapping[str, Any]) -> dict[Any, Any]:
    if isinstance(models := defined.get("models"), Mapping) and models:
        return dict(models)
    if "model" not in defined:
        raise ModelError(f"{path} must define `model`, or a dict `models`.")
    return {path.stem: defined["model"]}


def _load(arguments: Namespace) -> tuple[Any, dict[str, Any]]:
    """The chosen model or its stored fit, and all that the file defines."""
    path, label = arguments.file, arguments.model
    check_outputs(arguments, [path, arguments.draws])
    defined = _execute(path, arguments)
    models = {str(key): model for key, model in _models(path, defined).items()}
    if label is None and "model" in defined:
        model = defined["model"]
    elif label in models or (label is None and len(models) == 1):
        model = models[label or next(iter(models))]
    else:
        raise ModelError(f"Choose one of the models of {path} with --model: {', '.join(models)}.")
    if arguments.draws:
        model = fitting.from_idata(model, arguments.draws)
    return model, defined


def _shared(arguments: Namespace) -> dict[str, Any]:
    return {"random_seed": arguments.seed, "options": dict(arguments.option)}


def _deliver(arguments: Namespace, result: Result, fit: Fit) -> int:
    writers = {"save_draws": lambda path: bytes(fit.idata.to_netcdf(engine="h5netcdf"))}
    return deliver(arguments, result, writers=writers)


def fit(arguments: Namespace) -> int:
    if arguments.draws and (arguments.method != "auto" or arguments.option):
        raise ModelError("With --draws nothing is fitted, so --method and --option do not apply.")
    source, _ = _load(arguments)
    if not arguments.draws:
        source = fitting.fit(source, arguments.method, **_shared(arguments))
    return _deliver(arguments, source, source)


def evidence(arguments: Namespace) -> int:
    source, _ = _load(arguments)
    result = marginal.evidence(
        source, arguments.method, tolerance=arguments.tolerance, **_shared(arguments)
    )
    return _deliver(arguments, result, result.fit)


def map_vs_posterior(arguments: Namespace) -> int:
    source, defined = _load(arguments)
    result = adequacy.map_vs_posterior(
        source, held_out=defined.get("held_out"), **_shared(arguments)
    )
    return _deliver(arguments, result, result.fits["posterior"])


def check(arguments: Namespace) -> int:
    source, defined = _load(arguments)
    result = checking.check(source, reference=defined.get("reference"), **_shared(arguments))
    return deliver(arguments, result, failed=not result.passed)


def _named(flag: str, name: str, files: Iterable[Mapping[str, Any]]) -> Any:
    """A variable of the first file that has one by this name, or else a column of its `data`."""
    for defined in files:
        if name in defined:
            value = defined[name]
            return value.get_value() if hasattr(value, "get_value") else value  # a pm.Data
        if name in getattr(defined.get("data"), "columns", ()):
            return defined["data"][name]
    raise ModelError(
        f"--{flag} names {name!r}, which is no variable of the file or column of `data`."
    )


def compare(arguments: Namespace) -> int:
    check_outputs(arguments, arguments.files)
    files = [(path, _execute(path, arguments)) for path in arguments.files]
    found = [(path, *item) for path, defined in files for item in _models(path, defined).items()]
    models = {label: model for _, label, model in found}
    if len(models) < len(found):
        models = {f"{path}: {label}": model for path, label, model in found}
    if len(models) < 2:
        raise ModelError("There is only one model. Give more files, or one with a dict `models`.")
    named = {
        flag: _named(flag, name, (defined for _, defined in files))
        for flag in ("folds", "groups")
        if isinstance(name := getattr(arguments, flag), str)
    }
    with comparison_options(arguments, **named) as options:
        result = comparing.compare(models, **options)
    return deliver(arguments, result, failed=bool(result.failures))
