from pathlib import Path

import nbclient
import nbformat

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_notebook_gains_and_shows_a_table_and_a_plot():
    notebook = nbformat.read(EXAMPLES / "ask_and_tell.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES}}).execute()
    search, table, plot = (cell.outputs for cell in notebook.cells[1:])
    assert search[-1].text.startswith("improved")
    assert "<table" in table[0].data["text/html"]
    assert "image/png" in plot[-1].data
