"""What the notebook on your own model imports. docs/notebooks.md describes each name."""

from dangerband_core.tools.probe.answers import probe_or_example
from dangerband_core.tools.probe.assessment import assess
from dangerband_core.tools.probe.numbers import results, shipped_results, why_not_compared
from dangerband_core.tools.probe.report import among_the_shipped, as_html, figure_of

__all__ = [
    "among_the_shipped",
    "as_html",
    "assess",
    "figure_of",
    "probe_or_example",
    "results",
    "shipped_results",
    "why_not_compared",
]
