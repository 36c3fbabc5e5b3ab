import re
from html import unescape

import matplotlib.pyplot as plt
import pytest
from examples import every_kind_of_result
from helpers import mean_model

import bayespp as bp
from bayespp._core.results.result import Result
from bayespp._core.runtime.files import written_whole

pytestmark = pytest.mark.slow

LABEL = "<script>$\\alert{1}$</script>\x1b[31m"


@pytest.fixture(scope="module")
def results():
    return every_kind_of_result(LABEL)


def test_every_kind_of_result_has_a_section_with_a_plot(results, tmp_path):
    kinds = {getattr(bp, name) for name in bp.__all__ if name[0].isupper()}
    assert set(map(type, results)) >= {kind for kind in kinds if issubclass(kind, Result)}
    page = bp.report(*results, path=tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("<section") == len(results)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert not plt.get_fignums()
    assert "<script" not in page
    assert LABEL in unescape(page)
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
    def write_half():
        with written_whole(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_bad_arguments(results, tmp_path):
    with pytest.raises(bp.ModelError, match="takes results"):
        bp.report("text", path=tmp_path / "report.html")
    with pytest.raises(bp.ModelError, match="Cannot write"):
        bp.report(results[0], path=tmp_path / "absent" / "report.html")
