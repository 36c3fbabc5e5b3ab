import re
import shlex
from pathlib import Path

import pytest

import bayespp as bp
from bayespp._cli.flags import parser

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.manual
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_without_a_doubt(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), names)
    assert all(value.reliable for value in names.values() if hasattr(value, "reliable"))


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    names = [*bp.__all__, *bp.models.__all__, *bp.plots.__all__]
    assert [name for name in names if not re.search(rf"`(bp\.)?{name}\b", page)] == []


def test_the_commands_in_the_manual_parse():
    text = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    commands = re.findall(r"^(?:\.venv/bin/)?bayespp ([a-z][^#<\n]*)", text, re.MULTILINE)
    assert commands
    for command in commands:
        assert callable(parser().parse_args(shlex.split(command)).run)


def test_the_readme_shows_what_its_examples_print(capsys):
    """A sampled number may differ in its last digits on another machine."""
    text, names, number = (ROOT / "README.md").read_text(), {}, r"-?\d+\.?\d*(?:e-?\d+)?"
    examples = re.findall(r"```python\n(.*?)```\s+```text\n(.*?)```", text, re.DOTALL)
    assert len(examples) == 3
    for code, shown in examples:
        exec(code, names)
        printed = iter(capsys.readouterr().out.splitlines())
        for line in (line for line in shown.splitlines() if line != "..."):
            words = re.sub(number, "", line).split()
            while re.sub(number, "", own := next(printed)).split() != words:
                pass
            found, expected = (list(map(float, re.findall(number, x))) for x in (own, line))
            assert found == pytest.approx(expected, rel=0.15, abs=0.15)
