"""What prompts are rebuilt from: the frozen scenarios, and what outside code delivered to a child."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from dangerband_core import files
from dangerband_core.benchmark.conditions import Message
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.store import FrozenScenarios
from dangerband_core.records import Record, canonical, sha256


def scenario_file(data: Path, study: str, experiment: str) -> Path:
    return data / "scenarios" / study / experiment / "scenarios.jsonl"


def serialise(scenarios: Iterable[Scenario]) -> str:
    return "".join(canonical(scenario.as_json()) + "\n" for scenario in scenarios)


def _checksums(content: bytes) -> bytes:
    return f"{sha256(content)}  scenarios.jsonl\n".encode()


def read_frozen(path: Path) -> list[Scenario]:
    scenarios = []
    for number, line in enumerate(files.read(path).splitlines(), 1):
        try:
            scenarios.append(Scenario.model_validate_json(line))
        except ValueError:
            raise DangerbandError(f"{path}, line {number}: not a scenario.") from None
    return scenarios


def unfrozen(path: Path, scenarios: Iterable[Scenario]) -> list[Scenario]:
    """The scenarios that the file lacks. One that it holds in another form is an error."""
    frozen = {scenario.id: (number, scenario) for number, scenario in enumerate(read_frozen(path), 1)}
    new = {}
    for scenario in scenarios:
        if scenario.id not in frozen:
            new[scenario.id] = scenario
        elif frozen[scenario.id][1] != scenario:
            raise DangerbandError(
                f"{path}, line {frozen[scenario.id][0]}: {scenario.id} is not what its generator or task file gives. "
                "Restore whichever was changed, or give the study another name."
            )
    return list(new.values())


def freeze(path: Path, scenarios: Iterable[Scenario]) -> FrozenScenarios:
    with files.lock(path.parent):
        new = unfrozen(path, scenarios)
        content = files.read(path) + serialise(new).encode()
        if new:
            files.replace(path, content)
        files.replace(path.with_suffix(".sha256"), _checksums(content))
    return FrozenScenarios(scenarios=content.count(b"\n"), sha256=sha256(content))


def check_start(path: Path, frozen: FrozenScenarios) -> None:
    lines = files.read(path).splitlines(keepends=True)
    if sha256(b"".join(lines[: frozen.scenarios])) != frozen.sha256:
        raise DangerbandError(f"{path} no longer begins with the {frozen.scenarios} scenarios that were answered.")


def check_hash(path: Path) -> None:
    recorded = path.with_suffix(".sha256")
    if files.read(recorded) != _checksums(files.read(path)):
        raise DangerbandError(f"{path} does not have the hash in {recorded.name}.")


class Delivery(Record):
    given: str
    """The `digest` of what the code was given."""
    messages: tuple[Message, ...] = ()
    notes: tuple[str, ...] = ()
    made_by: str = ""


def digest(given: Record | list[str]) -> str:
    return sha256(canonical(given.as_json() if isinstance(given, Record) else given))[:24]


def read_deliveries(data: Path, name: str) -> dict[str, Delivery]:
    path, found = _path(data, name), {}
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            delivery = Delivery.model_validate_json(line)
        except ValueError:
            raise DangerbandError(f"{path}, line {number}: not a delivery.") from None
        found[delivery.given] = delivery
    return found


def add_deliveries(data: Path, name: str, new: Mapping[str, Delivery]) -> None:
    """One that is stored stays as it is, since answers may rest on it."""
    with files.lock(_path(data, name).parent):
        known = read_deliveries(data, name)
        lines = (canonical(delivery.as_json()) + "\n" for delivery in (known | dict(new) | known).values())
        files.replace(_path(data, name), "".join(lines).encode())


def _path(data: Path, name: str) -> Path:
    return data / "deliveries" / f"{name}.jsonl"
