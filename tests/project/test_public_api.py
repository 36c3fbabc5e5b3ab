"""The snapshot of what is public may only grow. Run this file to add what is new."""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

from catalogue import X, Y
from examples import every_kind_of_result

import bayespp as bp
from bayespp._cli.commands import main
from bayespp._cli.flags import parser

SNAPSHOT = Path(__file__).with_name("public_api.txt")
KEYED_BY_THE_USER = {
    "mean",
    "sd",
    "point",
    "probs",
    "other_modes",
    "estimates",
    "failures",
    "inputs",
}


def arguments(name, function):
    """Required arguments share one line, so that a new one shows as a break."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    yield f"{name}({', '.join(p.name for p in given if p.default is p.empty)})"
    for place, p in enumerate(given):
        if p.default is not p.empty:
            yield f"{name}: {p.name}={p.default!r}" + f" at {place}" * (p.kind != p.KEYWORD_ONLY)


def names():
    for package in (bp, bp.models, bp.plots):
        for key in package.__all__:
            name, value = f"{package.__name__}.{key}", getattr(package, key)
            yield from (
                arguments(name, value) if inspect.isfunction(value) or value is bp.Model else [name]
            )
            if inspect.isclass(value) and not issubclass(value, Exception):
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                for member in {*dir(value), *(field.name for field in fields)}:
                    if inspect.isfunction(method := getattr(value, member, None)):
                        yield from arguments(f"{name}.{member}", method) if member[0] != "_" else ()
                    elif member[0] != "_":
                        yield f"{name}.{member}"


def flags():
    for command, own in parser()._subparsers._group_actions[0].choices.items():
        for action in own._actions:
            for flag in action.option_strings:
                yield from (f"$ {command} {flag} {c}".strip() for c in action.choices or [""])


def keys(prefix, data):
    if isinstance(data, list):
        for item in data:
            yield from keys(prefix, item)
    for key, value in data.items() if isinstance(data, dict) else ():
        yield f"{prefix}.{key}"
        if key not in KEYED_BY_THE_USER:
            yield from keys(f"{prefix}.{key}", value)


def json_keys():
    for result in every_kind_of_result("label"):
        name = type(result).__name__
        yield from keys(f"json {name}", result.to_dict())
        yield from (f"table {name}.{column}" for column in getattr(result, "table", ()))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        (path := Path(folder, "data.csv")).write_text(
            "x y\n" + "\n".join(map("{} {}".format, X, Y))
        )
        words = "--x x --y y --max-degree 0 --check --json --seed 0 --predict"
        main(["select", str(path), *words.split(), str(path)])
    yield from (
        key for key in keys("json select", json.loads(out.getvalue())) if "diagnostics." not in key
    )


def codes():
    page = Path(__file__).parents[2].joinpath("docs/diagnostics.md").read_text()
    for cell in re.findall(r"^\| (`.*?) \|", page, re.MULTILINE):
        yield from (f"code {code}" for code in re.findall(r"`(.+?)`", cell))


def public():
    return {*names(), *flags(), *json_keys(), *codes()}


def test_nothing_public_is_lost_or_added_by_accident():
    now, promised = public(), set(SNAPSHOT.read_text().splitlines())
    assert promised - now == set(), "Programs depend on these."
    assert now - promised == set(), "If these are meant to stay for ever, run this file."


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(sorted(public() | set(SNAPSHOT.read_text().splitlines()))) + "\n")
