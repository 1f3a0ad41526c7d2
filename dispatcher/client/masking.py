"""Keeping secrets out of what a run's command sends to the queue by itself."""

import os
from pathlib import Path
from typing import TypeVar

from dispatcher.git.program import Git
from dispatcher.redis import Server
from dispatcher.secrets import Secrets, committed, masked_fields, passwords_of, possible_secrets

T = TypeVar("T")

_NAMES = ("caller", "ticket", "tickets", "token", "parent", "after")  # of what is there already


def without_secrets(request: T, server: Server) -> T:
    """Those of its environment, its directory and the user's checkout."""
    here, checkout = Git(Path()), os.environ.get("WARP_CHECKOUT")
    values = {*possible_secrets(here), *(possible_secrets(Git(Path(checkout))) if checkout else ())}
    passwords = passwords_of(server)
    if masked_fields(request, Secrets(values | passwords), _NAMES) == request:
        return request
    # Not HEAD, if it can be helped: the agent may have committed a secret.
    values -= committed(values, here, os.environ.get("WARP_BASE", "HEAD"))
    return masked_fields(request, Secrets(values | passwords), _NAMES)
