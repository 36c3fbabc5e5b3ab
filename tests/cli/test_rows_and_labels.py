"""A file's rows and labels are the user's own. Of two plausible readings, a flag picks one."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayespp as bp
from bayespp._cli.commands import main

RNG = np.random.default_rng(8)
ROWS = pd.DataFrame({"g": list("abc") * 8, "x": RNG.uniform(1, 9, 24).round(2)})
ROWS["y"] = (ROWS.x / 2 + 2 * (ROWS.g == "b") + RNG.normal(size=24)).round(2)
TEXT = ROWS.to_csv(index=False)
PAIRS = ROWS[["x", "y"]].to_csv(index=False, header=False, sep=" ")


def run(command, text, *words):
    """The JSON, or the error."""
    out = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(out),
    ):
        (path := Path(folder, "data.csv")).write_text(text)
        code = main([command, str(path), *words, "--json"])
    return out.getvalue() if code else json.loads(out.getvalue())


def assert_read(text, formula, *flags, meant=ROWS):
    answer, expected = run("terms", text, formula, *flags), bp.select_terms(formula, meant)
    assert isinstance(answer, dict), answer
    found = [row["log_bayes_factor"] for row in answer["inclusion"]]
    assert found == pytest.approx(list(expected.inclusion["log_bayes_factor"]), abs=1e-4)


def with_levels(*levels, **options):
    return ROWS.assign(g=list(levels) * 8).to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("levels", "terms"),
    [
        (["Mean", "Total", "None"], "g"),
        (["-", "Null", "missing"], "g"),
        (["#a", "#b", "%"], "g"),
        (["plain", "#tagged", "!"], "g"),
        (["2009-10", "2010-11", "2011-12"], "g"),
        (["2009/10", "2011/12", "2012/13"], "g"),
        (["Marketing 2020", "Decatur 2019", "Mayo 2001"], "g"),
        (["low", "10", "high"], "g"),
        (["3.1", "3.10", "03.1"], "C(g)"),
        (["10", "None", "20"], "C(g)"),
        ([str(10**18 + i) for i in range(3)], "x + (1 | g)"),
    ],
    ids=str,
)
def test_a_label_is_text(levels, terms):
    assert_read(with_levels(*levels), f"y ~ {terms}")


@pytest.mark.parametrize(
    ("levels", "flag"),
    [
        (["wt", "Aa", "aa"], "--spellings=keep"),
        (["EU", "NA", "APAC"], "--label=NA"),
        (["a", "n/a", "c"], "--label=n/a"),
        (["a", "NaN", "c"], "--label=NaN"),
    ],
)
def test_a_label_that_could_be_another_or_a_gap(levels, flag):
    assert flag.split("=")[0] in run("terms", with_levels(*levels), "y ~ g")
    assert_read(with_levels(*levels), "y ~ g", flag)


def test_the_gaps_among_labels():
    rest = ROWS[ROWS.g != "b"]
    for gap in ("", "NA", "#N/A"):
        assert_read(with_levels("a", gap, "c"), "y ~ g", meant=rest)
    assert_read(with_levels("EU", "NA", "APAC"), "y ~ g", "--missing=NA", meant=rest)
    as_r_writes = with_levels("EU", "NA", "APAC", quoting=2)
    assert_read(as_r_writes, "y ~ g")
    assert_read(as_r_writes.replace('"NA"', "NA"), "y ~ g", meant=rest)


@pytest.mark.parametrize("levels", [["10", "None", "20"], ["1", "2", "3+"]], ids=str)
def test_a_term_of_numbers_and_words_names_the_cell(levels):
    assert "write C(g)" in run("terms", with_levels(*levels), "y ~ g")


def test_a_row_stays_whatever_it_is_called():
    names = [f"S{i}" for i in range(21)] + ["Mean", "SD", "Total"]
    assert_read(ROWS.set_axis(names).to_csv(index_label="state"), "y ~ x + g")
    words = pd.DataFrame({"dose": ["placebo", "10", "low", "high"] * 6, "y": ROWS.y})
    assert_read(words.to_csv(index=False), "y ~ dose", meant=words)
    assert "'ND' on line 2" in run("terms", TEXT.replace("y\n", "y\na,1,ND\n"), "y ~ g")


@pytest.mark.parametrize("terms", ["x", "g", "x + g"])
@pytest.mark.parametrize("statistics", [["sum"], ["mean", "std", "min"], ["count", "sum"]], ids=str)
def test_closing_summaries_are_asked_about(terms, statistics):
    closing, lines = ROWS[["x", "y"]].agg(statistics), f"26-{25 + len(statistics)}"
    for labels in (statistics, [""] * len(statistics)):
        text = ROWS.set_axis([f"S{i}" for i in range(24)]).to_csv()
        text += closing.set_axis(labels).assign(g="a")[list(ROWS)].to_csv(header=False)
        refusal = run("terms", text, f"y ~ {terms}")
        assert f"Line 26, '{labels[0]},a," in refusal
        assert f"--skip {lines.removesuffix('-26')}." in refusal
        assert_read(text, f"y ~ {terms}", f"--skip={lines}")


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "x", [[*range(0, 101, 10), 50], [-3, -2, -1, 1, 2, 3, 0], [0, 1, 3, 10, 30, 100, 1000]], ids=str
)
def test_a_check_standard_a_centre_point_and_a_top_dose_are_rows(x, seed):
    noise = np.random.default_rng(seed).normal(0, 0.001, len(x))
    rows = pd.DataFrame({"x": x, "y": (0.012 * np.array(x) + noise).round(3)})
    assert_read(text := rows.to_csv(index=False), "y ~ x", meant=rows)
    assert "fill-value" not in str(run("terms", text, "y ~ x"))


def test_a_total_that_is_not_sure_is_asked_about():
    stale = f"Total,{ROWS.x.sum() - 3:.2f},{ROWS.y.sum() + 2:.2f}\n"
    halves = [ROWS[:12], ROWS[:12][["x", "y"]].agg(["sum"]), ROWS[12:]]
    for text, line in (
        (TEXT + stale, 26),
        (TEXT.replace("y\n", f"y\n{stale}"), 2),
        (pd.concat(halves).to_csv(index=False, float_format="%.2f"), 14),
    ):
        assert f"--include {line} or --skip {line}" in run("terms", text, "y ~ x")
        assert_read(text, "y ~ x", f"--skip={line}")
        meant = pd.read_csv(io.StringIO(text))
        assert_read(text, "y ~ x", f"--include={line}", meant=meant)


BLOCKS = [rows[["x", "y"]] for _, rows in ROWS.groupby("g")]
SUMS, MEANS = ([rows.agg([how]) for rows in BLOCKS] for how in ("sum", "mean"))


def stacked(*parts, between=""):
    blocks = (
        pd.concat(each).to_csv(index=False, header=False, float_format="%.3f") for each in parts
    )
    return "x,y\n" + between.join(blocks)


def named(*parts):
    return pd.concat(parts).to_csv(float_format="%.3f")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (stacked(BLOCKS, SUMS), "26-28"),
        (stacked(*zip(SUMS, BLOCKS, strict=True)), "2,11,20"),
        (named(*(part for pair in zip(BLOCKS, MEANS, strict=True) for part in pair)), "10,19,28"),
        (named(ROWS[["x", "y"]].agg(["mean"]), *BLOCKS), "2"),
        (stacked(BLOCKS) + "\nLimits of detection,\n0.05,0.1\n", "28"),
    ],
    ids=["sums last", "sums above", "means of blocks", "mean first", "footnote"],
)
def test_a_summary_elsewhere_is_asked_about(text, lines):
    assert "--skip" in run("terms", text, "y ~ x")
    assert_read(text, "y ~ x", f"--skip={lines}")


def test_rows_to_predict_are_never_summaries(tmp_path):
    grid, saved = tmp_path / "grid.csv", tmp_path / "saved.csv"
    grid.write_text("x,copied\n1.000,-0.50\n9.000,1\n2.000,1\n8.000,1\n5.000,1\n")
    answer = run("terms", TEXT, "y ~ x", f"--predict={grid}", f"--output={saved}")
    assert "fill-value" not in str(answer)
    assert pd.read_csv(saved)["copied"].tolist() == [-0.5, 1, 1, 1, 1]
    grid.write_text("x\n1\n-999\n")
    assert "--missing=-999" in str(run("terms", TEXT, "y ~ x", f"--predict={grid}"))
    grid.write_text("x\n1\n2\nmany\n3\n")  # --skip would drop a line of the data instead
    refusal = str(run("terms", TEXT, "y ~ x", f"--predict={grid}"))
    assert "'many' on line 4" in refusal
    assert "--skip" not in refusal


@pytest.mark.parametrize("spelling", ["{}%", "${}"])
def test_amounts_are_no_factor(spelling):
    text = ROWS.assign(x=ROWS.x.map(spelling.format)).to_csv(index=False)
    assert "Remove any unit" in run("terms", text, "y ~ x")
    assert_read(with_levels(*map(spelling.format, (5, 10, 20))), "y ~ g")


def test_merged_cells_and_readings_below_a_limit_are_not_dropped():
    rows = ROWS.sort_values("g")
    text = rows.assign(g=rows.g.mask(rows.g.duplicated())).to_csv(index=False)
    assert "merged cells" in run("terms", text, "y ~ x + (1 | g)")
    assert "'<1' on line 2" in run("terms", TEXT.replace("y\n", "y\na,<1,<0.5\n"), "y ~ x")


@pytest.mark.parametrize("codes", [[-999, -998, -997], [98, 98, 99, 99]], ids=str)
def test_codes_for_missing_values_do_not_hide_each_other(codes):
    text = ROWS.assign(x=[*codes, *ROWS.x[len(codes) :]]).to_csv(index=False)
    found = [
        d["value"] for d in run("terms", text, "y ~ x")["diagnostics"] if d["code"] == "fill-value"
    ]
    assert set(found) == set(codes)


def test_dates_with_the_year_first():
    meant = ROWS.assign(x=pd.date_range("2020-01-01", periods=24, freq="20D"))
    assert_read(meant.to_csv(index=False, date_format="%Y%m%d"), "y ~ x", meant=meant)
    text = meant.to_csv(index=False, date_format="%y-%m-%d")
    assert "--date-order ymd" in run("terms", text, "y ~ x")
    assert_read(text, "y ~ x", "--date-order=ymd", meant=meant)


@pytest.mark.parametrize("seed", range(20))
def test_no_row_of_ratings_is_taken_for_a_summary(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers(1, 6, (15, 2)), columns=["x", "y"])
    assert_read(rows.to_csv(index=False), "y ~ x", meant=rows)


def test_a_row_that_may_be_commented_out():
    text = TEXT + "#a,5,9\n"
    assert "--include 26 or --skip 26" in run("terms", text, "y ~ x")
    assert_read(text, "y ~ x", "--skip=26")
    assert_read(text, "y ~ x", "--include=26", meant=pd.read_csv(io.StringIO(text)))


def test_ditto_marks_and_cells_of_several_lines():
    notes = ['"' if i in (3, 15) else "ok" for i in range(24)]
    text = ROWS.assign(note=notes).to_csv(index=False, quoting=3)
    assert "--no-quotes" in run("terms", text, "y ~ x")
    assert_read(text, "y ~ x", "--no-quotes")
    assert "ditto" in run("terms", text, "y ~ note", "--no-quotes")
    assert_read(ROWS.assign(note="two\nlines").to_csv(index=False), "y ~ x")


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names(separator):
    named = ROWS.set_axis([f"car {i}" for i in range(24)])
    assert_read(named.to_csv(sep=separator, index_label=False, quoting=2), "y ~ x + g")
    unquoted = ROWS.to_csv(sep=separator, index_label=False)
    assert "--row-names" in run("terms", unquoted, "y ~ x")
    assert_read(unquoted, "y ~ .", "--row-names")


@pytest.mark.parametrize("fill", [-999, 99, 9])
def test_a_fill_value_among_zeros_and_ones(fill):
    text = ROWS.assign(g=[0, 1, 0, 1, 0, fill] * 4).to_csv(index=False)
    (doubt,) = (d for d in run("terms", text, "y ~ g")["diagnostics"] if d["level"] == "doubt")
    assert f"--missing={fill}" in doubt["message"]


@pytest.mark.parametrize("spelling", ["%d-%b-%y", "%b %d, %y", "%d/%m/%y"])
def test_years_of_two_digits(spelling):
    for start, flags in (("1970-01-15", []), ("1960-01-15", ["--first-year=1960"])):
        meant = ROWS.assign(x=pd.date_range(start, periods=24, freq="700D"))
        text = meant.to_csv(index=False, date_format=spelling)
        assert_read(text, "y ~ x", *flags, meant=meant)
    assert "--first-year 1960" in run("terms", text, "y ~ x")


@pytest.mark.parametrize("spelling", ["%a %b %d %Y %H:%M:%S GMT%z (CET)", "%Y-%m-%dT%H:%M%z"])
def test_times_with_a_zone(spelling):
    times = pd.date_range("2020-01-01", periods=24, freq="h", tz="UTC")
    zones = ["Etc/GMT-2", "Etc/GMT+5"] * 12
    written = [t.tz_convert(zone).strftime(spelling) for t, zone in zip(times, zones, strict=True)]
    assert_read(ROWS.assign(x=written).to_csv(index=False), "y ~ x", meant=ROWS.assign(x=times))
    for odd in ("2020-01-02 03:00", "2020-01-02 03:00 EST"):
        text = ROWS.assign(x=[*written[1:], odd]).to_csv(index=False)
        assert "time zone" in run("terms", text, "y ~ x")


@pytest.mark.parametrize("preamble", ["19.5 155.6\n\n", "19.5 155.6\n# the readings\n", "24 2\n"])
def test_a_preamble_that_looks_like_a_row(preamble):
    words = ["--x=1", "--y=2", "--max-degree=1"]
    assert "--include 1 or --skip 1" in run("select", preamble + PAIRS, *words)
    skipped, clean = (
        run("select", preamble + PAIRS, *words, "--skip=1"),
        run("select", PAIRS, *words),
    )
    assert skipped["models"] == clean["models"]
    assert run("select", preamble + PAIRS, *words, "--include=1")["models"] != clean["models"]


@pytest.mark.parametrize("flag", ["--sheet=one", "--new-groups", "--skip=99", "--include=1"])
def test_a_flag_that_has_nothing_to_act_on_is_refused(flag):
    assert run("terms", TEXT, "y ~ x", flag).startswith("bayespp: ")


WORDS = ["Total", "Mean", "SD", "None", "Null", "#tag", "%", "-", "?", "3.1", "3.10", "1e3", "007"]
WORDS += ["2009-10", "1/2/2020", "a b", "x, y", "y", "true", "\u00e9", str(10**18), str(10**18 + 1)]
QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@pytest.mark.slow
@QUICK
@given(st.lists(st.sampled_from(WORDS), min_size=3, max_size=3, unique=True))
def test_the_names_of_the_levels_do_not_matter(levels):
    assert_read(with_levels(*levels), "y ~ C(g)")
    assert_read(with_levels(*levels), "y ~ x + (1 | g)")


@pytest.mark.slow
@QUICK
@given(
    st.lists(st.sampled_from([*WORDS, "", "NA", "n/a"]), min_size=24, max_size=24),
    st.integers(1, 3),
)
def test_a_column_that_is_not_used_does_not_matter(cells, place):
    table = ROWS.copy()
    table.insert(place, "unused", cells)
    assert_read(table.to_csv(index=False), "y ~ x")
    assert_read(table.to_csv(index=False), "y ~ . - unused - x")


def test_a_point_that_may_group_thousands():
    meant = ROWS.assign(y=(200 * ROWS.y + 500).astype(int).abs() + 100)
    text = meant.assign(x=range(24), y=[f"{y:,}".replace(",", ".") for y in meant.y]).to_csv()
    assert "--decimal" in run("terms", text, "y ~ x")
    assert_read(text, "y ~ x", "--decimal=,", meant=meant.assign(x=range(24)))


def test_the_further_headers_of_a_survey_are_named():
    ratings = ROWS.assign(y=ROWS.y.round().astype(int)).to_csv(index=False)
    for more, lines in (
        ("Arm,Age,How likely?\n", "2"),
        ('a,b,c\n{"id":1},{"id":2},{"id":3}\n', "2-3"),
    ):
        text = ratings.replace("y\n", f"y\n{more}")
        assert f"--skip {lines}." in run("terms", text, "y ~ g", "--likelihood=ordinal")


def test_elapsed_times_are_hours():
    seconds = 4000 * np.arange(24) + 22
    times = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds]
    answer = run("terms", ROWS.assign(x=times).to_csv(index=False), "y ~ x")
    expected = bp.select_terms("y ~ x", ROWS.assign(x=seconds / 3600)).coefficients["mean"]
    assert [row["mean"] for row in answer["coefficients"]] == pytest.approx(list(expected))
    assert answer["diagnostics"][0]["code"] == "elapsed-times"
