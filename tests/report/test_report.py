import re
from html import unescape
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from catalogue import EVERY, X, Y
from examples import every_kind_of_result
from helpers import mean_model

import bayespp as bp
from bayespp._core.files.writing import write_whole
from bayespp._core.results.result import Result
from bayespp._report.methods import describe_methods

LABEL = "<script>$\\alert{1}$</script>\x1b[31m"


@pytest.fixture(scope="module")
def results():
    return every_kind_of_result(LABEL)


def test_every_kind_of_result_has_a_section_with_a_plot(results, tmp_path):
    kinds = {getattr(bp, name) for name in bp.__all__ if name[0].isupper()}
    assert set(map(type, results)) >= {kind for kind in kinds if issubclass(kind, Result)}
    page = bp.report(*results, path=tmp_path / "report.html").read_text()
    sections = page.split("<section")[1:]
    assert ['src="data:image/png' in section for section in sections] == [True] * len(results)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert not plt.get_fignums()
    assert "<script" not in page
    assert LABEL.replace("\x1b", "\\x1b") in unescape(page)
    assert "\x1b" not in page
    order = ["Best: model", "<table", "<img", "g-prior", "improper-prior", "Seed: 41", "pymc 6."]
    assert sorted(order, key=page.index) == order


def test_a_figure_joins_the_page(results, tmp_path):
    figure = bp.plots.calibration([[0.2, 0.8]], [1])
    assert 'alt="Figure 1"' in bp.report(results[0], figure, path=tmp_path / "r.html").read_text()


def test_labels_stay_text_in_notebooks_and_terminals(results):
    assert not any(
        "<script" in result._repr_html_() or "\x1b" in repr(result) for result in results
    )


def test_the_recorded_seed_repeats_an_unseeded_run(tmp_path):
    first = bp.evidence(mean_model())
    seed = re.search(r"Seed: (\d+)", bp.report(first, path=tmp_path / "r.html").read_text())[1]
    assert bp.evidence(mean_model(), random_seed=int(seed)).log_evidence == first.log_evidence


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    full = mock.patch("pathlib.Path.replace", side_effect=OSError(28, "No space left"))
    with full, pytest.raises(bp.ModelError, match=r"report\.html: No space left"):
        write_whole(path, b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_bad_arguments(results, tmp_path):
    with pytest.raises(bp.ModelError, match="takes results"):
        bp.report("text", path=tmp_path / "report.html")
    with pytest.raises(bp.ModelError, match="Cannot write"):
        bp.report(results[0], path=tmp_path / "absent" / "report.html")


@pytest.mark.slow
@pytest.mark.parametrize("as_data", [True, False])
def test_two_nonlinear_models_show_their_curves_estimates_and_formulas(tmp_path, as_data):
    def model(curve):
        with pm.Model() as built:
            x, a, k = pm.Data("t", X + 1) if as_data else X + 1, pm.Normal("a"), pm.HalfNormal("k")
            pm.Normal("y", curve(x, a, k), pm.HalfNormal("sigma"), observed=Y + 2)
        return built

    curves = {
        "rise": lambda x, a, k: a * (1 - pm.math.exp(-k * x)),
        "saturation": lambda x, a, k: a * x / (k + x),
    }
    ranking = bp.compare({name: model(f) for name, f in curves.items()}, random_seed=0)
    lines = {
        line.get_label().split()[0]: line for line in bp.plots.comparison(ranking).axes[2].lines
    }
    for name in curves:
        heights = np.interp(X + 1, *lines[name].get_data())
        assert heights == pytest.approx(ranking.scores[name].fit.predict().mean, abs=0.01)
    page = unescape(bp.report(ranking, path=tmp_path / "r.html").read_text())
    x = "t" if as_data else "<24 numbers>"
    for text in (f"a * (1 - exp(-k * {x}))", f"a * {x} / (k + {x})", "95%", "Del Moral, P."):
        assert text in page
    assert "f(" not in page


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("polynomial, Student-t", "noise was Student-t"),
        ("logistic_regression", "normal priors, with sds of 2.5"),
        ("curve", "b ~ LogUniform"),
    ],
)
def test_the_methods_name_the_noise_and_the_priors(name, words):
    fit = bp.fit(EVERY[name](), "map", random_seed=0)
    assert words in describe_methods([fit], {"bayespp": "", "pymc": ""})[0]
