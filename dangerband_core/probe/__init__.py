"""Is one model in the band? The command `probe` and the notebook `your_model` share this code."""

from dangerband_core.probe.answers import Probe, measure, measure_or_example
from dangerband_core.probe.assessment import Assessment, assess

__all__ = ["Assessment", "Probe", "assess", "measure", "measure_or_example"]
