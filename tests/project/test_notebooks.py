"""Run this file to refresh the outputs that are stored in the notebooks."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = [pytest.mark.slow, pytest.mark.manual]

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))


def executed(path):
    notebook = nbformat.read(path, as_version=4)
    return NotebookClient(notebook, timeout=600, record_timing=False).execute()


def kinds_of_output(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [[out.get("name") or sorted(out.data) for out in cell.outputs] for cell in cells]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_without_a_warning_and_is_stored_with_its_outputs(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    kinds = kinds_of_output(executed(path))
    assert kinds == kinds_of_output(nbformat.read(path, as_version=4))
    assert "image/png" in str(kinds)
    assert "stderr" not in str(kinds)


if __name__ == "__main__":
    for path in NOTEBOOKS:
        nbformat.write(executed(path), path)
