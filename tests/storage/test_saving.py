import datetime
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray
from catalogue import FIELD, X, Y
from helpers import mean_model

import bayespp as bp
from bayespp import models
from bayespp._cli.commands import main
from bayespp._storage.values import Decoder, Encoder

pytestmark = pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")

FORMAT_1 = Path(__file__).with_name("format_1")
TABLE, SEED = FIELD.assign(owner="a private name"), {"random_seed": 0}
QUERY = TABLE[:3]
RESULTS = {
    "degrees": (lambda: bp.select_polynomial(X, Y, 2, beside="cv", splines=True), [0.5, 2]),
    "terms": (lambda: bp.select_terms("y ~ site + dose", TABLE), QUERY),
    "numbers": (lambda: bp.select_terms("y ~ dose + count", TABLE), QUERY),
    "counts": (
        lambda: bp.fit(
            models.regression("count ~ dose + (1 | plot)", TABLE, likelihood="poisson"), **SEED
        ),
        QUERY,
    ),
    "sampled scales": (
        lambda: bp.fit(models.regression("y ~ site + (dose | plot)", TABLE), **SEED),
        QUERY,
    ),
    "least squares": (lambda: bp.fit(models.polynomial(X, Y, 1), "ml"), [0.5]),
    "mode": (lambda: bp.fit(models.curve("a * x", X, Y, {"a": (-9, 9)}), "map", **SEED), [0.5]),
    "conjugate": (lambda: bp.fit(models.gamma_poisson([3, 9], exposure=[1, 2.5])), None),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_comes_back_as_it_was(kind, tmp_path):
    (make, query), path = RESULTS[kind], tmp_path / "result.nc"
    bp.save(result := make(), path)
    for again in (bp.load(path), pickle.loads(pickle.dumps(result))):
        assert (str(again), again.to_dict()) == (str(result), result.to_dict())
        assert again.predict(query).to_dict() == result.predict(query).to_dict()
    assert b"private" not in xarray.load_dataset(path, engine="h5netcdf")["index"].values.tobytes()


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.nc")), ids=lambda path: path.stem)
def test_files_of_format_1_open(path):
    make, query = RESULTS[path.stem]
    assert bp.load(path).predict(query).mean == pytest.approx(make().predict(query).mean, rel=0.1)


def test_a_selection_fits_again_the_models_whose_draws_it_left_out(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    data["k"] = rng.poisson(np.exp(data.a + data.b))
    bp.save(
        terms := bp.select_terms("k ~ .", data, likelihood="poisson", **SEED),
        path := tmp_path / "t.nc",
    )
    again = bp.load(path)
    assert again._evaluator.known["1"]._fit is None
    assert again.scores["1"].fit.to_dict() == terms.scores["1"].fit.to_dict()
    assert bp.report(again, path=tmp_path / "page.html").stat().st_size > 10_000


def test_later_changes_to_the_data_do_not_reach_the_file(tmp_path):
    fit = bp.fit(models.polynomial(x := X.copy(), Y, 1))
    x[:] = 0
    bp.save(fit, path := tmp_path / "fit.nc")
    assert bp.load(path).to_dict() == fit.to_dict()


def test_a_closed_form_loads_without_pymc():
    code = f"import sys, bayespp; bayespp.load({str(FORMAT_1 / 'degrees.nc')!r}).predict([1]).table"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'pymc' not in sys.modules"], check=True)


@pytest.mark.slow
def test_other_models_are_given_again_and_checked(tmp_path):
    given, path = {"narrow": mean_model(), "wide": mean_model(9)}, tmp_path / "result.nc"
    bp.save(ranking := bp.compare(given, **SEED), path)
    assert str(bp.load(path, model=given)) == str(ranking)
    with pm.Model() as other:
        pm.Normal("y", pm.Normal("another"), observed=1.0)
    for model, message in (
        (None, "must be given again"),
        (given | {"wide": mean_model(8)}, "density"),
        (given | {"wide": other}, "another model"),
    ):
        with pytest.raises(bp.ModelError, match=message):
            bp.load(path, model=model)


def test_bad_files_are_refused_by_name(tmp_path):
    bp.save(fit := bp.fit(models.beta_binomial(7, 10)), path := tmp_path / "fit.nc")
    data, content = xarray.load_dataset(path, engine="h5netcdf"), path.read_bytes()
    for change, message in (
        (data.assign_attrs(bayespp_result_format=2), "later release"),
        (data.assign(index=data["index"] + 1), "content has changed"),
        (data.drop_attrs(), "no saved result"),
    ):
        change.to_netcdf(path, engine="h5netcdf")
        with pytest.raises(bp.ModelError, match=f"fit.nc.*{message}"):
            bp.load(path)
    path.write_bytes(content[:2000])
    with pytest.raises(bp.ModelError, match="damaged"):
        bp.load(path)
    (table := tmp_path / "data.csv").write_text("x,y")
    with pytest.raises(bp.ModelError, match="another kind"):
        bp.save(fit, table)
    with pytest.raises(bp.ModelError, match="not a Prediction"):
        bp.save(fit.predict(), tmp_path / "other.nc")


def test_columns_keep_their_types():
    table = pd.DataFrame(
        {
            "text": ["a", None],
            "mixed": [1, "1"],
            "long": [2**62 + 1, 3],
            "gaps": pd.array([1, None], "Int64"),
            "when": pd.to_datetime(["2020-01-01", None]),
            "zoned": pd.date_range("2020", periods=2, tz="Europe/Oslo"),
            "day": [datetime.date(2020, 1, 2)] * 2,
            "grade": pd.Categorical(["b", "a"], ["b", "a", "c"], ordered=True),
        },
        pd.MultiIndex.from_tuples([("p", 1), ("q", 2)], names=["who", None]),
    )
    root = (encoder := Encoder())(table)
    pd.testing.assert_frame_equal(Decoder(encoder.shared, bytes(encoder.bytes))(root), table)


@pytest.mark.parametrize(
    "command",
    [["terms", "y ~ dose + site", "--error", "se"], ["select", "--x", "dose", "--y", "y"]],
)
def test_the_command_line_predicts_without_the_data(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIELD.assign(se=1.5).to_csv("data.csv", index=False)
    FIELD[:3].to_csv("new.csv", index=False)
    flags = ["--save", "saved.nc", "--predict", "new.csv", "--output", "now.csv"]
    assert main([command[0], "data.csv", *command[1:], *flags]) == 0
    Path("data.csv").unlink()
    assert main(["predict", "saved.nc", "new.csv", "--output", "later.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("later.csv"), pd.read_csv("now.csv"), rtol=1e-12)
    assert main(["predict", "saved.nc", "new.csv", "--output", "saved.nc"]) == 2
