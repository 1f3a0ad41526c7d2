"""What there is to say about a declaration: the same words on its card and in its hover."""

import shlex
from collections.abc import Iterator

from msgspec import Struct

from dispatcher.fleet.language.diagnostics import visible
from dispatcher.fleet.language.form import Agent, RestartPolicy, Supervisor
from dispatcher.presenting import counted
from events.times import spell_duration


class Fact(Struct, frozen=True):
    """`is_code` marks text from the file, which a page or an editor must not interpret."""

    label: str
    text: str
    is_code: bool = False


def placement_of(agent: Agent) -> str:
    if agent.basis == "unresolved":
        return "unresolved"
    return "elastic (default)" if agent.basis == "default" else str(agent.placement)


def placement_meaning(agent: Agent) -> str:
    if agent.basis == "unresolved":
        return "This declaration has an error."
    moved = agent.placement_on_restart != agent.placement
    ending = ", until it is restarted." if moved else "."
    if agent.placement.worker is None:
        return f"Any idle worker may take it between tickets{ending}"
    return f"It runs on worker {agent.placement.worker} and no other{ending}"


def agent_facts(agent: Agent) -> Iterator[Fact]:
    words = (shlex.quote(word) if isinstance(word, str) else "..." for word in agent.arguments)
    program = agent.driver or shlex.join(agent.program)
    yield _code("Driver" if agent.driver else "Runs", " ".join([program, *words]))
    if agent.count > 1:
        yield _code("Count", f"{agent.count}: {agent.name}-0 to {agent.name}-{agent.count - 1}")
    if agent.filters.labels:
        yield _code("With label", ", ".join(agent.filters.labels))
    if agent.filters.without_labels:
        yield _code("Without label", ", ".join(agent.filters.without_labels))
    if agent.filters.parent is not None:
        yield _code("Parent", agent.filters.parent)
    if agent.timeout is not None:
        yield Fact("Timeout", spell_duration(agent.timeout))
    if agent.supervisor:
        yield _code("Supervisor", _path(agent.supervisor))
    yield _restarts(agent.policy)
    if agent.basis != "unresolved" and agent.policy.restart:
        kept = agent.placement_on_restart == agent.placement
        becomes = f"becomes {agent.placement_on_restart}"
        yield Fact("On restart", "keeps its placement" if kept else becomes)


def supervisor_facts(supervisor: Supervisor) -> Iterator[Fact]:
    if supervisor.outer:
        yield _code("Inside", _path(supervisor.outer))
    yield _restarts(supervisor.policy)
    override = supervisor.policy.override
    outcome = f"become {override}" if override else "keep their placement"
    yield Fact("On restart", f"its agents {outcome}")


def _restarts(policy: RestartPolicy) -> Fact:
    allowed = f"up to {counted(policy.restart, 'time')} within {spell_duration(policy.within)}"
    return Fact("Restarts", allowed if policy.restart else "never")


def _path(supervisor: Supervisor) -> str:
    return f"{_path(supervisor.outer)} / {supervisor.name}" if supervisor.outer else supervisor.name


def _code(label: str, text: str) -> Fact:
    return Fact(label, visible(text), is_code=True)
