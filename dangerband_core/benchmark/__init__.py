"""What is asked: scenarios, tasks, prompts and studies. Cells import the names below."""

from dangerband_core.benchmark.datasets import Paragraph, Question
from dangerband_core.benchmark.grouping import KINDS
from dangerband_core.benchmark.multihop import recast

__all__ = ["KINDS", "Paragraph", "Question", "recast"]
