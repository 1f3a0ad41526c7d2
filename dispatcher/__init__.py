"""warp hands tickets to coding agents, and keeps each in the epics that it already knows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dispatcher.version import __version__ as __version__

if TYPE_CHECKING:
    from dispatcher.client.async_client import AsyncClient as AsyncClient
    from dispatcher.client.sync_client import Client as Client
    from dispatcher.fleet.placement import Placement as Placement
    from dispatcher.fleet.runtime import Runtime as Runtime
    from dispatcher.fleet.supervision import Supervisor as Supervisor
    from dispatcher.run.profiles import Profile as Profile
    from events.errors import BadInput as BadInput
    from events.errors import Refused as Refused
    from events.errors import Unreachable as Unreachable
    from events.errors import WarpError as WarpError
    from events.replies import Claim as Claim

# Imported on first use, so that each command loads only what it needs.
_HOMES = {
    "AsyncClient": "dispatcher.client.async_client",
    "BadInput": "events.errors",
    "Claim": "events.replies",
    "Client": "dispatcher.client.sync_client",
    "Placement": "dispatcher.fleet.placement",
    "Profile": "dispatcher.run.profiles",
    "Refused": "events.errors",
    "Runtime": "dispatcher.fleet.runtime",
    "Supervisor": "dispatcher.fleet.supervision",
    "Unreachable": "events.errors",
    "WarpError": "events.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
