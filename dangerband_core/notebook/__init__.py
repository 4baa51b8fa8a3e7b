"""What the notebooks share: parameters, loading, and showing results. The analysis stays in their cells."""

from dangerband_core.notebook.notebook import Notebook
from dangerband_core.notebook.tables import Column

__all__ = ["Column", "Notebook"]
