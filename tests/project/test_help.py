"""The help of every public name stands alone, and its example runs."""

import dataclasses
import doctest
import inspect
import tomllib
from pathlib import Path

import pytest

import bayespp as bp

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (bp, bp.models, bp.plots)
    for name in package.__all__
    if not inspect.ismodule(getattr(package, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_help_is_complete(name):
    item = PUBLIC[name]
    wanted, text = ["Example"], inspect.getdoc(item)
    if inspect.isfunction(item):
        wanted += [name for name in inspect.signature(item).parameters if name != "result"]
    elif dataclasses.is_dataclass(item):
        wanted += [name for name in vars(item).get("__annotations__", ()) if name[0] != "_"]
    assert [word for word in wanted if f"{word}:" not in text] == []
    members = vars(item).items() if inspect.isclass(item) else ()
    described = [(key, value) for key, value in members if hasattr(value, "__get__")]
    assert [key for key, value in described if key[0] != "_" and not value.__doc__] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 1) == (0, True)


def test_the_version_is_that_of_the_project():
    project = tomllib.loads(Path(__file__).parents[2].joinpath("pyproject.toml").read_text())
    assert bp.__version__ == project["project"]["version"]
