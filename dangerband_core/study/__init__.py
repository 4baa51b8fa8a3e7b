"""A study: a ladder of models, and every experiment as data."""

from dangerband_core.study.arms import CONTROL, Arm, Count, Dose
from dangerband_core.study.definition import Study, load_study
from dangerband_core.study.models import Model

__all__ = ["CONTROL", "Arm", "Count", "Dose", "Model", "Study", "load_study"]
