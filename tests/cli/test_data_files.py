"""`bayespp select` on workbooks, dates and labels, and its predictions."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from catalogue import SICK, X, Y

import bayespp as bp
from bayespp._cli.commands import main
from bayespp._cli.reading import cells

DATA = pd.DataFrame({"x": X.round(3) + 2, "y": Y.round(3)})
RANKING = bp.select_polynomial(DATA["x"], DATA["y"], 2, random_seed=0)
WEIGHTS = pytest.approx(list(RANKING.weights.values()))
DATES = pd.Timestamp("2023-11-20") + pd.to_timedelta(np.arange(24) ** 2, "D")


@pytest.fixture
def select(tmp_path, capsys, monkeypatch):
    """Returns the JSON, or the error."""
    monkeypatch.chdir(tmp_path)

    def run(file, *flags):
        code = main(
            ["select", file, "--x=x", "--y=y", "--max-degree=2", "--seed=0", "--json", *flags]
        )
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return run


def weights(answer):
    return [model["weight"] for model in answer["models"]]


def test_standard_input(select, monkeypatch):
    piped = io.BytesIO(
        DATA.to_csv(sep="\t", index=False, lineterminator="\r\n").encode("utf-8-sig")
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
    assert weights(select("-")) == WEIGHTS


def test_a_workbook_with_a_cover_sheet_and_a_title(select):
    with pd.ExcelWriter("data.xlsx") as book:
        pd.DataFrame(["About"]).to_excel(book, sheet_name="cover")
        DATA.rename(columns=str.upper).to_excel(book, sheet_name="first", startrow=3)
    assert weights(select("data.xlsx")) == WEIGHTS
    assert weights(select("data.xlsx", "--decimal", ",")) == WEIGHTS
    with pd.ExcelWriter("data.xlsx", mode="a") as book:
        DATA[:9].to_excel(book, sheet_name="second")
    assert "--sheet" in select("data.xlsx")
    assert weights(select("data.xlsx", "--sheet", "first")) == WEIGHTS


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d %b %Y",
        "%B %d, %Y",
        None,
    ],
)
def test_dates(select, spelling):
    table = DATA.assign(x=DATES)
    table.to_csv("data.csv", date_format=spelling)
    table.to_excel("data.xlsx")
    expected = list(bp.select_polynomial(np.arange(24) ** 2, DATA["y"], 2).weights.values())
    assert weights(select("data.csv" if spelling else "data.xlsx")) == pytest.approx(expected)


def test_what_is_ambiguous_names_its_flag(select):
    table = DATA.assign(x=pd.date_range("2020-01-01", periods=24, freq="MS"))
    table.to_csv("iso.csv")
    table.to_csv("data.csv", date_format="%d/%m/%Y")
    assert "--date-order" in select("data.csv")
    assert weights(select("data.csv", "--date-order", "dmy")) == weights(select("iso.csv"))
    pd.concat([DATA["y"] ** 2, DATA], axis="columns").to_csv("data.csv")
    assert "--y 'y#2'" in select("data.csv")
    assert weights(select("data.csv", "--y", "y#2")) == WEIGHTS


@pytest.mark.parametrize(
    ("units", "footer", "count"),
    [
        (",m,kg/m2\n", "", 1),
        ("", "\nSource: a survey of 2020\n", 1),
        ("", "\nMeasured in spring, by hand, in two rooms, twice\n\n", 1),
    ],
)
def test_units_and_footnotes_are_skipped_with_a_note(select, tmp_path, units, footer, count):
    (tmp_path / "data.csv").write_text("id,x,y\n" + units + DATA.to_csv(header=False) + footer)
    answer = select("data.csv")
    assert weights(answer) == WEIGHTS
    assert [answer["diagnostics"][0][key] for key in ("code", "value")] == ["skipped-lines", count]


def test_a_rating_is_no_summary(select):
    DATA.assign(rating=["good", "poor", "average"] * 8).to_csv("data.csv")
    assert weights(select("data.csv")) == WEIGHTS
    DATA.assign(rating=["good"] * 21 + ["average", "poor", "poor"]).to_csv("data.csv")
    assert weights(select("data.csv")) == WEIGHTS


def test_predictions_keep_every_row_and_names_stay_text(select, tmp_path):
    DATA.rename(columns={"x": "=1+1"}).to_csv("data.csv", sep=";", decimal=",")
    (tmp_path / "new.csv").write_text("=1+1\n1,500\nNA\n9\n")
    answer = select("data.csv", "--x", "=1+1", "--predict", "new.csv", "--output", "out.csv")
    table = pd.read_csv("out.csv")
    assert list(table) == ["'=1+1", "mean", "sd", "median", "lower", "upper"]
    assert list(table["upper"][[0, 2]]) == pytest.approx(RANKING.predict([1.5, 9]).interval().upper)
    assert table.loc[1].isna().all()
    assert answer["predictions"]["x"] == [1.5, None, 9]
    assert answer["predictions"]["diagnostics"][0]["code"] == "extrapolation"


def test_words_as_classes(select):
    DATA.assign(y=[word.upper() if i % 5 == 4 else word for i, word in enumerate(SICK)]).to_csv(
        "d.csv"
    )
    flags = ["--likelihood=bernoulli", "--by=mdl", "--output=out.tsv"]
    assert "--spellings merge" in select("d.csv", *flags)
    answer = select("d.csv", *flags, "--spellings=merge")
    assert {"bits", "log_evidence"} <= set(answer["models"][0])
    table = pd.read_csv("out.tsv", sep="\t").rename(columns=str.lower).sort_values("x")
    assert table["p(yes)"].iloc[0] < 0.5 < table["p(yes)"].iloc[-1]


def test_refusals_come_before_the_run(select, monkeypatch):
    DATA.to_csv("data.csv")
    assert "also an input" in select("data.csv", "--output", "data.csv")
    assert "Cannot write" in select("data.csv", "--report", "absent/page.html")
    assert "100,000" in select("data.csv", "--method", "smc", "--option", "particles=1000000")
    pd.concat([DATA] * 9).to_csv("data.csv")
    monkeypatch.setattr(cells, "MOST_ROWS", 50)
    assert "limit of 50 rows" in select("data.csv")


def test_the_styles_of_a_workbook_do_not_matter(select):
    DATA.to_excel("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("data.xlsx", "w") as odd:
        for name in plain.namelist():
            odd.writestr(name, plain.read(name).replace(b"</fills>", b"<fill/></fills>"))
    assert weights(select("data.xlsx")) == WEIGHTS


def test_a_note_is_printed_once(select, capsys):
    DATA.assign(y=DATA.y.mask(DATA.index == 3)).to_csv("data.csv")
    assert not main(["terms", "data.csv", "y ~ x", "--means=x"])
    assert capsys.readouterr().out.count("dropped-rows") == 1
