import io
import json
import os
import pty
import subprocess
import sys

import pytest
from problems.smooth import sine_data

import bayespp as bp
from bayespp._cli.commands import main

X, Y = (values.round(4) for values in sine_data(0))
ROWS = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
CLEAN = "dose,effect\n" + ROWS


@pytest.fixture
def select(tmp_path, capsys):
    def run(content, *flags):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        code = main(["select", str(path), "--x", "dose", "--y", "effect", *map(str, flags)])
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Trial 7, dose and effect\n\n" + CLEAN + ",\n\n",
        ' "Dose" , EFFECT \n' + ROWS.replace(",", " , "),
        CLEAN + "0.5,\nNA,1\n",
    ],
)
def test_files_as_people_save_them(select, content):
    code, out, _ = select(content, "--json")
    answer, expected = json.loads(out), bp.select_polynomial(X, Y)
    assert (code, answer["best"]) == (0, expected.best)
    for row in answer["models"]:
        score = expected.scores[row["label"]]
        assert (row["log_evidence"], row["mcse"]) == (pytest.approx(score.log_evidence), 0)
        assert row["weight"] == pytest.approx(expected.weights[row["label"]])


def test_dropped_rows_are_counted(select):
    assert "Dropped 2 rows" in select(CLEAN + "0.5,\n,1\n\n")[1]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("dose,outcome\n" + ROWS, [], "no column 'effect'. The columns are: dose, outcome"),
        ("dose,effect\n1,2\n2,lots\n3,4\n", [], "'lots' on line 3"),
        ("dose,effect\n1,2\n2,inf\n3,4\n", [], "'inf' on line 3"),
        ("dose,effect\n1,2\n2,\x1b[2J\n", [], "\\x1b"),
        ("dose,effect\n1,2\n1,3\n1,5\n", [], "dose is constant"),
        ("dose,effect\n1,2\n2,2\n3,2\n", [], "effect is constant"),
        ("dose,effect\n1,2\n2,3\n", [], "Too few rows"),
        ("dose,effect\n", [], "Too few rows"),
        ("", [], "empty"),
        ("dose,effect\n1,2\n2,4\n3,6\n4,8\n", [], "exact polynomial of degree 1"),
        ('dose,effect\n1,"1,234"\n2,900\n3,800\n', [], "--decimal"),
        ("dose,effect\n1,2,5\n2,3\n", [], "Line 2 has more cells"),
        ("dose,effect,effect\n1,2,3\n", [], "2 columns are named"),
        (("é\n" + CLEAN).encode("cp1252"), [], "--encoding"),
        (CLEAN, ["--max-degree", -1], "max-degree"),
        (CLEAN, ["--plot", "no/such/folder/a.png"], "Cannot write"),
        (CLEAN, ["--plot", "picture.docx"], ".png"),
    ],
)
def test_bad_input_gets_one_line(select, content, flags, message):
    code, out, error = select(content, *flags)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_a_missing_file(capsys):
    assert main(["select", "absent.csv", "--x", "a", "--y", "b"]) == 2
    assert "absent.csv: No such file" in capsys.readouterr().err


def test_check_sets_smc_beside_the_closed_form(select):
    code, out, error = select(CLEAN, "--check", "--json", "--seed", 1, "--max-degree", 1)
    check = json.loads(out)["check"]
    assert (code, error, check["passed"]) == (0, "", True)
    assert [row["smc"] for row in check["models"]] == pytest.approx(
        [row["exact"] for row in check["models"]], abs=0.03
    )


@pytest.mark.slow
def test_the_demo_saves_its_picture_and_shows_progress_on_a_terminal(tmp_path):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "bayespp", "demo", "--max-degree", "4"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        try:
            while chunk := os.read(reader, 4096):
                shown += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
        assert b"Best: degree 3" in process.stdout.read()
    assert process.returncode == 0
    assert b"degree" in shown
    assert (tmp_path / "bayespp-demo.png").stat().st_size > 10_000


def test_a_column_of_groups(select):
    sites = [f"site {i % 4}" for i in range(len(X))]
    rows = "".join(f"{site},{x},{y}\n" for site, x, y in zip(sites, X, Y, strict=True))
    rows = rows.replace("site 0", "SITE 0", 1).replace("site 1", "site 1.", 1)
    flags = ["--by", "cv", "--groups", "Site", "--spellings=merge", "--joint", "--json"]
    answer = json.loads(select("site,dose,effect\n" + rows + ",0.5,9\n", *flags)[1])
    expected = bp.cross_validate(bp.models.polynomial(X, Y, 3), groups=sites, joint=True)
    assert answer["models"][3]["elpd"] == pytest.approx(expected.elpd)
    assert answer["diagnostics"][0]["code"] == "dropped-rows"


def test_a_terminal_that_takes_only_ascii(select, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert select(CLEAN, "--by", "cv")[0] == 0
    assert rb"\xb1" in terminal.buffer.getvalue()
