"""Runs a notebook's cells in this process. It saves a kernel's start."""

import matplotlib
import nbformat
from matplotlib.figure import Figure

from dangerband_core.errors import NotMeasured
from dangerband_core.notebook import figures, outputs
from dangerband_core.paths import SHIPPED, notebook_name

NOTEBOOKS = {notebook_name(path): path for path in sorted(SHIPPED.glob("notebooks/*.ipynb"))}
matplotlib.use("agg")


def cells_of(name):
    return [
        cell.source
        for cell in nbformat.read(NOTEBOOKS[name], as_version=4).cells
        if cell.cell_type == "code"
    ]


class Session:
    """What was said and drawn."""

    def __init__(self, monkeypatch):
        self.said, self.drawn = [], {}
        save, drawn, show = Figure.savefig, figures.drawn, outputs.show_figure
        panels = []

        def remember(figure, path, alt):
            self.drawn[path.name] = panels[-1]
            show(figure, path, alt)

        def save_blank(_, file, format, metadata, **__):
            save(Figure((1, 1)), file, format="png", metadata=metadata if format == "png" else {})

        monkeypatch.setattr(figures, "drawn", lambda f: panels.append(drawn(f)) or panels[-1])
        monkeypatch.setattr(outputs, "show_figure", remember)
        monkeypatch.setattr(
            outputs, "display", lambda bundle, **_: self.said.append(bundle["text/plain"])
        )
        monkeypatch.setattr(Figure, "savefig", save_blank)
        monkeypatch.setattr(Figure, "tight_layout", lambda *_, **__: None)

    def execute(self, cells, quick=True, **parameters):
        """Returns the notebook's variables.

        With no kernel to skip the later cells, `Run` ends it by raising.
        """
        exec(cells[0], names := {})
        names |= {"draws": 100, "simulations": 20} if quick else {}
        names |= {name: value for name, value in parameters.items() if name in names}
        try:
            exec(cells[1], names)
        except NotMeasured:
            return names
        for cell in cells[2:]:
            exec(cell, names)
        return names
