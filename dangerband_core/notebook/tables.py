"""The place from which the first release's notebooks import these names."""

from dangerband_core.notebook.released import Column, layout

__all__ = ["Column", "layout"]
