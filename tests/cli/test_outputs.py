"""An output never replaces an input, nor a file of another kind."""

from pathlib import Path

import pytest
import xarray
from catalogue import FIELD

import bayespp as bp
from bayespp._cli.commands import main

MODEL = """import bayespp as bp, pandas as pd
open("notes.html").read()
model = bp.models.regression("y ~ dose", pd.read_csv("data.csv"))
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIELD.to_csv("data.csv")
    Path("model.py").write_text(MODEL)
    Path("notes.html").write_text("<p>Notes</p>")
    Path("link.csv").hardlink_to("data.csv")
    xarray.Dataset({"rain": ("day", [1.0, 2.0])}).to_netcdf("rain.nc", engine="h5netcdf")


@pytest.mark.parametrize(
    "words",
    [
        "fit model.py --report data.csv",
        "fit model.py --report notes.html",
        "fit model.py --save-draws data.csv",
        "fit model.py --save-draws rain.nc",
        "terms data.csv y~dose --output model.py",
        "terms data.csv y~dose --output link.csv",
    ],
)
def test_the_file_is_kept(words, capsys):
    path = Path(words.split()[-1])
    before = path.read_bytes()
    assert main(words.split()) == 2
    assert f"Cannot write {path}" in capsys.readouterr().err
    assert path.read_bytes() == before


def test_a_report_from_python_keeps_a_table():
    with pytest.raises(bp.ModelError, match="another kind"):
        bp.report(bp.evidence(bp.models.beta_binomial(7, 10)), path="data.csv")


@pytest.mark.slow
def test_an_earlier_output_is_replaced():
    for _ in range(2):
        assert main(["fit", "model.py", "--report", "page", "--save-draws", "draws.nc"]) == 0
