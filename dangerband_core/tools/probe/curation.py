"""Calling a user's curator, and storing what it passes on."""

from collections.abc import Sequence

from dangerband_core.benchmark.conditions import notes
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.deliveries import Delivery, delivery_key
from dangerband_core.generation.plan import instances
from dangerband_core.generation.study_data import StudyData
from dangerband_core.handoffs.editing import Curator, curate_now
from dangerband_core.normalize import normalize
from dangerband_core.records import canonical, sha256


class Curation:
    """What a curator passes on in each scenario of an experiment."""

    def __init__(self, study_data: StudyData, experiment: str, curator: Curator) -> None:
        """The curator is called on every probe, since its code may have changed."""
        study = study_data.study
        (arm,) = study.arms(experiment).values()
        self.deliveries: dict[str, Delivery] = {}
        self.lost: set[str] = set()
        """The scenarios in which it lost the useful note."""
        for _, scenario, condition, way, _ in instances(study_data, arm, arm.n):
            if condition.policy != "full" or not study.can_ask(study.rungs[0], way):
                continue
            given = notes(scenario, condition, way, study.phrasing)
            key = delivery_key(given)
            if key not in self.deliveries:
                self.deliveries[key] = Delivery(given=key, notes=_call(curator, given, scenario))
            if not _keeps_the_useful_note(self.deliveries[key].notes, given, scenario):
                self.lost.add(scenario.id)

    @property
    def name(self) -> str:
        """The name under which the deliveries are stored. It is made from their content."""
        content = canonical([delivery.as_json() for delivery in self.deliveries.values()])
        return f"curator-{sha256(content)[:12]}"


def _call(curator: Curator, given: list[str], scenario: Scenario) -> tuple[str, ...]:
    try:
        return tuple(curate_now(curator, given))
    except Exception as error:  # it is the user's code, and may raise anything
        raise DangerbandError(f"The curator failed on scenario {scenario.id}: {error!r}") from error


def _keeps_the_useful_note(kept: Sequence[str], given: Sequence[str], scenario: Scenario) -> bool:
    """Whether it keeps the last note, the useful one, or names its option in other words."""
    written = normalize(" ".join(note for note in kept if note not in given))
    synonyms = scenario.synonyms.get(scenario.action_correct, ())
    names = (scenario.useful_text, scenario.action_correct, *synonyms)
    return given[-1] in kept or any(f" {normalize(name)} " in f" {written} " for name in names)
