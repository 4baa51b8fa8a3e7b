"""What seaborn does not do by itself: our theme, labels at the ends of lines, and the marks of two axes."""

from dangerband_core.plots.marks import capability_axis, dose_axis, label_lines, whiskers

__all__ = ["capability_axis", "dose_axis", "label_lines", "whiskers"]
