"""Spawning the agents of a checked fleet file: a file says nothing that the host API cannot."""

from collections.abc import Sequence
from pathlib import Path

from dispatcher.fleet.language.form import Fleet
from dispatcher.fleet.runtime import Runtime
from dispatcher.fleet.supervision import Supervisor
from events.errors import BadInput
from events.values import NO_FILTERS, Filters


def spawn_declared(
    runtime: Runtime,
    fleet: Fleet,
    folder: Path,
    rest: Sequence[str] = (),
    filters: Filters = NO_FILTERS,
    prefix: str = "",
) -> None:
    """`rest` fills in `...`, and `filters` narrow each agent's own."""
    for agent in fleet.agents:
        own, policy = agent.filters, agent.policy
        if own.parent and filters.parent not in (None, own.parent):
            message = f"{agent.name} works under {own.parent}, so --parent would leave it nothing."
            raise BadInput("bad_usage", message)
        for name in agent.names:
            runtime.spawn(
                prefix + name,
                agent.command(folder, rest),
                driver=agent.driver,
                placement=agent.placement,
                supervisor=Supervisor(policy.restart, policy.within / 1000, policy.override),
                labels=own.labels + filters.labels,
                without_labels=own.without_labels + filters.without_labels,
                parent=own.parent or filters.parent,
                timeout=None if agent.timeout is None else agent.timeout / 1000,
            )
