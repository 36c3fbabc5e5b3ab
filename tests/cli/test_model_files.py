import json
import runpy
from pathlib import Path

import pytest

import bayespp as bp
from bayespp._cli.commands import main

pytestmark = pytest.mark.slow

GALLERY = Path(__file__).parents[2] / "models"
COIN = GALLERY / "beta_binomial.py"


@pytest.fixture
def run(capsys):
    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())


def test_draws_are_saved_and_reused(run, tmp_path):
    draws, page, picture = (tmp_path / name for name in ("coin.nc", "coin.html", "coin.svg"))
    code, out, _ = run("fit", COIN, "--seed", 1, "--save-draws", draws, "--plot", picture, "--json")
    assert (code, json.loads(out)["mean"]["p"]) == (0, pytest.approx(9 / 14, abs=0.01))
    assert "<svg" in picture.read_text()
    for command, key, value in (
        ("evidence", "method", "bridge"),
        ("check", "passed", True),
        ("map-vs-posterior", "reliable", True),
    ):
        code, out, _ = run(command, COIN, "--draws", draws, "--seed", 1, "--json", "--report", page)
        assert (code, json.loads(out)[key]) == (0, value)
        assert "Beta(alpha=2, beta=2)" in page.read_text()
    assert "do not belong" in run("evidence", GALLERY / "gamma_poisson.py", "--draws", draws)[2]


def test_jobs_do_not_change_a_comparison(run):
    alone, spread = (
        run("compare", GALLERY / "polynomial.py", "--seed", 1, "--json", "--jobs", jobs)[1]
        for jobs in (1, 2)
    )
    assert alone == spread
    assert json.loads(alone)["best"] == 3


def test_a_failed_check_exits_with_1_and_prints_stay_out_of_the_json(run, tmp_path):
    path = tmp_path / "wrong.py"
    path.write_text(COIN.read_text() + "print('hello')\nreference = {'log_evidence': -1.0}\n")
    code, out, err = run("check", path, "--seed", 1, "--json")
    assert (code, json.loads(out)["passed"], err) == (1, False, "hello\n")


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (
            "def f():\n    return 1 / 0\nf()",
            [],
            "line 2: ZeroDivisionError: division by zero\n    return 1 / 0",
        ),
        ("x = 1\ny = (", [], "line 2: SyntaxError"),
        ("import pymc as pm\npm.Normal('a')", [], "line 2: TypeError"),
        ("raise SystemExit", [], "line 1: SystemExit"),
        ("x = 1", [], "must define `model`"),
        ("model = 3", [], "not int"),
        ("models = {'a': 1, 'b': 2}", [], "--model: a, b"),
        ("model = 3", ["--draws", __file__], "no netCDF"),
        ("1 / 0", ["--save-draws", "absent/draws.nc"], "Cannot write"),
    ],
)
def test_a_bad_file_is_explained(run, tmp_path, source, flags, message):
    (path := tmp_path / "model.py").write_text(source)
    code, out, err = run("fit", path, *flags)
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("command", ["fit", "evidence", "compare", "map-vs-posterior", "check"])
def test_the_help_warns_that_the_file_is_executed(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    out = capsys.readouterr().out
    assert all(part in out for part in ("is executed", f"bayespp {command} model.py", "exit codes"))


def test_groups_splitters_and_the_future(run, tmp_path):
    (path := tmp_path / "lines.py").write_text(
        "import bayespp as bp, pandas as pd\nfrom sklearn.model_selection import TimeSeriesSplit\n"
        "data = pd.DataFrame({'y': [1, 3, 2, 5, 4, 7, 5, 9.0], 'site': list('aabbccdd')})\n"
        "models = {d: bp.models.polynomial(range(8), data.y, d, prior_sd=3) for d in (0, 1)}\n"
        "splitter = TimeSeriesSplit(2)\n"
    )
    line = runpy.run_path(str(path))
    for flags, arguments in (
        ("--groups site --joint", {"groups": line["data"].site, "joint": True}),
        ("--folds splitter", {"folds": line["splitter"]}),
        ("--future 4 --horizon 2", {"future": 4, "horizon": 2}),
    ):
        code, out, _ = run("compare", path, "--by", "cv", "--json", *flags.split())
        expected = bp.cross_validate(line["models"][1], **arguments).elpd
        assert (code, json.loads(out)["models"][1]["elpd"]) == (0, pytest.approx(expected))
    assert "no variable of the file" in run("compare", path, "--by", "cv", "--groups", "typo")[2]
    assert "--future needs --by cv" in run("compare", path, "--future", 4)[2]
    assert "Trained on 2 rows: " in run("compare", path, "--by", "cv", "--future", 2)[1]
