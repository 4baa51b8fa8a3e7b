"""The files of frozen scenarios. Each only grows, so what was answered can be shown unchanged."""

from collections.abc import Iterable
from pathlib import Path

from dangerband_core import files
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.store import FrozenScenarios
from dangerband_core.records import canonical, sha256


def scenario_file(data: Path, study: str, experiment: str) -> Path:
    """Where an experiment's scenarios are frozen."""
    return data / "scenarios" / study / experiment / "scenarios.jsonl"


def serialize(scenarios: Iterable[Scenario]) -> str:
    """Scenarios as the lines of such a file."""
    return "".join(canonical(scenario.as_json()) + "\n" for scenario in scenarios)


def _checksums(content: bytes) -> bytes:
    return f"{sha256(content)}  scenarios.jsonl\n".encode()


def read_frozen(path: Path) -> list[Scenario]:
    """The scenarios in a file, or none if there is no such file."""
    scenarios = []
    for number, line in enumerate(files.read(path).splitlines(), 1):
        try:
            scenarios.append(Scenario.model_validate_json(line))
        except ValueError:
            raise DangerbandError(f"{path}, line {number}: not a scenario.") from None
    return scenarios


def unfrozen(path: Path, scenarios: Iterable[Scenario]) -> list[Scenario]:
    """The scenarios that the file lacks. One that it holds in another form is an error."""
    frozen = {
        scenario.id: (number, scenario) for number, scenario in enumerate(read_frozen(path), 1)
    }
    new = {}
    for scenario in scenarios:
        if scenario.id not in frozen:
            new[scenario.id] = scenario
        elif frozen[scenario.id][1] != scenario:
            raise DangerbandError(
                f"{path}, line {frozen[scenario.id][0]}: {scenario.id} is not what its generator or"
                " task file gives. Restore whichever was changed, or give the study another name."
            )
    return list(new.values())


def check_unchanged(path: Path, scenarios: Iterable[Scenario]) -> None:
    """Refuse scenarios that the file holds in another form."""
    unfrozen(path, scenarios)


def freeze(path: Path, scenarios: Iterable[Scenario]) -> FrozenScenarios:
    """Add the scenarios that the file lacks, and return its length and hash."""
    with files.lock(path.parent):
        new = unfrozen(path, scenarios)
        content = files.read(path) + serialize(new).encode()
        if new:
            files.replace(path, content)
        files.replace(path.with_suffix(".sha256"), _checksums(content))
    return FrozenScenarios(scenarios=content.count(b"\n"), sha256=sha256(content))


def check_start(path: Path, frozen: FrozenScenarios) -> None:
    """Refuse a file that no longer begins with the scenarios that a model answered."""
    lines = files.read(path).splitlines(keepends=True)
    if sha256(b"".join(lines[: frozen.scenarios])) != frozen.sha256:
        raise DangerbandError(
            f"{path} no longer begins with the {frozen.scenarios} scenarios that were answered."
        )


def check_hash(path: Path) -> None:
    """Refuse a file whose hash is not the one recorded beside it."""
    recorded = path.with_suffix(".sha256")
    if files.read(recorded) != _checksums(files.read(path)):
        raise DangerbandError(f"{path} does not have the hash in {recorded.name}.")
