"""Files as laboratories and agencies supply them."""

import json

import numpy as np
import pandas as pd
import pytest
from catalogue import X, Y

import bayespp as bp
from bayespp._cli.commands import main

YEARS, MEANS = (2000 + 20 * X).round(3), (1800 + 30 * Y).round(2)
ERRORS = np.resize([7.5, 12.5], 24)
ROWS = [f"{x} {y} {e}" for x, y, e in zip(YEARS, MEANS, ERRORS, strict=True)]
COMMAS = [row.replace(" ", ",") for row in ROWS]
NAMED, NUMBERED = ["--x=year", "--y=mean"], ["--x=1", "--y=2"]


@pytest.fixture
def select(tmp_path, capsys, monkeypatch):
    """Returns the JSON, or the error."""
    monkeypatch.chdir(tmp_path)

    def run(lines, *flags):
        (tmp_path / "data.txt").write_text("\n".join(lines) + "\n")
        code = main(["select", "data.txt", "--max-degree=3", "--json", *flags])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return run


def assert_clean(answer, **settings):
    expected = bp.select_polynomial(YEARS, MEANS, 3, **settings).table["log_evidence"]
    assert isinstance(answer, dict), answer
    assert [model["log_evidence"] for model in answer["models"]] == pytest.approx(list(expected))
    assert answer["reliable"]


@pytest.mark.parametrize(
    "lines",
    [
        ["# The mean for each year", "#", "# year mean unc", *ROWS],
        ["#year\tmean  unc", "", *ROWS],
        ["% year mean unc", "% yr ppb ppb", *ROWS],
        ["# mean by year", "# year mean unc", "# ----------", *ROWS],
        ["# notes", *["# more"] * 300, "year,mean,unc", *COMMAS],
        ["# year,mean,unc", *COMMAS],
        ["#,year,mean,unc", *(f"#{i},{row}" for i, row in enumerate(COMMAS))],
        ["Response: mean by year", "Data: year mean unc", *ROWS],
        ["year mean unc", "---- ---- ---", *ROWS[:9], "# refitted", "#9 9 9", *ROWS[9:]],
        ["year mean unc", ROWS[0] + " # first, and doubtful", *ROWS[1:]],
        ["year mean unc", *ROWS[:9], "", "year  mean  unc", *ROWS[9:]],
        ["year,mean,unc", "a,ppb,ppb", *COMMAS[:9], "year,mean,unc", "a,ppb,ppb", *COMMAS[9:]],
        ["# year mean unc", *(f"{i} {row}" for i, row in enumerate(ROWS))],
        ["# year (AD) mean [ppb] unc", *ROWS],
        ["year,mean,unc", "TS,ppb,ppb", ",Avg,Std", *COMMAS[:5], "#2001,9,9", *COMMAS[5:]],
        ["year\tmean\tunc", "4n\t14n\t14n", *(row.replace(" ", "\t") for row in ROWS)],
        ["year,mean,unc", *COMMAS, "2030,#DIV/0!,1", "#VALUE!,3,1"],
    ],
    ids=lambda lines: lines[0],
)
def test_comments_markers_and_repeats(select, lines):
    assert_clean(select(lines, *NAMED))


@pytest.mark.parametrize(
    "lines",
    [
        ROWS,
        COMMAS,
        [row.replace(" ", ";").replace(".", ",") for row in ROWS],
        [row.replace(" ", "\t").replace(".", ",") for row in ROWS],
        ["# columns 1 2 3", *ROWS],
        ["24 yearly observations", "the year, mean level and error", *ROWS],
        ["year,mean,unc", *COMMAS[:9], "year,mean,unc", *COMMAS[9:]],
    ],
    ids=lambda lines: lines[0],
)
def test_columns_by_number(select, lines):
    assert_clean(select(lines, *NUMBERED))


def test_a_first_row_of_1_and_2_is_data_and_years_are_names(select):
    rows = ["1,2", "2,4.5", "3,5.5", "4,9", "5,9.5"]
    assert (
        select(rows, *NUMBERED)["models"]
        == select(["2019,2020", *rows], "--x=2019", "--y=2020")["models"]
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["# mean by year", *ROWS], "by number"),
        (["# mean and year are given", *ROWS], "by number"),
        (["# year mean level", "t value error", *ROWS], "The columns are: t, value, error"),
        (["decimal year mean unc", *ROWS], "cannot be told apart"),
        (["# decimal year mean unc", *ROWS], "cannot be told apart"),
        (["year mean", *ROWS], "more cells"),
        (["# year (AD) mean", *ROWS], "more cells"),
        (["# year mean unc", *ROWS[:9], "# mean year unc", *ROWS[9:]], "another order"),
        (["year mean unc", *ROWS, "2030 7.5"], "Line 26 has 2 cells"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(select, lines, message):
    assert message in select(lines, *NAMED)


def test_a_wide_header_between_commas_is_in_doubt(select):
    assert not select(["site,year,mean,unc", *COMMAS], *NAMED)["reliable"]


@pytest.mark.parametrize("fill", ["-999.99", "9999", "9.99e+20"])
def test_a_fill_value_is_named_and_can_be_declared(select, fill):
    lines = ["year mean unc", *ROWS, f"2030 {fill} 1", f"2031 {float(fill):.4f} 1"]
    doubts = [d for d in select(lines, *NAMED)["diagnostics"] if d["code"] == "fill-value"]
    assert f"--missing={fill}" in doubts[0]["message"]
    assert_clean(select(lines, *NAMED, f"--missing={fill}"))


def test_error_bars_reach_the_fit_and_the_predictions(select, tmp_path):
    (tmp_path / "new.csv").write_text("site,unc,year,mean\nA,1,2000,x\nB,50,2000,\n")
    flags = [*NAMED, "--error=unc", "--predict=new.csv", "--output=out.xlsx"]
    assert_clean(select(["year mean unc", *ROWS], *flags), noise_sd=ERRORS)
    table = pd.read_excel("out.xlsx")
    assert list(table)[:5] == ["site", "unc", "year", "mean", "predicted mean"]
    assert np.diff(table["sd"] ** 2) == pytest.approx([50**2 - 1])
    assert "--missing=-9.9" in select(["year mean unc", *ROWS, "2030 1 -9.9"], *flags)


@pytest.mark.parametrize("flag", ["--report", "--output"])
def test_a_full_disk_is_named(select, flag):
    assert select(ROWS, *NUMBERED, flag, "/dev/full").startswith("bayespp: Cannot write /dev/full")
