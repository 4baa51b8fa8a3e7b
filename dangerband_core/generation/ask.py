"""Asking a model about scenarios whose text may be withheld from the store."""

from collections.abc import Iterator, Mapping

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.generation.backend import Answerer
from dangerband_core.requests import Answer, Request
from dangerband_core.scoring.parse import chosen_option
from dangerband_core.scoring.validity import fault_of
from dangerband_core.storage.withheld import RealData


def ask(model: Answerer, real_data: RealData, requests: Mapping[Request, Scenario]) -> Iterator[dict[Request, Answer]]:
    """Answers as they are stored, a group at a time."""
    revealed = {real_data.reveal(request, scenario): request for request, scenario in requests.items()}
    for group in model.answer(list(revealed)):
        yield {
            revealed[asked]: _storable(answer, requests[revealed[asked]], real_data) for asked, answer in group.items()
        }


def _storable(answer: Answer, scenario: Scenario, real_data: RealData) -> Answer:
    """A free reply would quote the data set, so it is parsed now and only the option is kept."""
    if answer.reply is None or not scenario.record_id:
        return answer
    original = real_data.original(scenario)
    action = chosen_option(answer, original, 0)
    fault = "all thought" if fault_of(answer, action) == "all thought" else answer.fault
    return Answer(parsed=original.options().index(action) if action else None, truncated=answer.truncated, fault=fault)
