"""The paper's experiments, and the product's own methods, on any labelled file."""

from streamer.evaluation.cases import Case, read_cases
from streamer.evaluation.report import Report, summarise
from streamer.evaluation.running import run_cases
from streamer.evaluation.trials import Plan

__all__ = ["Case", "Plan", "Report", "read_cases", "run_cases", "summarise"]
