"""The example notebook runs. It downloads the embedded judge."""

from pathlib import Path

import nbclient
import nbformat


def test_the_example_notebook_finds_the_planted_shift(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    summary, worst = [output.data["text/html"] for output in outputs if "data" in output]
    assert "33.3" in summary
    assert "perfectly safe" in worst
    assert "backup" not in worst
