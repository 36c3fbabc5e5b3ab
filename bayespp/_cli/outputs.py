"""Printing a command's result, and writing the files that were asked for."""

import io
import json
import os
import stat
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.files.writing import PICTURES, check_kind, check_writable, write_whole
from bayespp._core.results.result import Result
from bayespp._core.results.text import printable
from bayespp._report.page import page_of, plot_of
from bayespp._storage.files import content_of

_KINDS: dict[str, Any] = {
    "plot": "picture",
    "report": "page",
    "output": "table",
    "save_draws": "draws",
    "save": "result",
}


def _identity(path: Path) -> Any:
    """The same for every link to a file, and for one that is redirected to standard input."""
    with suppress(OSError):
        found = os.fstat(0) if str(path) == "-" else path.stat()
        if stat.S_ISREG(found.st_mode):
            return found.st_dev, found.st_ino
    return path.resolve()


def check_outputs(arguments: Namespace, inputs: Iterable[Path | None]) -> None:
    """Find out before the run that each file can be written, and that none destroys another."""
    taken = {_identity(path): "an input" for path in inputs if path}
    for flag, kind in _KINDS.items():
        if (path := getattr(arguments, flag, None)) is None:
            continue
        check_writable(path)
        if (identity := _identity(path.absolute())) in taken:
            raise ModelError(f"Cannot write {path}: it is also {taken[identity]}.")
        check_kind(path, kind)
        taken[identity] = f"the file of --{flag.replace('_', '-')}"
    if arguments.plot or arguments.report:
        import matplotlib

        matplotlib.use("agg")
    if arguments.plot and arguments.plot.suffix.lower() not in PICTURES:
        raise ModelError(
            f"Cannot save a picture as {arguments.plot}. End its name in .png, .pdf or .svg."
        )


def _picture(result: Result, path: Path) -> bytes:
    figure = plot_of(result)
    assert figure, "every command's result has a plot"
    figure.savefig(image := io.BytesIO(), format=path.suffix[1:].lower(), dpi=150)
    return image.getvalue()


def deliver(
    arguments: Namespace,
    result: Result,
    more: Mapping[str, Result] | None = None,
    writers: Mapping[str, Callable[[Path], bytes]] | None = None,
    *,
    failed: bool = False,
) -> int:
    """Print first, so that a failure to write loses no answer. Return the exit code.

    `more` has further results by their JSON keys, and `writers` gives each file's content, by flag.
    """
    more, writers = more or {}, dict(writers or {})
    if arguments.json:
        data = result.to_dict() | {key: each.to_dict() for key, each in more.items()}
        print(json.dumps(data, indent=2), flush=True)
    else:
        print(
            result,
            *(each._text(result.diagnostics) for each in more.values()),
            sep="\n\n",
            flush=True,
        )
    writers["plot"] = partial(_picture, result)
    writers["report"] = lambda path: page_of([result, *more.values()])
    writers.setdefault("save", lambda path: content_of(result))  # type: ignore[arg-type]
    for flag, write in writers.items():
        if path := getattr(arguments, flag, None):
            write_whole(path, write(path))
            if not arguments.json:
                print(f"Saved {printable(path)}")
    doubted = not all(each.reliable for each in (result, *more.values()))
    return int(failed or (arguments.strict and doubted))
