"""The optional dependencies, which only their own commands need."""

import os
import subprocess
import sys
from importlib import invalidate_caches
from importlib.util import find_spec

from events.errors import BadInput

_MODULES = {
    "acp": ("acp",),
    "lsp": ("pygls",),
    "mcp": ("mcp", "mcp_types"),  # the second came with version 2 of the SDK
    "plot": ("matplotlib",),
    "web": ("starlette", "uvicorn", "prometheus_client"),
}


def need_extra(extra: str, feature: str) -> None:
    """Under scripts/warp, which names an installer, it is installed now. Otherwise it is named."""
    if installer := os.environ.get("WARP_EXTRAS_INSTALLER"):
        # Standard input and output may be carrying a protocol.
        subprocess.run([installer, extra], stdin=subprocess.DEVNULL, stdout=sys.stderr)
        invalidate_caches()
    if not all(map(find_spec, _MODULES[extra])):
        hint = f"Install it with `pip install 'warp-dispatcher[{extra}]'`."
        raise BadInput("missing_extra", f"{feature} needs the {extra} extra.", hint)
